#include "flow/compare.hpp"

#include <memory>

#include "cli/options.hpp"
#include "cli/terminal.hpp"

namespace voxsmith::cli {

Command compare_command() {
  const auto job = std::make_shared<flow::CompareJob>();
  Option board = board_option([job](Board chosen) { job->board = std::move(chosen); });
  board.help = "Also check each layer on this board's RTL: " + board.help;
  const Options own{
      board, integer("--samples", "How many samples to compare on; 4 by default", job->samples, 1),
      integer("--calibration-samples", "How many samples to calibrate on", job->calibration_samples,
              1)};
  return {
      .name = "compare",
      .summary = "Compare float, INT8 and the RTL layer by layer, to find the one that is wrong",
      .examples = {"model.onnx --data clips.npz", "model.onnx --data scans/ --board pynq-z2"},
      .options =
          join({model_options(job->model),
                data_options(job->data, "Samples of the input; a test split is not read"), own}),
      .run = [job] { return flow::compare(*job, terminal_feedback()); }};
}

}  // namespace voxsmith::cli
