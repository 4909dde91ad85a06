#include "compiler/inspect/verify.hpp"

#include <gtest/gtest.h>

#include "compiler/codegen/generate.hpp"
#include "compiler/lower/lower.hpp"
#include "engine/isa/encoding.hpp"
#include "support/quantized_graph_builder.hpp"

namespace voxsmith::compiler {
namespace {

/// Each stage's sound result, for a test to damage. Every compilation in the other tests shows that
/// the verifiers accept what is sound.
class Verifier : public ::testing::Test {
 protected:
  static QuantizedGraph network() {
    testing::QuantizedGraphBuilder builder(1);
    const TensorId first = builder.conv(builder.input({8, {2, 4, 6}}), {.channels = 16});
    const TensorId pooled = builder.max_pool(first, {.kernel = {1, 1, 1}});
    builder.output(builder.conv(pooled, {.channels = 16, .residual = first}));
    return builder.graph();
  }

  /// What the first verifier to object says.
  std::string objection() const {
    try {
      verify(graph_);
      verify(schedule_, graph_, machine_);
      verify(program_, board_.engine);
    } catch (const std::logic_error& error) {
      return error.what();
    }
    return "";
  }

  template <class Part>
  void expect_caught(Part& part, const auto& damage, const std::string& words) {
    const Part sound = part;
    ASSERT_EQ(objection(), "");
    damage(part);
    EXPECT_NE(objection().find(words), std::string::npos) << words << ": " << objection();
    part = sound;
  }

  Board board_ = load_board("tests/support/tiny.toml");
  Machine machine_{board_.engine, sustained_bandwidth(board_)};
  EngineGraph graph_ = lower(network(), board_.engine);
  Schedule schedule_ = schedule(graph_, machine_);
  Program program_ = generate_program(graph_, schedule_, machine_);
};

TEST_F(Verifier, CatchesADamagedEngineGraph) {
  expect_caught(
      graph_.steps[0], [](Step& step) { step.inputs[0] = step.output; }, "before it is read");
  auto& conv = std::get<ArrayStep>(graph_.steps[0].work);
  expect_caught(conv, [](ArrayStep& step) { step.lists.pop_back(); }, "each plane has a list");
  expect_caught(conv.lists[0].slots[0][0], [](isa::Block& block) { block.tap[2] = 1; }, "kernel");
  Piece& pool = std::get<VectorStep>(graph_.steps[1].work).pieces[0];
  expect_caught(pool, [](Piece& piece) { --piece.target[2].count; }, "step 1 breaks");
  expect_caught(pool, [](Piece& piece) { ++piece.sources[0].walks[3].start; }, "reads inside");
}

TEST_F(Verifier, CatchesADamagedSchedule) {
  expect_caught(schedule_, [](Schedule& plan) { plan.stages.pop_back(); }, "each step has a stage");
  expect_caught(
      schedule_.stages[0], [](ScheduledStage& stage) { stage.last_step = 1; }, "feeds only");
  const Span home = schedule_.resident_at[graph_.steps[0].output];
  ASSERT_GT(home.size(), 0);
  expect_caught(
      schedule_.stages[0].space, [&](Span& space) { space.begin = home.end - 1; }, "apart");
}

TEST_F(Verifier, CatchesADamagedProgram) {
  expect_caught(
      program_.region_bytes[isa::kOutputRegion], [](int64_t& bytes) { bytes /= 2; },
      "stays in its region");
  const int64_t first_load = program_.segments[0].streams[isa::kLoadQueue].offset;
  const auto wait_for_own_result = [&](std::vector<uint8_t>& constants) {
    isa::Instruction load = isa::decode(std::span(constants).subspan(first_load)).value();
    load.wait[isa::kConvQueue] = 1;
    std::ranges::copy(isa::encode(load), constants.begin() + first_load);
  };
  expect_caught(program_.constants, wait_for_own_result, "every wait comes to an end");
}

}  // namespace
}  // namespace voxsmith::compiler
