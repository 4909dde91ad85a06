#pragma once

#include <optional>
#include <string>
#include <vector>

#include "flow/inputs.hpp"
#include "flow/summary.hpp"
#include "optimize/prune/blocks.hpp"
#include "report/report.hpp"

namespace voxsmith::flow {

struct CheckResult {
  Path model;
  std::optional<Board> board;
  std::vector<Blocker> blockers;
  std::vector<std::string> notes;
  /// The rest is known only if the model imports.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  int64_t nodes = 0;
  WeightCounts work;
  std::vector<report::HostStep> host_steps;  ///< Without their cycles.
  std::vector<report::HostStep> probability_steps;
};

/// Lists everything that would stop the model from compiling. It needs no data.
CheckResult check(const ModelSource& model, const std::optional<Board>& board = {});
Summary summarize(const CheckResult& result);

}  // namespace voxsmith::flow
