#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "base/integers.hpp"
#include "engine/isa/arithmetic.hpp"
#include "ir/float/graph.hpp"

/// A block is outputs 8g to 8g + 7 by inputs 4q to 4q + 3 at one tap: group g, quad q.
namespace voxsmith {

/// How one convolution's weights fall into blocks. Quads count the channels of the whole input, so
/// most blocks of a grouped convolution hold no weights.
struct BlockGrid {
  int64_t outputs = 0;
  int64_t inputs = 0;
  int64_t taps = 1;
  int64_t conv_groups = 1;

  int64_t groups() const { return ceil_div(outputs, isa::kBlockOutputs); }
  int64_t quads() const { return ceil_div(inputs, isa::kBlockInputs); }
  int64_t blocks() const { return groups() * quads() * taps; }
  int64_t weights() const { return outputs * (inputs / conv_groups) * taps; }
  int64_t block(int64_t group, int64_t quad, int64_t tap) const {
    return (group * quads() + quad) * taps + tap;
  }
  /// How many weights each block of this group and quad holds.
  int64_t block_weights(int64_t group, int64_t quad) const;

  /// Calls `visit(index in Conv::weights, block)` for every weight.
  template <class Visit>
  void for_each_weight(Visit visit) const {
    const int64_t fan_in = inputs / conv_groups;
    int64_t weight = 0;
    for (int64_t output = 0; output < outputs; ++output) {
      const int64_t first_input = output / (outputs / conv_groups) * fan_in;
      for (int64_t input = first_input; input < first_input + fan_in; ++input) {
        const int64_t first = block(output / isa::kBlockOutputs, input / isa::kBlockInputs, 0);
        for (int64_t tap = 0; tap < taps; ++tap) {
          visit(weight++, first + tap);
        }
      }
    }
  }

  bool operator==(const BlockGrid&) const = default;
};

struct BlockMask {
  BlockGrid grid;
  std::vector<uint8_t> kept;  ///< [group][quad][tap].

  bool operator==(const BlockMask&) const = default;
};

/// The indices of the nodes that are convolutions or dense layers.
std::vector<int> conv_nodes(const Graph& graph);

/// The first convolutions that have up to four channels. Their taps are folded into quads, so
/// dropping their blocks saves no time.
std::set<int> thin_stems(const Graph& graph);

/// `node` is a Conv, here and below.
BlockGrid block_grid(const Graph& graph, const Node& node);

/// Keeps the blocks that are not all zero.
BlockMask block_mask(const Graph& graph, const Node& node);

void apply_mask(const BlockMask& mask, std::vector<float>& weights);

/// The sum of the squares of each block's weights.
std::vector<float> block_energies(const BlockGrid& grid, const std::vector<float>& weights);

/// Kept weights are those of blocks that are not all zero, whoever pruned the model.
struct WeightCounts {
  int64_t weights = 0;
  int64_t kept_weights = 0;
  int64_t macs = 0;
  int64_t kept_macs = 0;
};

/// All zero for a node that is not a Conv.
WeightCounts count_weights(const Graph& graph, const Node& node);
WeightCounts count_weights(const Graph& graph);

int64_t kept_weights(const BlockMask& mask);
int64_t kept_weights(const Graph& graph);

}  // namespace voxsmith
