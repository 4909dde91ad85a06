#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "engine/isa/instructions.hpp"
#include "engine/isa/norm.hpp"
#include "engine/isa/weights.hpp"
#include "program/program.hpp"

/// A model as the engine sees it: tensors of words, and steps for the array or the vector unit.
namespace voxsmith::compiler {

/// One value for each of plane, depth, height and width.
using Axes = std::array<int64_t, 4>;
constexpr int kAxes = 4;
constexpr int kPlaneAxis = 0;
constexpr int kDepthAxis = 1;
constexpr int kHeightAxis = 2;
constexpr int kWidthAxis = 3;
/// The same axis in Dims, which leaves out the planes.
constexpr int kSpatialWidth = kWidthAxis - 1;

using voxsmith::volume;
constexpr int64_t volume(const Axes& size) {
  return size[0] * size[1] * size[2] * size[3];
}

/// The indices start, start + step, ... along one axis.
struct Range {
  int64_t start = 0;
  int64_t count = 0;
  int64_t step = 1;

  int64_t last() const { return start + (count - 1) * step; }
  bool operator==(const Range&) const = default;
};
using Box = std::array<Range, kAxes>;

constexpr Axes size_of(const Box& box) {
  return {box[0].count, box[1].count, box[2].count, box[3].count};
}

constexpr Box whole_box(const Axes& size) {
  return {Range{0, size[0]}, {0, size[1]}, {0, size[2]}, {0, size[3]}};
}

/// `constants` is an isa::Conv or an isa::Vector.
void set_range(const isa::OutputRange& range, auto& constants) {
  constants.output_zero = range.zero_point;
  constants.output_min = range.min;
  constants.output_max = range.max;
}

/// The blocks that remain of one group of eight output channels.
struct BlockList {
  std::array<isa::ChannelScale, isa::kBlockOutputs> scales{};
  std::array<std::vector<isa::Block>, isa::kSlots> slots;
  /// Each block's number among its convolution's weights: [group][quad][tap].
  std::array<std::vector<int32_t>, isa::kSlots> origins;
  /// The input planes that the group would read if it were dense.
  Range planes;
  int64_t channel_plane = 0;  ///< As in isa::GroupParameters.

  /// A fully pruned group keeps one entry, so that its bias is written.
  int64_t entries() const;
};

/// A stride-1 convolution: output o reads input o - pad + tap * dilation. List g makes plane g. A
/// second input is the residual.
struct ArrayStep {
  Dims kernel{1, 1, 1};
  Dims dilation{1, 1, 1};
  Dims pad{};
  std::vector<BlockList> lists;
  /// Only what is the same for every tile is set: no addresses, counts or fields of the sums.
  isa::Conv constants;
  /// The outputs go through this, and then into the channel memory's sums.
  std::optional<isa::Table> table;
  bool sums_outputs = false;
  /// Makes the scales of a step with isa::kNormScales, from the sums of an earlier one.
  std::vector<isa::NormEntry> norm;

  /// The sums must be complete before its first tile.
  bool reads_sums() const { return constants.scale_source != isa::kStoredScales; }
  bool has_gate() const { return constants.residual_use == isa::kMultiplyByGate; }

  /// Of its table and its norm, which are worked off once, before its first tile.
  int64_t serial_entries() const;
  /// All of them, with each group's parameters.
  int64_t ring_entries() const;
};

/// The i-th index of a piece's target reads start + i * step + tap * tap_step.
struct Walk {
  int64_t start = 0;
  int64_t step = 1;
  int64_t taps = 1;
  int64_t tap_step = 1;
};

/// A part of an output that one vector instruction can make.
struct Piece {
  struct Source {
    int input = 0;  ///< Which of the step's inputs.
    std::array<Walk, kAxes> walks{};
  };
  Box target;
  std::vector<Source> sources;  ///< None for a fill, two for a product.
  /// Only the mode, the flags and the arithmetic constants are set.
  isa::Vector constants;
};

struct VectorStep {
  std::vector<Piece> pieces;  ///< A later piece overwrites an earlier one.
  std::optional<isa::Table> table;
  /// Piece i puts input i in planes of its own. It takes no instruction, since that input's tile is
  /// loaded or computed straight into its place.
  bool joins = false;
};

/// A step takes its inputs in bunches of this many, and a tile visits only the bunches that it
/// reads. So the work of compiling a wide step is not its inputs times its tiles.
constexpr int64_t kInputsAtOnce = 16;

struct Step {
  int32_t layer = 0;  ///< The node of the integer graph that this is part of.
  std::variant<ArrayStep, VectorStep> work;
  std::vector<TensorId> inputs;
  TensorId output = 0;
  /// The output holds raw sums, from which the host makes the parameters of the next step.
  std::optional<NormalizeStep> then;
  /// A later node that is only a table, which this step applies on the way.
  std::optional<int32_t> table_layer;

  const ArrayStep* array() const { return std::get_if<ArrayStep>(&work); }
  const VectorStep* vector() const { return std::get_if<VectorStep>(&work); }
  int64_t ring_entries() const { return array() != nullptr ? array()->ring_entries() : 0; }
  bool joins() const { return vector() != nullptr && vector()->joins; }
  /// Only a step that joins can be.
  bool is_wide() const { return std::ssize(inputs) > kInputsAtOnce; }
};

struct EnginePort {
  TensorId tensor = 0;
  Placement placement;  ///< Its offset is left to the code generator.
  bool is_state = false;
};

struct EngineGraph {
  /// Sizes in words. The integer graph's tensors keep their ids, and new ones follow.
  std::vector<Axes> tensors;
  std::vector<Step> steps;
  std::vector<EnginePort> inputs;
  std::vector<EnginePort> outputs;

  TensorId add_tensor(const Axes& size);
  /// Marks the tensors of at most this size that the host neither reads nor writes.
  std::vector<bool> tensors_up_to(int64_t words) const;
  /// A host step rewrites weights in DDR, so a model that has one fetches them every time.
  bool has_host_steps() const;
};

/// The indices of `target` that lie in `tile`, as positions in `target`.
Range overlap(const Range& target, const Range& tile);

/// The part of `range` from the first to the last index of `bounds`.
Range clip(const Range& range, const Range& bounds);

/// The whole bunches of inputs that `tile` of a step's output, along one axis, may read.
Range inputs_reached(const Step& step, int axis, const Range& tile);

/// What a step reads of one of its inputs along one axis, to make `tile` of its output. A tile with
/// a step other than 1 is for a convolution with that dilation.
Range reach(const EngineGraph& graph, const Step& step, int input, int axis, const Range& tile);

}  // namespace voxsmith::compiler
