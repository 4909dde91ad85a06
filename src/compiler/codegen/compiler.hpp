#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "engine/board/board.hpp"
#include "ir/integer/quantized_graph.hpp"
#include "program/program.hpp"

namespace voxsmith {

enum class ScheduleStyle : uint8_t {
  kSerial,   ///< Layer by layer, one instruction at a time, one beat at a time.
  kBursts,   ///< The same, with bursts.
  kOverlap,  ///< Transfers run beside compute, but weights are fetched for every inference.
  kFastest,  ///< The same, and weights stay on chip when they fit.
};

/// What the scheduler chose for one of Program::layers.
struct LayerSchedule {
  int64_t stage = 0;  ///< Layers of one stage are fused: they work on a tile at a time.
  int64_t tiles = 0;
  /// Of the stage's output: groups of eight channels, depth, height and width.
  std::array<int64_t, 4> tile{};
  bool channels_outermost = false;  ///< The loop order; otherwise positions are outermost.
  bool output_on_chip = false;      ///< The output never goes to DDR.
  int64_t weight_entries = 0;
  int64_t longest_list = 0;
  int64_t least_ddr_bytes = 0;  ///< If each of its transfers touched every byte once.
  bool depthwise = false;       ///< It runs in the array's depthwise mode.
};

struct Compilation {
  Program program;  ///< Its layers are the graph's nodes, index for index.
  std::vector<LayerSchedule> layers;
  double estimated_cycles = 0;  ///< By the scheduler's coarse model, for the steady state.
};

/// Hears from the compiler as it goes, and may throw to stop it.
struct CompileObserver {
  /// The program will take at least this much memory. It is called before each long stage.
  std::function<void(int64_t bytes)> needs_bytes = [](int64_t) {};
  /// What a stage has made, before it is verified. The text is made only if it is asked for.
  using Text = std::function<std::string()>;
  std::function<void(std::string_view stage, const Text&)> dump = [](auto&&...) {};
};

/// Throws InputError, naming the node, if the graph cannot run on the board's engine.
Compilation compile_program(const QuantizedGraph& graph, const Board& board,
                            ScheduleStyle style = ScheduleStyle::kFastest,
                            const CompileObserver& observer = {});

/// What the inputs, outputs and weights take. Throws InputError if no engine can run the graph.
int64_t least_bundle_bytes(const QuantizedGraph& graph);

/// The smallest ring in which the graph's weights stay between inferences, if they can at all.
std::optional<int64_t> ring_entries_to_stay(const QuantizedGraph& graph, const Board& board);

/// Compilation::estimated_cycles on each of several boards, without making the programs. Infinite
/// where the graph does not fit.
std::vector<double> estimate_cycles(const QuantizedGraph& graph, std::span<const Board> boards);

}  // namespace voxsmith
