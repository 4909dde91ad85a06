#include "optimize/prune/lists.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "compiler/lower/block_lists.hpp"
#include "compiler/outline/outline.hpp"

namespace voxsmith::pruning {
namespace {

int32_t full_length(const SlotBlocks& list) {
  return static_cast<int32_t>(std::max(list[0].size(), list[1].size()));
}

}  // namespace

ListLengths LayerLists::full_lengths() const {
  ListLengths lengths(lists.size());
  std::ranges::transform(lists, lengths.begin(), full_length);
  return lengths;
}

LayerLists layer_lists(const Graph& graph, const Node& node) {
  const Conv& conv = std::get<Conv>(node.op);
  LayerLists layer{block_grid(graph, node)};
  compiler::ArrayStep step = compiler::make_array_step(
      compiler::outline(conv), {layer.grid.inputs},
      compiler::phases_of(conv.geometry, graph.tensors[node.output].extent));
  layer.phases = std::ssize(step.lists) / layer.grid.groups();
  for (compiler::BlockList& list : step.lists) {
    layer.lists.push_back(std::move(list.origins));
  }
  return layer;
}

void sort_lists(LayerLists& layer, const std::vector<float>& block_scores) {
  for (SlotBlocks& list : layer.lists) {
    for (std::vector<int32_t>& slot : list) {
      std::ranges::stable_sort(slot, std::greater{},
                               [&](int32_t block) { return block_scores[block]; });
    }
  }
}

BlockMask mask_of_lengths(const LayerLists& layer, const ListLengths& lengths) {
  BlockMask mask{layer.grid, std::vector<uint8_t>(layer.grid.blocks())};
  for (size_t index = 0; index < layer.lists.size(); ++index) {
    for (const std::vector<int32_t>& slot : layer.lists[index]) {
      for (size_t entry = 0; entry < std::min<size_t>(slot.size(), lengths[index]); ++entry) {
        mask.kept[slot[entry]] = 1;
      }
    }
  }
  return mask;
}

ListLengths part_way(const LayerLists& layer, const ListLengths& last, double progress) {
  ListLengths lengths = layer.full_lengths();
  for (size_t list = 0; list < lengths.size(); ++list) {
    lengths[list] =
        last[list] + std::lround((lengths[list] - last[list]) * std::pow(1 - progress, 3));
  }
  return lengths;
}

int64_t most_weights(const LayerLists& layer, const ListLengths& lengths) {
  constexpr int64_t kFullBlock = isa::kBlockOutputs * isa::kBlockInputs;
  const BlockGrid& grid = layer.grid;
  int64_t total = 0;
  std::vector<int64_t> quad_sizes(grid.quads());
  for (size_t index = 0; index < layer.lists.size(); ++index) {
    for (int64_t quad = 0; quad < grid.quads(); ++quad) {
      quad_sizes[quad] = grid.block_weights(index / layer.phases, quad);
    }
    for (const std::vector<int32_t>& slot : layer.lists[index]) {
      std::array<int64_t, kFullBlock + 1> blocks_of_size{};
      for (const int32_t block : slot) {
        ++blocks_of_size[quad_sizes[block / grid.taps % grid.quads()]];
      }
      int64_t room = lengths[index];
      for (int64_t size = kFullBlock; size > 0; --size) {
        const int64_t taken = std::min(room, blocks_of_size[size]);
        total += taken * size;
        room -= taken;
      }
    }
  }
  return total;
}

std::vector<Cut> cheapest_cuts(const LayerLists& layer, const std::vector<float>& block_scores,
                               int32_t shortest, float drain_penalty) {
  std::vector<Cut> cuts;
  for (int32_t index = 0; index < layer.lists.size(); ++index) {
    for (int32_t length = full_length(layer.lists[index]); length > shortest; --length) {
      Cut cut{.list = index};
      for (const std::vector<int32_t>& slot : layer.lists[index]) {
        if (length <= slot.size()) {
          cut.score += block_scores[slot[length - 1]];
        }
      }
      const double penalty = length <= isa::kDrainCycles ? drain_penalty : 1;
      cut.rank = cut.score * penalty;
      cuts.push_back(cut);
    }
  }
  // Stable, so that equal cuts of one list stay in their order.
  std::ranges::stable_sort(cuts, {}, &Cut::rank);
  return cuts;
}

ListLengths uniform_lengths(const LayerLists& layer, const std::vector<float>& energies,
                            double ratio) {
  const BlockGrid& grid = layer.grid;
  ListLengths lengths = layer.full_lengths();
  auto kept = static_cast<double>(kept_weights(mask_of_lengths(layer, lengths)));
  const double wanted = static_cast<double>(grid.weights()) / ratio;
  for (const Cut& cut : cheapest_cuts(layer, energies, 0, 1)) {
    const size_t last = lengths[cut.list] - 1;
    double lost = 0;
    for (const std::vector<int32_t>& slot : layer.lists[cut.list]) {
      if (last < slot.size()) {
        lost += grid.block_weights(cut.list / layer.phases, slot[last] / grid.taps % grid.quads());
      }
    }
    if (kept - lost / 2 < wanted || kept == lost) {
      break;
    }
    kept -= lost;
    --lengths[cut.list];
  }
  return lengths;
}

}  // namespace voxsmith::pruning
