#include "flow/prune.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/staging.hpp"
#include "compiler/outline/outline.hpp"
#include "data/sets/preparer.hpp"
#include "evaluate/metrics.hpp"
#include "flow/accuracy.hpp"
#include "flow/checkpoints.hpp"
#include "flow/describe.hpp"
#include "flow/feasibility.hpp"
#include "flow/outputs.hpp"
#include "flow/settle.hpp"
#include "onnx/export.hpp"
#include "optimize/prune/planner.hpp"
#include "optimize/prune/unread_channels.hpp"
#include "optimize/quantize/comparison.hpp"
#include "optimize/quantize/quantizer.hpp"

namespace voxsmith::flow {
namespace {

PruneTarget target_of(const PruneSettings& settings) {
  if (settings.target_ms) {
    return TargetLatency{*settings.target_ms};
  }
  if (settings.max_drop) {
    return TargetDrop{*settings.max_drop};
  }
  return TargetRatio{settings.ratio.value_or(1)};
}

/// With the host's steps.
double predicted_cycles(const Graph& graph, const Board& board) {
  Bundle bundle{.board = board, .graph = compiler::outline(drop_unread_channels(graph))};
  Compilation compilation = compile_program(bundle.graph, board);
  bundle.program = std::move(compilation.program);
  return static_cast<double>(describe_deployment(bundle, {}, compilation.layers).latency_cycles());
}

/// A single channel is judged by its threshold anyway.
bool has_regions(const Graph& graph, const Preprocessing& preprocessing) {
  const Preparer preparer(signature_of(graph), preprocessing);
  return preparer.has_regions() && preparer.model().outputs[0].shape.channels > 1;
}

/// As `compile` would quantise it.
Deployed deploy(const Graph& graph, const Samples& calibration, bool regions) {
  const auto quantized = std::make_shared<const QuantizedGraph>(
      quantize(drop_unread_channels(graph), calibration).graph);
  const auto classify = [=, predict = integer_predictor(*quantized)](const Sample& sample) {
    return predicted_classes(predict(sample.inputs)[0], quantized->threshold, regions);
  };
  return {classify, quantized};
}

/// None if nothing is trained.
pruning::CheckpointFiles checkpoints_for(const PruneJob& job, const Graph& dense,
                                         const Dataset& data, const Feedback& feedback) {
  if (job.dry_run || job.settings.epochs == 0) {
    return {};
  }
  const Path folder = resolved_destination(job.output.parent_path() / ".");
  require_writable_folder(folder, job.output);
  pruning::CheckpointFiles files{job.output.string() + ".checkpoint",
                                 identify_job(job, dense, data, folder, feedback)};
  note_other_checkpoints(files, feedback);
  return files;
}

}  // namespace

void require_one_goal(const PruneSettings& settings) {
  if (settings.goals() != 1) {
    throw InputError("pruning", settings.goals() == 0 ? "it has no goal" : "it has several goals",
                     "Give one of --ratio, --target-ms and --max-drop");
  }
}

Pruning::Pruning(const PruneJob& job, const Graph& dense, const Dataset& dataset,
                 const pruning::CheckpointFiles& checkpoints, const Feedback& feedback)
    : dense_(&dense), board_(&job.board), feedback_(&feedback) {
  if (!job.data.empty()) {
    data_.train = calibration_split(dataset, job.data.name());
    data_.validation = dataset.train ? dataset.validation : nullptr;
  }
  request_ = {.target = target_of(job.settings),
              .epochs = job.settings.epochs,
              .allocation = job.settings.allocation,
              .method = job.settings.method,
              .seed = job.settings.seed,
              .regions = has_regions(dense, job.data.preprocessing),
              .checkpoints = checkpoints,
              .progress = feedback.progress,
              .predict_cycles = [board = board_](const Graph& graph) {
                return predicted_cycles(graph, *board);
              }};
  if (data_.train) {
    request_.deploy = [samples = data_.train, regions = request_.regions](const Graph& graph) {
      return deploy(graph, *samples, regions);
    };
  }
}

Plan Pruning::plan() const {
  feedback_->begin("Planning");
  Plan plan = plan_pruning(*dense_, *board_, data_, request_);
  // A search for a drop in accuracy only starts from this plan, and may end on a smaller one.
  if (!std::holds_alternative<TargetDrop>(request_.target)) {
    require_compilable(plan.planner->masked(plan), *board_);
  }
  return plan;
}

PruneResult Pruning::carry_out(const Plan& plan) const {
  PruneResult result = voxsmith::prune(*dense_, data_, request_, plan);
  if (result.resumed_steps > 0) {
    feedback_->note(
        fmt::format("Resumed from a checkpoint after {} training steps.", result.resumed_steps));
  }
  return result;
}

std::vector<SweepPoint> Pruning::sweep(const std::vector<double>& ratios) const {
  return ratios.empty() ? sweep_pruning(*dense_, *board_, data_, request_)
                        : sweep_pruning(*dense_, *board_, data_, request_, ratios);
}

PruneOutcome prune(PruneJob job, const Feedback& feedback) {
  require_one_goal(job.settings);
  if (job.data.empty() && !job.dry_run && job.settings.epochs != 0) {
    throw InputError("--data", "fine-tuning needs samples",
                     "Give data, or --epochs 0 to prune without training");
  }
  if (!job.dry_run) {
    if (job.output.empty()) {
      throw InputError("--output", "it is missing", "Name the pruned ONNX file with -o");
    }
    require_output_file(job.output, OutputKind::kModel, {job.model.path, job.data.path});
  }
  const Graph dense = load_for_data(job.model, job.data, feedback);
  require_prunable(dense, job.board);
  settle_preprocessing(dense, job.data, feedback);
  const Dataset data =
      job.data.empty() ? Dataset{} : open_data(job.data, signature_of(dense), feedback);
  const pruning::CheckpointFiles checkpoints = checkpoints_for(job, dense, data, feedback);
  const Pruning pruning(job, dense, data, checkpoints, feedback);
  std::optional<NamedSplit> reported;
  if (!job.data.empty() && !job.dry_run) {
    reported = open_reported_split(job.data, data, signature_of(dense));
  }

  PruneOutcome outcome{job.board, pruning.plan()};
  if (job.dry_run) {
    return outcome;
  }
  if (outcome.plan.epochs > 0) {
    feedback.note(plan_text(outcome.plan, job.board));
    outcome.plan_was_noted = !job.settings.max_drop;
  }
  PruneResult result = pruning.carry_out(outcome.plan);
  const auto write = [&](const Path& staged) { export_onnx(result.graph, staged); };
  std::ranges::for_each(write_output_file(job.output, OutputKind::kModel, write), feedback.warn);

  outcome.plan = std::move(result.plan);
  outcome.output = job.output;
  outcome.work = count_weights(result.graph);
  outcome.cycles = predicted_cycles(result.graph, job.board);
  outcome.validation = result.quality;
  outcome.resumed_steps = result.resumed_steps;
  if (reported && reported->samples->labelled()) {
    if (!result.quantized) {
      result.quantized = std::make_shared<const QuantizedGraph>(
          quantize(drop_unread_channels(result.graph), *calibration_split(data, job.data.name()),
                   {.progress = feedback.begin("Calibrating")})
              .graph);
    }
    outcome.accuracy = measure_accuracy(*reported, job.data.preprocessing, dense, &result.graph,
                                        *result.quantized, feedback);
  }
  checkpoints.remove();
  return outcome;
}

SweepOutcome sweep(PruneJob job, const std::vector<double>& ratios, const Feedback& feedback) {
  const Graph dense = load_for_data(job.model, job.data, feedback);
  require_prunable(dense, job.board);
  settle_preprocessing(dense, job.data, feedback);
  const Pruning pruning(job, dense, open_data(job.data, signature_of(dense), feedback), {},
                        feedback);
  return {job.board, pruning.sweep(ratios)};
}

}  // namespace voxsmith::flow
