#include "flow/build.hpp"

#include <memory>

#include "cli/job_options.hpp"
#include "cli/terminal.hpp"

namespace voxsmith::cli {

Command build_command() {
  const auto job = std::make_shared<flow::BuildJob>();
  const Option verify =
      integer("--verify-samples", "How many samples the RTL must reproduce; 0 leaves the RTL out",
              job->verify_samples);
  return {.name = "build",
          .summary = "Prune, compile, verify on the RTL and report, in one go",
          .examples = {"model.onnx --board pynq-z2 --data clips.npz --ratio 4.5 -o out",
                       "model.onnx --board kv260 --data clips.npz --max-drop 0.5 -o out",
                       "already_pruned.onnx --board zcu102 --data clips.npz -o out"},
          .options = join({compile_options(job->compile),
                           {verify},
                           pruning_options(job->pruning, job->compile.data)}),
          .run = [job] { return summarize(flow::build(*job, terminal_feedback())); }};
}

}  // namespace voxsmith::cli
