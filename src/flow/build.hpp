#pragma once

#include <optional>
#include <string>

#include "flow/compile.hpp"
#include "flow/prune.hpp"

namespace voxsmith::flow {

struct BuildJob {
  CompileJob compile;
  PruneSettings pruning;  ///< With no goal, the model is compiled as it is.
  /// How many samples the RTL must reproduce. Unset: by the model's cost. 0: no RTL at all.
  std::optional<int64_t> verify_samples;
};

struct BuildOutcome {
  report::Report report;
  Path bundle;
  std::string missed_target;  ///< Empty unless the RTL took longer than the goal allows.
};

/// Prunes, compiles, checks the RTL against the CPU executor, measures accuracy and writes the
/// bundle, with the pruned model in it as pruned.onnx. Until then, what a second attempt can reuse
/// lies in the folder BUNDLE.checkpoint.
BuildOutcome build(const BuildJob& job, const Feedback& feedback = {});
Summary summarize(const BuildOutcome& outcome);

}  // namespace voxsmith::flow
