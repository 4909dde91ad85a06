#include "compiler/schedule/tiling_search.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/integers.hpp"

namespace voxsmith::compiler {
namespace {

/// Rows this short are only cut when nothing else fits, since each cut shortens every DDR run.
constexpr int64_t kShortestRow = 64;

/// Each size that cuts `extent` into even parts, thinned to steps of about `growth`.
std::set<int64_t> even_sizes(int64_t extent, double growth, int64_t smallest = 1) {
  std::set<int64_t> sizes{extent};
  for (int64_t parts = 2; parts <= extent && ceil_div(extent, parts) >= smallest;
       parts = std::max<int64_t>(parts + 1, std::llround(parts * growth))) {
    sizes.insert(ceil_div(extent, parts));
  }
  return sizes;
}

class Search {
 public:
  Search(const EngineGraph& graph, const Stage& stage, const Machine& machine)
      : graph_(graph),
        stage_(stage),
        machine_(machine),
        cost_(graph, stage, machine),
        extent_(graph.tensors[stage.operands[0].tensor]),
        only_conv_(stage.steps.size() == 1 ? stage.steps[0].step->array() : nullptr) {}

  std::vector<PricedTiling> run() && {
    try_widths(even_sizes(extent_[kWidthAxis], 2, kShortestRow));
    if (found_.empty() && stage_.steps.size() == 1) {
      std::set<int64_t> widths = even_sizes(extent_[kWidthAxis], 2);
      widths.insert({1, one_pass_width()});
      try_widths(widths);
    }
    if (found_.empty() && only_conv_ != nullptr) {
      try_chunks();
    }
    return std::move(found_);
  }

 private:
  int64_t one_pass_width() const {
    const bool depthwise = only_conv_ != nullptr && only_conv_->constants.depthwise != 0;
    return std::min(extent_[kWidthAxis], machine_.engine.positions_in_pass(depthwise));
  }

  std::vector<AxisSummary> summaries(int axis, const std::set<int64_t>& sizes, bool lattice) const {
    std::vector<AxisSummary> result;
    for (const int64_t size : sizes) {
      AxisSummary summary = summarize(stage_, cut_axis(graph_, stage_, axis, size, lattice));
      if (result.empty() || result.back().size != summary.size) {
        result.push_back(std::move(summary));
      }
    }
    return result;
  }

  /// Small sizes matter one by one, as they decide how well a tile fills the lanes.
  std::set<int64_t> sizes_along(int axis, double growth, int64_t every_size_to) const {
    std::set<int64_t> sizes = even_sizes(extent_[axis], growth);
    for (int64_t size = 1; size <= std::min(extent_[axis], every_size_to); ++size) {
      sizes.insert(size);
    }
    return sizes;
  }

  void try_widths(const std::set<int64_t>& widths) {
    // A row of raw sums is written whole.
    const bool whole_rows = stage_.steps.back().step->then.has_value();
    const std::set<int64_t> allowed = whole_rows ? std::set{extent_[kWidthAxis]} : widths;
    try_sizes(allowed, false);
    if (only_conv_ != nullptr && only_conv_->dilation[0] * only_conv_->dilation[1] > 1) {
      try_sizes(allowed, true);
    }
  }

  void try_sizes(const std::set<int64_t>& width_sizes, bool lattice) {
    const auto planes = summaries(kPlaneAxis, sizes_along(kPlaneAxis, 2, 1), lattice);
    const auto depths = summaries(kDepthAxis, sizes_along(kDepthAxis, 1.6, 2), lattice);
    const auto heights = summaries(kHeightAxis, sizes_along(kHeightAxis, 1.3, 8), lattice);
    const auto widths = summaries(kWidthAxis, width_sizes, lattice);
    for (const AxisSummary& plane : planes) {
      for (const AxisSummary& depth : depths) {
        for (const AxisSummary& height : heights) {
          for (const AxisSummary& width : widths) {
            try_orders({&plane, &depth, &height, &width}, lattice);
          }
        }
      }
    }
  }

