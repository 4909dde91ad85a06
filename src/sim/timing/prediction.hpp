#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "engine/board/board.hpp"
#include "engine/isa/registers.hpp"
#include "program/program.hpp"
#include "program/roof.hpp"

namespace voxsmith {

struct LayerPrediction {
  /// Each cycle belongs to one layer: the one whose Conv runs, or else the one whose instruction
  /// the array waits for. Traffic belongs to the layer of the instruction that causes it. So the
  /// layers add up to Prediction::counters.
  isa::Counters counters{};
  int64_t host_cycles = 0;
  std::array<int64_t, kRoofNames.size()> cycles_by_roof{};
  Roof roof = Roof::kCompute;  ///< The one with the most.
};

/// A stretch in which a queue works for one layer, from cycle `start` up to `end`.
struct Span {
  isa::Queue queue = isa::kConvQueue;
  int32_t layer = 0;
  int64_t start = 0;
  int64_t end = 0;
};

/// One inference on one engine. All but `first_cycles` describes the steady state.
struct Prediction {
  int64_t cycles = 0;        ///< The engine's, plus `host_cycles`.
  int64_t first_cycles = 0;  ///< More than `cycles` when the weights stay on chip afterwards.
  int64_t host_cycles = 0;   ///< Between segments, at the cost that Board::host assumes.
  isa::Counters counters{};  ///< As the engine's own would read, summed over the segments.
  std::vector<LayerPrediction> layers;  ///< One for each of Program::layers.
  /// In order of start. Spans of one queue and layer are joined across gaps too short to draw, so
  /// that there are a few thousand at most.
  std::vector<Span> timeline;
};

/// Steps a model of the engine's control, without data, against the board's memory model.
Prediction predict(const Program& program, const Board& board);

}  // namespace voxsmith
