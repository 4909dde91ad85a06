#include "flow/run.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/staging.hpp"
#include "base/suggest.hpp"
#include "data/sets/layout.hpp"
#include "data/sets/open.hpp"
#include "data/sets/splits.hpp"
#include "evaluate/video_views.hpp"
#include "flow/describe.hpp"
#include "flow/executor.hpp"
#include "flow/outputs.hpp"
#include "flow/scan_outputs.hpp"
#include "flow/watch_pipe.hpp"
#include "sim/rtl/trace.hpp"

namespace voxsmith::flow {
namespace {

constexpr int64_t kMostViews = 100;

std::string backend_name(const Executor& executor) {
  if (executor.bundle() == nullptr) {
    return "float";
  }
  return executor.rtl() != nullptr ? "rtl" : "cpu";
}

Inputs inputs_of(const DataSource& input, const Executor& executor) {
  const Signature& model = executor.signature();
  if (!input.path.empty()) {
    return open_inputs(input.path, model, executor.preprocessing());
  }
  Inputs inputs{samples_from_arrays(input.test.inputs, {}, model, executor.preprocessing(), "input",
                                    LargeVolumes::kWhole)};
  for (int64_t index = 0; index < inputs.samples->size(); ++index) {
    inputs.origins.push_back({.index = index});
  }
  return inputs;
}

std::vector<Origin> predict_arrays(std::vector<Array>& outputs, const DataSource& input,
                                   Executor& executor, const InferenceOptions& options) {
  const Signature& model = executor.signature();
  const auto [samples, origins, notes] = inputs_of(input, executor);
  std::ranges::for_each(notes, options.note);
  outputs.resize(model.outputs.size());
  for (int64_t sample = 0; sample < samples->size(); ++sample) {
    if (samples->starts_sequence(sample)) {
      options.restart();
    }
    const std::vector<FloatMap> maps = predict_in_windows(
        model, executor.predictor(), samples->at(sample).inputs, executor.preprocessing());
    for (size_t index = 0; index < maps.size(); ++index) {
      auto [dims, values] = to_port_array(model.outputs[index], maps[index]);
      dims.insert(dims.begin(), samples->size());
      if (sample > 0 && dims != outputs[index].dims) {
        throw InputError(input.name(), "one array cannot hold outputs of different sizes",
                         "Run each volume on its own");
      }
      outputs[index].dims = dims;
      outputs[index].values.insert(outputs[index].values.end(), values.begin(), values.end());
    }
    options.progress(sample + 1, samples->size());
  }
  return origins;
}

RtlOutcome rtl_outcome(const Executor& executor, const RunSettings& settings) {
  const Bundle& bundle = *executor.bundle();
  return {.board = bundle.board,
          .simulation = executor.rtl()->last_run(),
          .layers = bundle.program.layers,
          .host_cycles = report::cycles_of(host_steps(bundle)),
          .bus_stalls = settings.bus_stalls.has_value(),
          .loaded_weights = bundle.program.weights_stay && executor.inferences() == 1};
}

void require_trace_file(const RunJob& job) {
  if (job.settings.backend != Backend::kRtl) {
    throw InputError("--trace", "only the RTL has queues to trace", "Add --backend rtl");
  }
  require_output_file(job.trace, OutputKind::kResults, {job.model.path, job.input.path});
  if (!job.output.empty() && resolved_destination(job.trace) == resolved_destination(job.output)) {
    throw InputError(job.trace.string(), "it is both the trace and the output",
                     "Choose another name for the trace");
  }
}

NamedSplit choose_split(const Dataset& data, const std::string& name, const std::string& subject) {
  if (name.empty()) {
    return reported_split(data);
  }
  std::vector<std::string> present;
  for (NamedSplit split :
       {NamedSplit{"train", data.train}, NamedSplit{"validation", data.validation},
        NamedSplit{"test", data.test}}) {
    if (split.samples && split.name == (name == "val" ? "validation" : name)) {
      return split;
    }
    if (split.samples) {
      present.push_back(split.name);
    }
  }
  throw InputError(subject, "it has no split named '" + name + "'", suggest_name(name, present));
}

}  // namespace

RunOutcome run(const RunJob& job, const Feedback& feedback) {
  if (!job.trace.empty()) {
    require_trace_file(job);
  }
  const Path& file = job.input.path;
  const ScanOutput scans = checked_scan_output(job);
  if (!file.empty() && !job.output.empty() && scans != ScanOutput::kFolder) {
    require_output_file(job.output, OutputKind::kResults, {job.model.path, file});
    if (file != kPipe && !std::filesystem::is_directory(file)) {
      require_file(file);
    }
  }
  // A pipe can be read only once, so it cannot settle a model's symbolic axes.
  const DataSource settings_alone{.preprocessing = job.input.preprocessing,
                                  .named_settings = job.input.named_settings};
  Executor executor(job.model, file == kPipe ? settings_alone : job.input, job.settings, feedback);
  const InferenceOptions options{.progress = feedback.begin("Running"),
                                 .note = feedback.warn,
                                 .class_names = executor.class_names(),
                                 .restart = executor.restarter()};
  RunOutcome outcome{.backend = backend_name(executor), .output = job.output};
  if (scans != ScanOutput::kNone) {
    outcome.rows = write_masks(job, scans, executor, options);
  } else if (file.empty() || job.output.empty()) {
    outcome.rows = predict_arrays(outcome.outputs, job.input, executor, options);
  } else if (file == kPipe) {
    outcome.rows = watch_pipe(job.output, executor, feedback);
  } else {
    const auto write = [&](const Path& staged) {
      outcome.rows = predict_files(file, staged, executor.signature(), executor.predictor(),
                                   executor.preprocessing(), options);
    };
    std::ranges::for_each(write_output_file(job.output, OutputKind::kResults, write),
                          feedback.warn);
  }
  outcome.samples = std::ssize(outcome.rows);
  outcome.inferences = executor.inferences();
  outcome.seconds = executor.seconds();
  for (const ShapedPort& output : executor.signature().outputs) {
    outcome.output_names.push_back(output.port.name);
  }
  if (executor.rtl() != nullptr) {
    outcome.rtl = rtl_outcome(executor, job.settings);
  }
  if (!job.trace.empty()) {
    const Bundle& bundle = *executor.bundle();
    const std::string trace =
        chrome_trace(bundle.program, executor.rtl()->last_instructions(), bundle.board.clock_mhz);
    write_text(job.trace, OutputKind::kResults, trace, feedback);
  }
  executor.warn_of_ranges(feedback);
  return outcome;
}

EvalOutcome eval(const EvalJob& job, const Feedback& feedback) {
  for (const auto& [name, count] : {std::pair{"--clips", job.clips}, {"--crops", job.crops}}) {
    if (count < 1 || count > kMostViews) {
      throw InputError(name, "it cannot be " + std::to_string(count),
                       "Give 1 to " + std::to_string(kMostViews));
    }
  }
  Executor executor(job.model, job.data, job.settings, feedback);
  const VideoViews views{job.clips, job.crops};
  // Several views are averaged as probabilities.
  if (views.count() == 1) {
    executor.drop_needless_softmax();
  }
  DataSource data = job.data;
  data.preprocessing = executor.preprocessing();
  const Signature& model = executor.signature();
  const NamedSplit split =
      choose_split(open_data(data, model, feedback, LargeVolumes::kWhole), job.split, data.name());
  if (!split.samples->labelled()) {
    throw InputError(data.name(), "its " + split.name + " samples have no labels",
                     "Give labelled data, or use `voxsmith run` for the outputs alone");
  }
  const InferenceOptions options{
      .parallel = executor.rtl() == nullptr && suits_parallel_samples(model, split.samples->size()),
      .progress = feedback.begin("Evaluating"),
      .restart = executor.restarter()};
  EvalOutcome outcome{
      backend_name(executor), split.name,
      views.count() > 1
          ? evaluate_views(*split.samples, Preparer(model, data.preprocessing),
                           executor.predictor(), views, options)
          : evaluate(*split.samples, model, executor.predictor(), data.preprocessing, options),
      views.count(), executor.class_names()};
  executor.warn_of_ranges(feedback);
  return outcome;
}

}  // namespace voxsmith::flow
