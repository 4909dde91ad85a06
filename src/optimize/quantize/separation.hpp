#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "optimize/quantize/drift.hpp"

namespace voxsmith::calibrate {

enum class Separation : uint8_t {
  kSwishes,     ///< Swish and HardSwish alone, which is often enough and adds fewer layers.
  kEverything,  ///< All other tables, products, norms and sums as well.
};

/// Some operators tie steps together: a table has one step for all channels, and a sum takes the
/// steps of its residual. Where that would join channels whose sizes on `samples` are far apart,
/// this writes a Swish as a product, runs the operator once for each band of sizes, or gives it a
/// copy of its input. The result computes the same with more layers. Returns nothing if there is
/// nothing to separate.
std::optional<Graph> with_sizes_separated(const Graph& graph, const std::vector<Witness>& samples,
                                          Separation separation);

}  // namespace voxsmith::calibrate
