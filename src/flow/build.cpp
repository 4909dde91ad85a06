#include "flow/build.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "bundle/write_bundle.hpp"
#include "flow/accuracy.hpp"
#include "flow/checkpoints.hpp"
#include "flow/compile_steps.hpp"
#include "flow/feasibility.hpp"
#include "flow/guard.hpp"
#include "flow/rtl_engine.hpp"
#include "flow/sequences.hpp"
#include "flow/settle.hpp"
#include "ir/cpu/integer_executor.hpp"
#include "ir/integer/host_steps.hpp"
#include "report/wording.hpp"

namespace voxsmith::flow {
namespace {

/// Some seconds of simulation.
constexpr int64_t kVerifiedCycles = 1'000'000;
constexpr int64_t kMostVerifiedSamples = 4;
constexpr double kLatencyTolerance = 1.02;
constexpr uintmax_t kMostModelBytes = uintmax_t{2} << 30;

/// Leaves the last sample's steady-state counts in the deployment.
void verify_on_rtl(Compiled& compiled, const Samples& samples, int64_t count,
                   const std::string& label, const Feedback& feedback) {
  const Bundle& bundle = compiled.bundle;
  RtlEngine rtl(bundle, std::nullopt, feedback);
  const IntegerExecutor cpu(bundle.graph);
  const auto progress = feedback.begin(fmt::format("Simulating the {} on the RTL", label));
  for (int64_t index = 0; index < count; ++index) {
    const auto inputs =
        quantize_inputs(bundle.graph, samples.at(index * samples.size() / count).inputs);
    if (index == count - 1) {
      rtl.warm_up();
    }
    if (rtl.run(inputs) != cpu.run(inputs)) {
      throw CheckFailure(
          fmt::format("on the RTL, the {} differs from the CPU executor, so no bundle was written. "
                      "`voxsmith compare` finds the first layer that differs.",
                      label));
    }
    progress(index + 1, count);
  }
  compiled.deployment.simulation = rtl.last_run();
  compiled.deployment.verified_samples = count;
}

int64_t samples_to_verify(const BuildJob& job, const Compiled& compiled, const Samples& samples) {
  const int64_t affordable = std::clamp<int64_t>(
      kVerifiedCycles / (compiled.deployment.predicted_cycles() + 1), 1, kMostVerifiedSamples);
  return std::min(job.verify_samples.value_or(affordable), samples.size());
}

/// Returns the model as it reads back from its file, so that the bundle is what `compile` makes of
/// pruned.onnx, whether or not the build was interrupted.
Graph prune_once(const PruneJob& job, const Graph& dense, const Dataset& data,
                 const BuildCheckpoints& checkpoints, const std::function<void()>& before_training,
                 const Feedback& feedback) {
  if (checkpoints.restore_model()) {
    feedback.note("Resuming with the model that an interrupted build had finished pruning.");
    before_training();
  } else {
    // Only a search needs validation, which costs a calibration; the report has its own figures.
    const bool validates = job.settings.max_drop || !data.train;
    const Dataset used{data.train, validates ? data.validation : nullptr, data.test};
    const Pruning pruning(job, dense, used, checkpoints.training(), feedback);
    const Plan plan = pruning.plan();
    feedback.note(plan_text(plan, job.board));
    before_training();
    checkpoints.save_model(pruning.carry_out(plan).graph);
  }
  return import_onnx(checkpoints.model());
}

std::string missed_target(const BuildJob& job, const report::Report& report) {
  const double taken = report::milliseconds(report.deployment.latency_cycles(), report.board);
  if (!job.pruning.target_ms || taken <= kLatencyTolerance * *job.pruning.target_ms) {
    return "";
  }
  return fmt::format("the model takes {} ms, more than the target of {:g} ms.",
                     report::rounded(taken), *job.pruning.target_ms);
}

}  // namespace

BuildOutcome build(const BuildJob& job, const Feedback& feedback) {
  CompileJob compile = job.compile;
  const bool prunes = job.pruning.goals() > 0;
  if (prunes || job.pruning.epochs) {
    require_one_goal(job.pruning);
  }
  report::Report report = begin_report(compile);
  const Graph dense = load_for_data(compile.model, compile.data, feedback);
  (prunes ? require_prunable : require_compilable)(dense, compile.board, compile.schedule);
  settle_preprocessing(dense, compile.data, feedback);
  add_warning(report, empty_layers_warning(dense), feedback);
  const Dataset data = open_data(compile.data, signature_of(dense), feedback);
  const auto calibration = calibration_split(data, compile.data.name());
  const NamedSplit reported = open_reported_split(compile.data, data, signature_of(dense));
  check_window(report, dense, compile, feedback);

  std::optional<BuildCheckpoints> checkpoints;
  std::optional<Graph> pruned;
  if (prunes) {
    const PruneJob pruning{compile.model, compile.data, compile.board, job.pruning};
    checkpoints.emplace(compile.output, pruning, dense, data, feedback);
    // Before training, so that a missing tool or a limit of the engine costs no wait.
    const auto deploy_dense = [&] {
      Compiled compiled =
          compile_graph(dense, {.train = calibration}, compile, feedback, Purpose::kTiming);
      if (job.verify_samples != 0) {
        verify_on_rtl(compiled, *calibration, 1, "dense model", feedback);
      }
      report.dense = std::move(compiled.deployment);
    };
    pruned = prune_once(pruning, dense, data, *checkpoints, deploy_dense, feedback);
  }

  Compiled compiled = compile_graph(pruned ? *pruned : dense, data, compile, feedback);
  accept_compiled(report, compiled, compile, feedback);
  if (const int64_t count = samples_to_verify(job, compiled, *calibration); count > 0) {
    const auto steps = with_float_states(dense, {.train = calibration}, feedback).train;
    verify_on_rtl(compiled, *steps, count, pruned ? "pruned model" : "model", feedback);
    report.deployment = compiled.deployment;
  }
  report.accuracy = measure_accuracy(reported, compile.data.preprocessing, dense,
                                     pruned ? &*pruned : nullptr, compiled.bundle.graph, feedback);
  if (pruned) {
    const double allowed = job.pruning.max_drop.value_or(0);
    add_ruin(report, pruning_ruin(dense, *pruned, data, *report.accuracy, allowed), compile,
             feedback);
  }
  if (compile.baseline) {
    report.baselines = measure_baselines(dense, feedback);
  }

  ExtraFiles files = report_files(report);
  if (checkpoints) {
    files["pruned.onnx"] = read_file(checkpoints->model(), kMostModelBytes);
  }
  std::ranges::for_each(write_bundle(compile.output, compiled.bundle, files), feedback.warn);
  if (checkpoints) {
    checkpoints->remove();
  }
  return {report, compile.output, missed_target(job, report)};
}

Summary summarize(const BuildOutcome& outcome) {
  Summary summary = summarize(outcome.report, outcome.bundle);
  summary.failure += (summary.failure.empty() || outcome.missed_target.empty() ? "" : " Also, ") +
                     outcome.missed_target;
  return summary;
}

}  // namespace voxsmith::flow