  /// Whether the buffer holds one copy of each tile. This spares laying out most that are too
  /// large.
  bool may_fit(const TileSummary& summary) const {
    int64_t room = machine_.engine.buffer_words;
    for (size_t operand = 0; operand < stage_.operands.size() && room >= 0; ++operand) {
      const auto most = [&](int axis) { return summary[axis]->operands[operand].most; };
      const Operand& role = stage_.operands[operand];
      room -= role.resident || role.joined ? 0 : most(0) * most(1) * most(2) * most(3);
    }
    return room >= 0;
  }

  void try_orders(const TileSummary& summary, bool lattice) {
    if (!may_fit(summary) || !sums_each_output_once(graph_, stage_, summary)) {
      return;
    }
    Tiling tiling{.size = {summary[0]->size, summary[1]->size, summary[2]->size, summary[3]->size},
                  .lattice = lattice};
    const bool cuts_planes = summary[kPlaneAxis]->tiles > 1;
    const bool cuts_space = summary[1]->tiles * summary[2]->tiles * summary[3]->tiles > 1;
    const bool cuts_rows_of_slices = summary[kHeightAxis]->tiles > 1 && tiling.size[kDepthAxis] > 1;
    const auto choices = [](bool has_choice) { return has_choice ? 2 : 1; };
    for (int planes_outer = 0; planes_outer < choices(cuts_planes && cuts_space); ++planes_outer) {
      for (int height_outer = 0; height_outer < choices(cuts_rows_of_slices); ++height_outer) {
        for (int twice = 0; twice < choices(machine_.overlap && (cuts_planes || cuts_space));
             ++twice) {
          tiling.planes_outer = planes_outer == 1;
          tiling.height_outer = height_outer == 1;
          tiling.double_inputs = twice == 1;
          consider(tiling, summary);
        }
      }
    }
  }

  /// One pass of one group at a time, accumulated over as much of the input as fits.
  void try_chunks() {
    Tiling tiling{.size = {1, 1, 1, one_pass_width()}, .lattice = true};
    const TiledStage tiled(graph_, stage_, tiling, machine_.overlap);
    const int input = stage_.steps[0].inputs[0];
    const int64_t slice_words =
        std::max<int64_t>(1, tiled.axes[kHeightAxis].operands[input].most *
                                 tiled.axes[kWidthAxis].operands[input].most);
    // A quarter of the buffer, since a chunk has two copies and other tensors need room too.
    const int64_t slices = std::max<int64_t>(1, machine_.engine.buffer_words / 4 / slice_words);
    tiling.chunk_taps = std::min(slices, only_conv_->kernel[0]);
    tiling.chunk_planes = slices / tiling.chunk_taps;
    consider(tiling, tiled.summary());
  }

  void consider(const Tiling& tiling, const TileSummary& summary) {
    lay_out_tiles(graph_, stage_, tiling, summary, machine_.overlap, layout_);
    if (!layout_.addressable || layout_.words > machine_.engine.buffer_words) {
      return;
    }
    const PricedTiling priced{tiling, layout_.words, cost_.cycles(tiling, summary, layout_)};
    if (!std::isinf(priced.cycles)) {
      found_.push_back(priced);
    }
  }

  const EngineGraph& graph_;
  const Stage& stage_;
  const Machine& machine_;
  StageCost cost_;
  Axes extent_;
  const ArrayStep* only_conv_;
  TileLayout layout_;
  std::vector<PricedTiling> found_;
};

}  // namespace

std::vector<PricedTiling> all_tilings(const EngineGraph& graph, const Stage& stage,
                                      const Machine& machine) {
  return Search(graph, stage, machine).run();
}

std::vector<PricedTiling> search_tilings(const EngineGraph& graph, const Stage& stage,
                                         const Machine& machine) {
  std::vector<PricedTiling> frontier;
  for (const PricedTiling& priced : all_tilings(graph, stage, machine)) {
    const auto larger = std::ranges::upper_bound(frontier, priced.words, {}, &PricedTiling::words);
    if (larger != frontier.begin() && std::prev(larger)->cycles <= priced.cycles) {
      continue;
    }
    frontier.insert(larger, priced);
    std::erase_if(frontier, [&](const PricedTiling& other) {
      return other.words >= priced.words && other.cycles > priced.cycles;
    });
  }
  return frontier;
}

}  // namespace voxsmith::compiler
