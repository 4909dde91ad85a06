#pragma once

#include <vector>

#include "compiler/estimate/stage_cost.hpp"

namespace voxsmith::compiler {

struct PricedTiling {
  Tiling tiling;
  int64_t words = 0;  ///< Of buffer space.
  double cycles = 0;
};

/// The tilings that no other beats on both space and time, from the smallest to the fastest. Empty
/// if the stage cannot run in the whole buffer.
std::vector<PricedTiling> search_tilings(const EngineGraph& graph, const Stage& stage,
                                         const Machine& machine);

/// Every tiling that the search prices, in the order that it meets them.
std::vector<PricedTiling> all_tilings(const EngineGraph& graph, const Stage& stage,
                                      const Machine& machine);

}  // namespace voxsmith::compiler
