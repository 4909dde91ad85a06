#include "optimize/prune/blocks.hpp"

#include <algorithm>

namespace voxsmith {

int64_t BlockGrid::block_weights(int64_t group, int64_t quad) const {
  const int64_t fan_in = inputs / conv_groups;
  const int64_t end_output = std::min(outputs, (group + 1) * isa::kBlockOutputs);
  int64_t count = 0;
  for (int64_t output = group * isa::kBlockOutputs; output < end_output; ++output) {
    const int64_t first_input = output / (outputs / conv_groups) * fan_in;
    const int64_t begin = std::max(first_input, quad * isa::kBlockInputs);
    const int64_t end = std::min(first_input + fan_in, (quad + 1) * isa::kBlockInputs);
    count += std::max<int64_t>(end - begin, 0);
  }
  return count;
}

std::vector<int> conv_nodes(const Graph& graph) {
  std::vector<int> indices;
  for (int index = 0; index < graph.nodes.size(); ++index) {
    if (std::holds_alternative<Conv>(graph.nodes[index].op)) {
      indices.push_back(index);
    }
  }
  return indices;
}

std::set<int> thin_stems(const Graph& graph) {
  std::set<int> stems;
  std::vector<bool> is_after_conv(graph.tensors.size());
  for (int index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    const bool is_conv = std::holds_alternative<Conv>(node.op);
    const bool is_inner =
        std::ranges::any_of(node.inputs, [&](TensorId input) { return is_after_conv[input]; });
    is_after_conv[node.output] = is_conv || is_inner;
    if (is_conv && !is_inner && graph.tensors[node.inputs[0]].channels <= isa::kBlockInputs) {
      stems.insert(index);
    }
  }
  return stems;
}

BlockGrid block_grid(const Graph& graph, const Node& node) {
  const ConvGeometry& geometry = std::get<Conv>(node.op).geometry;
  return {.outputs = graph.tensors[node.output].channels,
          .inputs = graph.tensors[node.inputs[0]].channels,
          .taps = volume(geometry.window.kernel),
          .conv_groups = geometry.groups};
}

BlockMask block_mask(const Graph& graph, const Node& node) {
  const BlockGrid grid = block_grid(graph, node);
  const float* weights = std::get<Conv>(node.op).weights.data();
  std::vector<uint8_t> kept(grid.blocks());
  grid.for_each_weight([&](int64_t weight, int64_t block) { kept[block] |= weights[weight] != 0; });
  return {grid, std::move(kept)};
}

void apply_mask(const BlockMask& mask, std::vector<float>& weights) {
  mask.grid.for_each_weight([&](int64_t weight, int64_t block) {
    weights[weight] = mask.kept[block] != 0 ? weights[weight] : 0;
  });
}

std::vector<float> block_energies(const BlockGrid& grid, const std::vector<float>& weights) {
  std::vector<float> energies(grid.blocks());
  grid.for_each_weight(
      [&](int64_t weight, int64_t block) { energies[block] += weights[weight] * weights[weight]; });
  return energies;
}

int64_t kept_weights(const BlockMask& mask) {
  const BlockGrid& grid = mask.grid;
  int64_t count = 0;
  for (int64_t group = 0; group < grid.groups(); ++group) {
    for (int64_t quad = 0; quad < grid.quads(); ++quad) {
      const auto first = mask.kept.begin() + grid.block(group, quad, 0);
      count += grid.block_weights(group, quad) * std::count(first, first + grid.taps, 1);
    }
  }
  return count;
}

WeightCounts count_weights(const Graph& graph, const Node& node) {
  const auto* conv = std::get_if<Conv>(&node.op);
  if (conv == nullptr) {
    return {};
  }
  const BlockMask mask = block_mask(graph, node);
  const int64_t kept = kept_weights(mask);
  const int64_t uses =
      graph.tensors[conv->geometry.transposed ? node.inputs[0] : node.output].positions();
  return {mask.grid.weights(), kept, mask.grid.weights() * uses, kept * uses};
}

WeightCounts count_weights(const Graph& graph) {
  WeightCounts total;
  for (const Node& node : graph.nodes) {
    const WeightCounts counts = count_weights(graph, node);
    total.weights += counts.weights;
    total.kept_weights += counts.kept_weights;
    total.macs += counts.macs;
    total.kept_macs += counts.kept_macs;
  }
  return total;
}

int64_t kept_weights(const Graph& graph) {
  return count_weights(graph).kept_weights;
}

}  // namespace voxsmith
