#include "cli/job_options.hpp"

#include "flow/names.hpp"

namespace voxsmith::cli {
namespace {

flow::FrameSize parse_frame_size(const std::string& text) {
  const std::vector<std::string> sizes = split(text, "xX");
  if (sizes.size() != 2) {
    throw InputError("--frame-size", "'" + text + "' is not a width and a height",
                     "Write it as 1280x720");
  }
  return {parse_integer("--frame-size", sizes[0], 1), parse_integer("--frame-size", sizes[1], 1)};
}

}  // namespace

Options compile_options(flow::CompileJob& job) {
  const Options own{
      required(path("-o,--output", "BUNDLE", "The folder to write", job.output)),
      choice("--schedule", "STYLE", "serial, bursts, overlap, or fastest (the default)",
             job.schedule, flow::parse_schedule),
      integer("--calibration-samples", "How many samples to calibrate on", job.calibration_samples,
              1),
      flag("--accept-loss", "Exit with 0 even if INT8 or pruning has ruined the answers",
           job.accept_loss),
      path("--class-names", "FILE", "A line for each class; by default the data's names",
           job.class_names),
      choice("--frame-size", "WxH", "The camera's, for the end-to-end time; by default the data's",
             job.frame_size, parse_frame_size),
      flag("--baseline", "Also time the dense float model on this machine", job.baseline),
      path("--dump", "DIR", "Also write what each stage of the compiler made, as text", job.dump),
      {"--device", "DEVICE", "A GPU or CPU for the report to compare with: a name or a TOML file",
       [&job](const std::string& text) { job.devices.push_back(text); }, Option::Kind::kRepeated}};
  return join({model_options(job.model),
               {state_option(job.model)},
               board_options(job.board),
               data_options(job.data, "Samples of the input; a test split only ever reports"),
               own});
}

Options pruning_options(flow::PruneSettings& settings, flow::DataSource& data) {
  Options options{
      number("--ratio", "R", "Goal: the dense model's weights over those kept", settings.ratio, 1),
      number("--target-ms", "T", "Goal: this latency", settings.target_ms),
      number("--max-drop", "POINTS",
             "Goal: the fastest model that loses at most this on validation data",
             settings.max_drop),
      integer("--epochs", "Epochs of fine-tuning; 0 for none. By default, by the model and data",
              settings.epochs),
      choice("--allocation", "hardware|uniform", "How the cuts are shared among the layers",
             settings.allocation, flow::parse_allocation),
      choice("--method", "gradual|admm", "How fine-tuning reaches the plan", settings.method,
             flow::parse_method),
      integer("--seed", "The same seed gives the same model", settings.seed),
      flag("--no-labels", "Ignore the data's labels, and learn from the dense model alone",
           data.ignore_labels)};
  for (Option& option : options) {
    option.group = "Pruning";
  }
  return options;
}

Options backend_options(flow::RunSettings& settings) {
  return {choice("--backend", "cpu|rtl", "Where a bundle runs; both give identical bytes",
                 settings.backend, flow::parse_backend),
          integer("--bus-stalls", "Stall the RTL's bus at random, with this seed",
                  settings.bus_stalls)};
}

}  // namespace voxsmith::cli
