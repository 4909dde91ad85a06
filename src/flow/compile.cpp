#include "flow/compile.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bundle/write_bundle.hpp"
#include "compiler/inspect/text.hpp"
#include "data/sets/splits.hpp"
#include "engine/board/ddr_model.hpp"
#include "flow/boards.hpp"
#include "flow/compile_steps.hpp"
#include "flow/describe.hpp"
#include "flow/feasibility.hpp"
#include "flow/guard.hpp"
#include "flow/names.hpp"
#include "flow/outputs.hpp"
#include "flow/sequences.hpp"
#include "flow/settle.hpp"
#include "fpga/synthesis/routing_record.hpp"
#include "fpga/synthesis/synthesis.hpp"
#include "ir/cpu/integer_executor.hpp"
#include "ir/integer/host_steps.hpp"
#include "optimize/prune/trainer.hpp"
#include "optimize/prune/unread_channels.hpp"
#include "report/wording.hpp"

namespace voxsmith::flow {
namespace {

/// Another port is worth predicting once the array waits on memory for this share of its time.
constexpr double kMemoryBoundShare = 0.05;
/// Few models are trained on clips that are spread over more.
constexpr float kLongClipSeconds = 20;

std::optional<report::MorePorts> predict_more_ports(const Compiled& compiled) {
  const isa::Counters& counters = compiled.deployment.prediction.counters;
  const int64_t waited =
      counters[isa::kStallWeights] + counters[isa::kStallLoad] + counters[isa::kStallStore];
  Board board = compiled.bundle.board;
  ++board.engine.ports;
  if (board.engine.ports > std::min<int64_t>(kMostPorts, std::ssize(board.memory.ports)) ||
      report::share(waited, counters[isa::kCycles]) < kMemoryBoundShare) {
    return std::nullopt;
  }
  return report::MorePorts{board.engine.ports,
                           predict(compiled.bundle.program, board).counters[isa::kCycles]};
}

int64_t window_copies(const QuantizedGraph& graph) {
  int64_t copies = 0;
  for (const QuantizedInput& input : graph.inputs) {
    copies += graph.tensors[input.port.tensor].shape.channels - given_shape(graph, input).channels;
  }
  return copies;
}

}  // namespace

void add_warning(report::Report& report, const std::string& warning, const Feedback& feedback) {
  if (!warning.empty()) {
    report.warnings.push_back(warning);
    feedback.warn(warning);
  }
}

report::Report begin_report(const CompileJob& job) {
  require_output_bundle(job.output, {job.model.path, job.data.path});
  report::Report report{.model = job.model.path.filename().string(),
                        .board = job.board,
                        .schedule = name_of(job.schedule),
                        .resources = estimate_resources(job.board),
                        .routing = recorded_routing(job.board)};
  for (const std::string& name :
       job.devices.empty() ? report::builtin_device_names() : job.devices) {
    report.devices.push_back(report::load_device(name));
  }
  return report;
}

Compiled compile_graph(Graph graph, const Dataset& data, const CompileJob& job,
                       const Feedback& feedback, Purpose purpose) {
  const bool only_timed = purpose == Purpose::kTiming;
  const Signature model = signature_of(graph);
  Bundle bundle{.board = job.board};
  const Shape stored = only_timed ? model.inputs[0].shape : remember_data(job, model, bundle);
  const CompileObserver observer = dump_stages(job.dump, feedback);
  graph = gather_dead_channels(std::move(graph));
  ConvLayers convolutions = describe_convolutions(graph);
  graph = drop_unread_groups(std::move(graph));
  observer.dump("1-float", [&] { return compiler::to_text(graph); });
  verify(graph);
  note_executed_macs(convolutions, graph);
  const Dataset steps = with_float_states(graph, data, feedback);
  auto [quantization, findings] =
      (only_timed ? quantize_roughly : quantize_and_check)(graph, steps, job, feedback);
  check_drift(graph, quantization.graph, data, findings);
  graph = {};  // The float weights are the largest thing in memory.

  observer.dump("2-integer", [&] { return compiler::to_text(quantization.graph); });
  feedback.begin("Scheduling");
  Compilation compilation = compile_program(quantization.graph, job.board, job.schedule, observer);
  bundle.program = std::move(compilation.program);
  bundle.graph = std::move(quantization.graph);
  const Sample first = calibration_split(steps, job.data.name())->at(0);
  bundle.golden.inputs = quantize_inputs(bundle.graph, first.inputs);
  bundle.golden.outputs = IntegerExecutor(bundle.graph).run(bundle.golden.inputs);
  report::Deployment deployment = describe_deployment(bundle, convolutions, compilation.layers);
  deployment.processor = processor_time(bundle, stored);
  bundle.predicted_cycles = deployment.prediction.cycles;
  const report::Calibration calibration{std::ssize(quantization.calibrated),
                                        quantization.added_layers, std::ssize(bundle.graph.blanks),
                                        window_copies(bundle.graph), findings.checks};
  if (const Preprocessing& settings = bundle.preprocessing;
      settings.clip_seconds > kLongClipSeconds && settings.frame_step == 0 &&
      job.data.preprocessing.clip_seconds == 0) {
    findings.warnings.push_back(fmt::format(
        "the calibration videos last {:.0f} s, so each window of a video will too. If the model "
        "was trained on shorter clips, give their length with --clip-seconds.",
        settings.clip_seconds));
  }
  findings.warnings.insert(findings.warnings.begin(), quantization.warnings.begin(),
                           quantization.warnings.end());
  return {std::move(bundle), std::move(deployment), calibration, findings.ruin, findings.warnings};
}

void accept_compiled(report::Report& report, const Compiled& compiled, const CompileJob& job,
                     const Feedback& feedback) {
  require_memory(compiled.deployment.memory_bytes, job.board);
  report.deployment = compiled.deployment;
  report.calibration = compiled.calibration;
  report.class_names = compiled.bundle.class_names;
  report.scan = scan_work(compiled.bundle, job.data.path, compiled.deployment.processor);
  report.more_ports = predict_more_ports(compiled);
  for (const std::string& warning : compiled.warnings) {
    add_warning(report, warning, feedback);
  }
  if (report.routing && !report.routing->meets_timing) {
    add_warning(report, missed_timing(job.board, *report.routing), feedback);
  }
  add_ruin(report, compiled.ruin, job, feedback);
}

void add_ruin(report::Report& report, const std::string& ruin, const CompileJob& job,
              const Feedback& feedback) {
  if (job.accept_loss) {
    add_warning(report, ruin, feedback);
  } else if (!ruin.empty()) {
    report.ruin += (report.ruin.empty() ? "" : " ") + ruin;
  }
}

std::vector<report::Baseline> measure_baselines(const Graph& graph, const Feedback& feedback) {
  feedback.begin("Timing the float model on this machine");
  std::vector<report::Baseline> baselines;
  for (const pruning::DeviceTime& time : pruning::torch_module().time_inference(graph)) {
    baselines.push_back({time.device + ", in libtorch", time.milliseconds});
  }
  return baselines;
}

ExtraFiles report_files(const report::Report& report) {
  return {{"report.json", report::to_json(report) + "\n"},
          {"report.html", report::to_html(report)}};
}

report::Report compile(CompileJob job, const Feedback& feedback) {
  report::Report report = begin_report(job);
  Graph graph = load_for_data(job.model, job.data, feedback);
  require_compilable(graph, job.board, job.schedule);
  settle_preprocessing(graph, job.data, feedback);
  add_warning(report, empty_layers_warning(graph), feedback);
  const Dataset data = open_for_calibration(job.data, signature_of(graph), feedback);
  check_window(report, graph, job, feedback);
  if (job.baseline) {
    report.baselines = measure_baselines(graph, feedback);
  }
  const Compiled compiled = compile_graph(std::move(graph), data, job, feedback);
  accept_compiled(report, compiled, job, feedback);
  std::ranges::for_each(write_bundle(job.output, compiled.bundle, report_files(report)),
                        feedback.warn);
  return report;
}

Summary summarize(const report::Report& report, const Path& bundle) {
  return {
      fmt::format("{}\nWrote {}; the full report is {}\n", report::to_text(report), bundle.string(),
                  (bundle / "report.html").string()),
      report::to_json(report),
      report.ruin.empty() ? "" : report.ruin + " The bundle is written; --accept-loss accepts it."};
}

}  // namespace voxsmith::flow
