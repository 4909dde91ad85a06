#include <memory>

#include "cli/job_options.hpp"
#include "cli/terminal.hpp"

namespace voxsmith::cli {

Command compile_command() {
  const auto job = std::make_shared<flow::CompileJob>();
  return {
      .name = "compile",
      .summary = "Quantise a model to INT8 and compile it to a bundle for the board",
      .examples = {"pruned.onnx --board pynq-z2 --data clips.npz -o bundle",
                   "model.onnx --board kv260 --data videos/ --resize 128 --crop center -o bundle"},
      .options = compile_options(*job),
      .run = [job] {
        return flow::summarize(flow::compile(*job, terminal_feedback()), job->output);
      }};
}

}  // namespace voxsmith::cli
