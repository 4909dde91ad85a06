#pragma once

#include <vector>

#include "compiler/lower/engine_graph.hpp"

namespace voxsmith::compiler {

/// A tensor as one step of a stage reads or writes it.
struct Operand {
  static constexpr int kOutside = -1;

  TensorId tensor = 0;
  /// Indices into Stage::steps.
  int producer = kOutside;
  int consumer = kOutside;
  /// It comes from or goes to another stage through the buffer, not through DDR.
  bool resident = false;
  /// Its consumer joins it to others, so its tiles lie inside those of that step's output.
  bool joined = false;

  bool internal() const { return producer != kOutside && consumer != kOutside; }
};

struct StageStep {
  const Step* step = nullptr;
  /// Indices into Stage::operands.
  std::vector<int> inputs;
  int output = 0;

  /// Of an array step: those in which each lane has a word of its own, which a gate has not.
  std::span<const int> lane_inputs() const {
    return std::span(inputs).first(step->array()->has_gate() ? 1 : inputs.size());
  }
};

/// Consecutive steps that are fused: each feeds only the next, a tile at a time.
struct Stage {
  std::vector<StageStep> steps;
  /// The stage's output comes first, and a step's output always comes before its inputs.
  std::vector<Operand> operands;
};

/// Steps `first` to `last` as a stage. `resident` is indexed by tensor.
Stage make_stage(const EngineGraph& graph, int first, int last, const std::vector<bool>& resident);

/// The step that computes the output of step `index`, or its part of it: one that joins computes
/// nothing. Null if all of that comes from outside the stage.
const StageStep* computing_step(const Stage& stage, int index);

/// Whether the operand passes from the array to the vector unit, or back.
bool changes_unit(const Stage& stage, int operand);

/// How a stage is cut up, and in which order.
struct Tiling {
  Axes size{};  ///< Of a tile of the stage's output.
  /// Finish a range of planes everywhere before the next: weights stay and inputs are read again.
  /// Otherwise inputs stay, and weights are read again unless the ring holds them all.
  bool planes_outer = false;
  /// Tiles lie as [plane][H][D][W], so that lanes run on from one row of a tile to the next
  /// depth although the tile has a halo in height.
  bool height_outer = false;
  /// Tiles take every n-th depth and row of a convolution with dilation n, which shrinks its halo.
  bool lattice = false;
  /// Inputs have two buffers, so that the next tile loads while this one is in use.
  bool double_inputs = false;
  /// For a convolution whose input is too large even for one output: the planes and depth taps
  /// that are accumulated at a time. Zero otherwise.
  int64_t chunk_planes = 0;
  int64_t chunk_taps = 0;

  /// The axis whose rows lie next to each other in a tile, and the one outside it.
  int row_axis() const { return height_outer ? kDepthAxis : kHeightAxis; }
  int slice_axis() const { return height_outer ? kHeightAxis : kDepthAxis; }

  bool operator==(const Tiling&) const = default;
};

/// What one tile needs of each operand, along one axis.
struct AxisTile {
  struct Need {
    int operand = 0;
    Range range;
  };
  /// In the order of the operands. Inputs of a wide step that are out of reach are left out.
  std::vector<Need> needs;

  Range operator[](int operand) const;
};
using AxisTiles = std::vector<AxisTile>;
AxisTiles cut_axis(const EngineGraph& graph, const Stage& stage, int axis, int64_t size,
                   bool lattice);

/// What matters of AxisTiles for cost and memory. A tile is the product of its four ranges, so the
/// search can price any combination of sizes from these alone.
struct AxisSummary {
  struct Use {
    int64_t most = 0;
    int64_t total = 0;
    bool constant = true;  ///< Every tile needs the same range.
  };
  int64_t size = 0;
  int64_t tiles = 0;
  std::vector<Use> operands;
};
AxisSummary summarize(const Stage& stage, const AxisTiles& tiles);
using TileSummary = std::array<const AxisSummary*, kAxes>;

/// Whether no output that goes into the channel memory's sums is computed for two tiles.
bool sums_each_output_once(const EngineGraph& graph, const Stage& stage,
                           const TileSummary& summary);

/// Whether a tile of `operand` serves all of the output's planes before it is replaced.
bool shared_by_planes(const TileSummary& summary, const Tiling& tiling, int operand);

}  // namespace voxsmith::compiler
