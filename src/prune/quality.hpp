#pragma once

#include "prune/pruner.hpp"

namespace voxsmith::pruning {

/// Compares the first outputs of two float models.
PruneQuality measure_quality(const Graph& dense, const Graph& pruned, const Samples& validation);

}  // namespace voxsmith::pruning
