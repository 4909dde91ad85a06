#pragma once

#include <gtest/gtest.h>

#include "bundle/runner.hpp"
#include "compiler/codegen/generate.hpp"
#include "compiler/lower/lower.hpp"
#include "engine/isa/encoding.hpp"
#include "oracles/instruction_simulator.hpp"
#include "oracles/reference_executor.hpp"
#include "support/quantized_graph_builder.hpp"

/// Runs compiled graphs against the reference executor.
namespace voxsmith::testing {

constexpr Window kSame3x3x3{.kernel = {3, 3, 3}, .pad_begin = {1, 1, 1}, .pad_end = {1, 1, 1}};

inline Board tiny_board() {
  return load_board("tests/support/tiny.toml");
}

/// Two inferences, since the second may find its weights on chip.
inline void expect_exact(const QuantizedGraph& graph, const Program& program, const Board& board,
                         Device& device) {
  Runner runner(device, program, graph, board.engine);
  for (const uint64_t seed : {1, 2}) {
    const std::vector<Int8Map> inputs = random_inputs(graph, seed);
    EXPECT_TRUE(runner.run(inputs).outputs == reference_outputs(graph, inputs));
  }
}

inline void expect_exact(const QuantizedGraph& graph, const Program& program, const Board& board,
                         uint64_t seed = 0) {
  expect_exact(graph, program, board,
               *make_instruction_simulator(board, memory_needed(program), seed));
}

/// Keeps the scheduler's stages, and gives them other tile sizes and loop orders.
inline void expect_exact_in_random_tiles(const QuantizedGraph& source, Board board, uint64_t seed) {
  using namespace compiler;
  constexpr int64_t kRoomForAnyTile = 1 << 18;
  Dice dice(seed);
  const EngineGraph graph = lower(source, board.engine);
  const Machine machine{board.engine, sustained_bandwidth(board)};
  Schedule plan = schedule(graph, machine);
  ASSERT_TRUE(plan.steps_without_room.empty());
  for (ScheduledStage& scheduled : plan.stages) {
    const Step& last = graph.steps[scheduled.last_step];
    if (scheduled.tiling.chunk_planes > 0 ||
        (last.array() != nullptr && last.array()->ring_entries() > machine.ring_capacity())) {
      continue;
    }
    Tiling tiling = scheduled.tiling;
    for (int axis = 0; axis < (last.then ? kWidthAxis : kAxes); ++axis) {
      const int64_t extent = graph.tensors[last.output][axis];
      tiling.size[axis] = dice.between(ceil_div(extent, 3), extent);
    }
    tiling.planes_outer = dice.chance(0.5);
    tiling.height_outer = dice.chance(0.5);
    tiling.double_inputs = dice.chance(0.5);
    tiling.lattice =
        scheduled.first_step == scheduled.last_step && last.array() != nullptr && dice.chance(0.5);
    const Stage stage = make_stage(graph, scheduled.first_step, scheduled.last_step, plan.resident);
    if (sums_each_output_once(graph, stage, TiledStage(graph, stage, tiling, true).summary())) {
      scheduled.tiling = tiling;
      scheduled.space.begin = board.engine.buffer_words;
    }
  }
  board.engine.buffer_words = kRoomForAnyTile;
  Program program = generate_program(graph, plan, machine);
  program.layers.resize(source.nodes.size());
  expect_exact(source, program, board, seed);
}

template <class Operation>
std::vector<Operation> operations(const Program& program) {
  std::vector<Operation> found;
  for (const Segment& segment : program.segments) {
    const Stream& stream = segment.streams[isa::Instruction{Operation{}}.queue()];
    for (int64_t index = 0; index < stream.length(); ++index) {
      const auto bytes =
          std::span(program.constants).subspan(stream.offset + index * isa::kInstructionBytes);
      found.push_back(std::get<Operation>(isa::decode(bytes).value().operation));
    }
  }
  return found;
}

}  // namespace voxsmith::testing
