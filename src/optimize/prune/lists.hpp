#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "optimize/prune/blocks.hpp"

/// The engine walks one list of entries for each group of outputs (and each output phase of a
/// transposed convolution). An entry holds a block of an even quad and a block of an odd one, so
/// pruning takes blocks away in such pairs.
namespace voxsmith::pruning {

/// The blocks that each slot of one list can hold.
using SlotBlocks = std::array<std::vector<int32_t>, isa::kSlots>;

/// How many entries each list of a layer has.
using ListLengths = std::vector<int32_t>;

struct LayerLists {
  BlockGrid grid;
  int64_t phases = 1;
  std::vector<SlotBlocks> lists;  ///< [group][phase].

  ListLengths full_lengths() const;
};

/// As the compiler lowers the node. Blocks that are already all zero are in no list.
LayerLists layer_lists(const Graph& graph, const Node& node);

/// Orders each slot from its highest score to its lowest, so that shortening drops the lowest.
void sort_lists(LayerLists& layer, const std::vector<float>& block_scores);

/// Keeps the start of each list.
BlockMask mask_of_lengths(const LayerLists& layer, const ListLengths& lengths);

/// Gradual pruning takes this many cuts, if there is time to recover between them.
constexpr int64_t kGradualCuts = 4;

/// Lengths part of the way from full to `last`. Most goes early, while there is most to spare.
ListLengths part_way(const LayerLists& layer, const ListLengths& last, double progress);

/// The most weights that lists of these lengths can hold, whichever blocks they keep.
int64_t most_weights(const LayerLists& layer, const ListLengths& lengths);

/// Dropping the last entry of a list.
struct Cut {
  int32_t list = 0;
  float score = 0;  ///< The sum of its blocks' scores.
  double rank = 0;  ///< The same, with any penalty.
};

/// The cuts that take sorted lists down to `shortest` entries, cheapest first. Those that leave a
/// list shorter than the drain save no compute time, and wait as if they cost `drain_penalty` times
/// as much.
std::vector<Cut> cheapest_cuts(const LayerLists& layer, const std::vector<float>& block_scores,
                               int32_t shortest, float drain_penalty);

/// Lengths that keep 1 / ratio of a layer's blocks, to the nearest entry and at least one, by
/// magnitude. `layer` is sorted by `energies`.
ListLengths uniform_lengths(const LayerLists& layer, const std::vector<float>& energies,
                            double ratio);

}  // namespace voxsmith::pruning
