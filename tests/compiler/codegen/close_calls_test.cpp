#include <gtest/gtest.h>

#include "compiler/codegen/compiler.hpp"
#include "compiler/codegen/generate.hpp"
#include "compiler/lower/lower.hpp"
#include "compiler/schedule/scheduler.hpp"
#include "sim/timing/prediction.hpp"
#include "support/random_quantized_graph.hpp"

namespace voxsmith::testing {
namespace {

TEST(CloseCalls, NeverLoseToTheCoarseChoiceAndOftenBeatIt) {
  constexpr int kSeeds = 20;
  const Board board = load_board("pynq-z2");
  const compiler::Machine machine{
      .engine = board.engine, .bandwidth = sustained_bandwidth(board), .overlap = true};
  int gains = 0;
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    const QuantizedGraph source = random_quantized_graph(seed, {.size = 1.3});
    const Program settled = compile_program(source, board, ScheduleStyle::kOverlap).program;

    const compiler::EngineGraph graph = compiler::lower(source, board.engine);
    const auto saved_against = [&](int most_fused_steps) {
      compiler::Machine limited = machine;
      limited.most_fused_steps = most_fused_steps;
      Program coarse =
          compiler::generate_program(graph, compiler::schedule(graph, limited), machine);
      coarse.layers = settled.layers;
      return predict(coarse, board).cycles - predict(settled, board).cycles;
    };
    const int64_t saved = saved_against(machine.most_fused_steps);
    EXPECT_GE(saved, 0) << seed;
    EXPECT_GE(saved_against(2), 0) << seed;
    gains += saved > 0 ? 1 : 0;
  }
  EXPECT_GE(gains, kSeeds / 2);
}

}  // namespace
}  // namespace voxsmith::testing
