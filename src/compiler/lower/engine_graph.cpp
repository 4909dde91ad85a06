#include "compiler/lower/engine_graph.hpp"

#include <algorithm>
#include <limits>

#include "base/integers.hpp"

namespace voxsmith::compiler {
namespace {

/// The smallest range of step 1 that holds all that was added.
class Hull {
 public:
  void add(int64_t index) {
    first_ = std::min(first_, index);
    last_ = std::max(last_, index);
  }
  Range range() const { return first_ <= last_ ? Range{first_, last_ - first_ + 1} : Range{}; }

 private:
  int64_t first_ = std::numeric_limits<int64_t>::max();
  int64_t last_ = -1;
};

Range planes_reached(const ArrayStep& conv, const Range& groups) {
  Hull hull;
  for (int64_t group = groups.start; group <= groups.last(); ++group) {
    hull.add(conv.lists[group].planes.start);
    hull.add(conv.lists[group].planes.last());
  }
  return hull.range();
}

Range positions_reached(const ArrayStep& conv, int spatial_axis, const Range& tile, int64_t size) {
  const int64_t halo = (conv.kernel[spatial_axis] - 1) * conv.dilation[spatial_axis] / tile.step;
  return clip({tile.start - conv.pad[spatial_axis], tile.count + halo, tile.step}, {0, size});
}

Range pieces_reach(const Step& step, int input, int axis, const Range& tile) {
  const std::span<const Piece> pieces = step.vector()->pieces;
  Hull hull;
  // A wide step joins, so only the input's own piece reads it.
  for (const Piece& piece : step.is_wide() ? pieces.subspan(input, 1) : pieces) {
    const Range part = overlap(piece.target[axis], tile);
    for (const Piece::Source& source : piece.sources) {
      if (source.input != input || part.count == 0) {
        continue;
      }
      const Walk& walk = source.walks[axis];
      for (const int64_t index : {part.start, part.last()}) {
        hull.add(walk.start + index * walk.step);
        hull.add(walk.start + index * walk.step + (walk.taps - 1) * walk.tap_step);
      }
    }
  }
  return hull.range();
}

}  // namespace

int64_t BlockList::entries() const {
  return std::max<int64_t>({1, std::ssize(slots[0]), std::ssize(slots[1])});
}

int64_t ArrayStep::serial_entries() const {
  return (table ? 1 + isa::kTableEntries : 0) + (norm.empty() ? 0 : 1 + std::ssize(norm));
}

int64_t ArrayStep::ring_entries() const {
  int64_t total = serial_entries();
  for (const BlockList& list : lists) {
    total += 1 + list.entries();
  }
  return total;
}

TensorId EngineGraph::add_tensor(const Axes& size) {
  tensors.push_back(size);
  return static_cast<TensorId>(tensors.size() - 1);
}

std::vector<bool> EngineGraph::tensors_up_to(int64_t words) const {
  std::vector<bool> marked(tensors.size());
  for (const Step& step : steps) {
    marked[step.output] = !step.then && volume(tensors[step.output]) <= words;
  }
  for (const EnginePort& port : outputs) {
    marked[port.tensor] = false;
  }
  return marked;
}

bool EngineGraph::has_host_steps() const {
  return std::ranges::any_of(steps, [](const Step& step) { return step.then.has_value(); });
}

Range overlap(const Range& target, const Range& tile) {
  const int64_t first = std::max<int64_t>(0, ceil_div(tile.start - target.start, target.step));
  const int64_t last =
      std::min(target.count - 1, floor_div(tile.last() - target.start, target.step));
  return first <= last ? Range{first, last - first + 1} : Range{};
}

Range clip(const Range& range, const Range& bounds) {
  const Range inside = overlap(range, bounds);
  return {range.start + inside.start * range.step, inside.count, range.step};
}

Range inputs_reached(const Step& step, int axis, const Range& tile) {
  const Range all{0, std::ssize(step.inputs)};
  if (!step.is_wide() || axis != kPlaneAxis) {
    return all;
  }
  const std::vector<Piece>& pieces = step.vector()->pieces;
  const auto input_of = [&](int64_t plane) {
    const auto last_plane = [](const Piece& piece) { return piece.target[kPlaneAxis].last(); };
    return std::ranges::lower_bound(pieces, plane, {}, last_plane) - pieces.begin();
  };
  const int64_t first = input_of(tile.start) / kInputsAtOnce * kInputsAtOnce;
  return clip({first, round_up(input_of(tile.last()) + 1, kInputsAtOnce) - first}, all);
}

Range reach(const EngineGraph& graph, const Step& step, int input, int axis, const Range& tile) {
  if (tile.count == 0) {
    return {};
  }
  const ArrayStep* conv = step.array();
  if (conv == nullptr) {
    return pieces_reach(step, input, axis, tile);
  }
  if (input == 1) {
    return conv->has_gate() && axis != kPlaneAxis ? Range{0, 1} : tile;
  }
  if (axis == kPlaneAxis) {
    return planes_reached(*conv, tile);
  }
  return positions_reached(*conv, axis - 1, tile, graph.tensors[step.inputs[0]][axis]);
}

}  // namespace voxsmith::compiler
