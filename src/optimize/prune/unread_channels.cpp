#include "optimize/prune/unread_channels.hpp"

#include <algorithm>
#include <span>

#include "optimize/prune/blocks.hpp"
#include "optimize/prune/narrowing.hpp"

namespace voxsmith {
namespace {

using pruning::ChannelFamily;
using pruning::ChannelMap;
using pruning::KeptChannels;

bool all_zero(const std::vector<float>& weights, int64_t first, int64_t count) {
  return std::ranges::all_of(std::span(weights).subspan(first, count),
                             [](float weight) { return weight == 0; });
}

/// Of the granule that starts at channel `first`.
bool is_dead(const Graph& graph, const ChannelFamily& family, int64_t first) {
  for (const int producer : family.producers) {
    const Conv& conv = std::get<Conv>(graph.nodes[producer].op);
    const int64_t row = std::ssize(conv.weights) / family.channels;
    if (!all_zero(conv.weights, first * row, family.granule * row)) {
      return false;
    }
  }
  for (const auto& [node, offsets] : family.readers) {
    const BlockGrid grid = block_grid(graph, graph.nodes[node]);
    for (int64_t output = 0; output < grid.outputs; ++output) {
      for (const int64_t offset : offsets) {
        if (!all_zero(std::get<Conv>(graph.nodes[node].op).weights,
                      (output * grid.inputs + offset + first) * grid.taps,
                      family.granule * grid.taps)) {
          return false;
        }
      }
    }
  }
  return true;
}

/// With as many dead ones as it takes to fill their last word: moving those would gain nothing.
std::vector<int64_t> live_channels(const Graph& graph, const ChannelFamily& family) {
  std::vector<bool> live(family.channels, true);
  for (int64_t first = 0; first < family.channels && !family.fixed; first += family.granule) {
    std::fill_n(live.begin() + first, family.granule, !is_dead(graph, family, first));
  }
  const int64_t count = std::ranges::count(live, true);
  int64_t spare = round_up(count, family.step()) - count;
  std::vector<int64_t> channels;
  for (int64_t channel = 0; channel < family.channels; ++channel) {
    if (live[channel] || spare-- > 0) {
      channels.push_back(channel);
    }
  }
  return channels;
}

/// Works back from the fixed families, through the blocks that are not zero. A family's channels
/// are needed or not in runs of its step.
class NeededChannels {
 public:
  NeededChannels(const Graph& graph, const ChannelMap& map)
      : graph_(graph), map_(map), masks_(graph.nodes.size()) {
    for (const ChannelFamily& family : map.families) {
      needed_.emplace_back(family.channels);
      for (const int producer : family.producers) {
        masks_[producer] = block_mask(graph, graph.nodes[producer]);
      }
    }
    for (int family = 0; family < std::ssize(needed_); ++family) {
      for (int64_t channel = 0; channel < std::ssize(needed_[family]); ++channel) {
        if (map.families[family].fixed) {
          need(family, channel);
        }
      }
    }
    while (!unexplored_.empty()) {
      const auto [family, channel] = unexplored_.back();
      unexplored_.pop_back();
      for (const int producer : map.families[family].producers) {
        need_inputs(producer, channel / isa::kBlockOutputs);
      }
    }
  }

  /// A tensor cannot be empty, so a family keeps its first run at least.
  KeptChannels kept() const {
    KeptChannels kept(needed_.size());
    for (size_t family = 0; family < kept.size(); ++family) {
      const std::vector<bool>& needed = needed_[family];
      const int64_t least = std::ranges::count(needed, true) > 0 ? 0 : map_.families[family].step();
      for (int64_t channel = 0; channel < std::ssize(needed); ++channel) {
        if (needed[channel] || channel < least) {
          kept[family].push_back(channel);
        }
      }
    }
    return kept;
  }

 private:
  void need(int family, int64_t channel) {
    std::vector<bool>& needed = needed_[family];
    if (needed[channel]) {
      return;
    }
    const int64_t step = map_.families[family].step();
    const int64_t first = channel / step * step;
    for (int64_t other = first; other < std::min(first + step, std::ssize(needed)); ++other) {
      needed[other] = true;
      if (other % isa::kBlockOutputs == 0) {
        unexplored_.emplace_back(family, other);
      }
    }
  }

  void need_inputs(int node, int64_t group) {
    const auto& [grid, kept] = masks_[node];
    int64_t offset = 0;
    for (const int family : map_.parts[graph_.nodes[node].inputs[0]]) {
      const int64_t channels = map_.families[family].channels;
      for (int64_t channel = 0; channel < channels; channel += isa::kBlockInputs) {
        const auto first =
            kept.begin() + grid.block(group, (offset + channel) / isa::kBlockInputs, 0);
        if (std::count(first, first + grid.taps, 1) > 0) {
          need(family, channel);
        }
      }
      offset += channels;
    }
  }

  const Graph& graph_;
  const ChannelMap& map_;
  std::vector<BlockMask> masks_;           ///< By node.
  std::vector<std::vector<bool>> needed_;  ///< By family and channel.
  std::vector<std::pair<int, int64_t>> unexplored_;
};

}  // namespace

Graph gather_dead_channels(Graph graph) {
  const ChannelMap map(graph);
  KeptChannels live;
  for (const ChannelFamily& family : map.families) {
    live.push_back(live_channels(graph, family));
  }
  const KeptChannels order = map.with_the_rest(std::move(live));
  if (order == map.all_channels()) {
    return graph;
  }
  Graph gathered = pruning::narrow(graph, map.by_tensor(order));
  return std::move(kept_weights(gathered) < kept_weights(graph) ? gathered : graph);
}

Graph drop_unread_groups(Graph graph) {
  const ChannelMap map(graph);
  const KeptChannels kept = NeededChannels(graph, map).kept();
  return pruning::narrow(std::move(graph), map.by_tensor(kept));
}

Graph drop_unread_channels(Graph graph) {
  return drop_unread_groups(gather_dead_channels(std::move(graph)));
}

}  // namespace voxsmith
