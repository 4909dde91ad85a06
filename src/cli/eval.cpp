#include <memory>

#include "cli/job_options.hpp"
#include "cli/terminal.hpp"

namespace voxsmith::cli {

Command eval_command() {
  const auto job = std::make_shared<flow::EvalJob>();
  const Option split{"--split", "NAME", "train, validation or test; by default the last present",
                     [job](const std::string& text) { job->split = text; }};
  return {.name = "eval",
          .summary = "Measure the accuracy, AUC or Dice of an ONNX model or a bundle",
          .examples = {"model.onnx --data clips.npz", "bundle --data scans/ --json"},
          .options = join({model_options(job->model, "A bundle or an ONNX model"),
                           data_options(job->data, "Labelled samples"),
                           {split},
                           backend_options(job->settings)}),
          .run = [job] { return summarize(flow::eval(*job, terminal_feedback())); }};
}

}  // namespace voxsmith::cli
