#include <gtest/gtest.h>

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "ir/cpu/float_executor.hpp"
#include "optimize/prune/allocation.hpp"
#include "optimize/prune/blocks.hpp"
#include "optimize/prune/pruner.hpp"
#include "optimize/prune/unread_channels.hpp"
#include "support/float_graph_builder.hpp"

namespace voxsmith {
namespace {

using testing::FloatGraphBuilder;

/// A costly layer with few weights, and then a cheap one with many.
Graph costly_then_heavy() {
  FloatGraphBuilder builder;
  TensorId tensor = builder.conv(builder.input({3, {2, 16, 16}}), 32);
  tensor = builder.add(Clip{}, {builder.conv(builder.add(Clip{}, {tensor}), 64)});
  tensor =
      builder.add(MaxPool{{.kernel = {2, 8, 8}, .stride = {2, 8, 8}}}, {tensor}, {64, {1, 2, 2}});
  tensor = builder.add(Clip{}, {builder.conv(tensor, 256)});
  builder.output(builder.conv(builder.mean(tensor), 10, {}));
  return builder.graph;
}

PruneResult prune_without_data(const Graph& graph, const PruneRequest& request,
                               const Board& board = load_board("pynq-z2")) {
  return prune(graph, {}, request, plan_pruning(graph, board, {}, request));
}

std::map<std::string, BlockMask> block_masks(const Graph& graph) {
  std::map<std::string, BlockMask> masks;
  for (const int index : conv_nodes(graph)) {
    masks.emplace(graph.nodes[index].name, block_mask(graph, graph.nodes[index]));
  }
  return masks;
}

/// For each group, the kept blocks of even and of odd quads.
std::vector<std::array<int64_t, 2>> slot_counts(const BlockMask& mask) {
  std::vector<std::array<int64_t, 2>> counts(mask.grid.groups());
  for (int64_t block = 0; block < mask.grid.blocks(); ++block) {
    const int64_t row = block / mask.grid.taps;
    counts[row / mask.grid.quads()][row % mask.grid.quads() % 2] += mask.kept[block];
  }
  return counts;
}

TEST(Blocks, CountPartBlocksByTheWeightsTheyHold) {
  FloatGraphBuilder builder;
  builder.output(builder.conv(builder.input({6, {1, 4, 5}}), 11));
  std::vector<float>& weights = builder.last_conv().weights;
  std::ranges::fill(weights, 0);
  weights[(9 * 6 + 5) * 9 + 2] = 1;  // Outputs 8 to 10, inputs 4 and 5.
  weights[(7 * 6 + 3) * 9 + 8] = 1;  // A whole block.
  EXPECT_EQ(kept_weights(builder.graph), 3 * 2 + 32);
  EXPECT_EQ(count_weights(builder.graph).kept_macs, 38 * 20);
  std::vector<float> ones(weights.size(), 1);
  apply_mask(block_masks(builder.graph).at("n0"), ones);
  EXPECT_EQ(std::ranges::count(ones, 1), 38);
}

TEST(Blocks, OfADepthwiseLayerLieOnTheDiagonal) {
  FloatGraphBuilder builder;
  builder.output(builder.conv(builder.input({10, {1, 4, 5}}), 20, FloatGraphBuilder::same(10)));
  EXPECT_EQ(kept_weights(builder.graph), 20 * 9);
  EXPECT_EQ(std::ranges::count(block_masks(builder.graph).at("n0").kept, 1), 3 * 9);
}

TEST(Uniform, KeepsTheLargestBlocksOfInnerLayersInBalancedSlots) {
  const Graph dense = costly_then_heavy();
  const PruneRequest request{TargetRatio{4.5}, 0, Allocation::kUniform};
  const Graph pruned = prune_without_data(dense, request).graph;
  const std::vector<int> convs = conv_nodes(dense);
  for (const int index : convs) {
    const WeightCounts counts = count_weights(pruned, pruned.nodes[index]);
    const bool outer = index == convs.front() || index == convs.back();
    EXPECT_NEAR(counts.kept_weights, counts.weights / (outer ? 1 : 4.5), outer ? 0 : 32);
    if (outer) {
      continue;
    }
    const BlockMask mask = block_mask(pruned, pruned.nodes[index]);
    for (const auto& [even, odd] : slot_counts(mask)) {
      EXPECT_EQ(even, odd);
    }
    const auto energies = block_energies(mask.grid, std::get<Conv>(dense.nodes[index].op).weights);
    for (int64_t block = 1; block < mask.grid.blocks(); ++block) {
      if (block % mask.grid.taps != 0 && mask.kept[block] != mask.kept[block - 1]) {
        EXPECT_EQ(energies[block] > energies[block - 1], mask.kept[block] != 0);
      }
    }
  }
  EXPECT_NO_THROW(prune_without_data(dense, {TargetRatio{1e9}, 0, Allocation::kUniform}));
}

TEST(Allocation, IsNearTheOptimumOfAnExhaustiveSearch) {
  testing::Dice dice(1);
  double found = 0;
  double optimal = 0;
  for (int trial = 0; trial < 20; ++trial) {
    std::vector<pruning::Ladder> ladders(3);
    for (pruning::Ladder& ladder : ladders) {
      const double sensitivity = dice.real(0.1, 3);
      const int64_t weights = dice.between(10, 100);
      const double cycles = dice.real(10, 100);
      for (int64_t kept = 16; kept > 0; --kept) {
        ladder.push_back({sensitivity * (16 - kept) * (16 - kept), weights * kept, kept,
                          cycles * kept + 20 * kept, cycles * kept});
      }
    }
    const pruning::Level dense = pruning::total_of(ladders, {0, 0, 0});
    const pruning::Budget budget{dense.weights / 2, dense.streamed_cycles * dice.real(0.2, 0.6),
                                 dice.between(5, 30)};
    const auto fits = [&](const pruning::Level& total) {
      return total.weights <= budget.weights && budget.cycles_of(total) <= budget.cycles;
    };
    double best = dense.weights * 1e9;
    for (int code = 0; code < 16 * 16 * 16; ++code) {
      const auto total = pruning::total_of(ladders, {code % 16, code / 16 % 16, code / 256});
      best = fits(total) ? std::min(best, total.loss) : best;
    }
    const auto total = pruning::total_of(ladders, allocate(ladders, budget).value());
    EXPECT_TRUE(fits(total));
    found += total.loss;
    optimal += best;
  }
  EXPECT_LT(found, 1.05 * optimal);
}

TEST(Hardware, ReachesTheRatioAndCutsTheCostlyLayerToo) {
  const Graph dense = costly_then_heavy();
  for (const double ratio : {1.0, 1.3, 4.5, 20.0}) {
    const PruneResult result = prune_without_data(dense, {TargetRatio{ratio}});
    const Graph& graph = result.graph;
    const Plan& plan = result.plan;
    EXPECT_LE(kept_weights(graph), plan.kept_weights);
    EXPECT_LE(plan.kept_weights * ratio, plan.weights);
    EXPECT_GT(kept_weights(graph) * ratio, 0.9 * plan.weights);
    EXPECT_EQ(plan.layers[0].kept_weights, plan.layers[0].weights);
    EXPECT_EQ(plan.layers[1].pruned_cycles < plan.layers[1].dense_cycles, ratio > 1);
    for (const auto& [even, odd] : slot_counts(block_masks(graph).at(plan.layers[2].name))) {
      EXPECT_EQ(even, odd);
    }
  }
}

/// The heavy layer takes much of the time too, so the cheapest way to save time is to gut it.
TEST(Hardware, TakesNoMoreWeightsThanAskedForTheSakeOfTime) {
  FloatGraphBuilder builder;
  TensorId tensor = builder.conv(builder.input({3, {2, 8, 8}}), 16);
  tensor = builder.add(Clip{}, {builder.conv(builder.add(Clip{}, {tensor}), 16)});
  tensor =
      builder.add(MaxPool{{.kernel = {1, 2, 2}, .stride = {1, 2, 2}}}, {tensor}, {16, {2, 4, 4}});
  tensor = builder.add(Clip{}, {builder.conv(tensor, 64)});
  tensor =
      builder.add(MaxPool{{.kernel = {2, 2, 2}, .stride = {2, 2, 2}}}, {tensor}, {64, {1, 2, 2}});
  tensor = builder.add(Clip{}, {builder.conv(tensor, 128)});
  builder.output(builder.conv(builder.mean(tensor), 10, {}));
  for (const double ratio : {2.0, 4.5}) {
    const Plan plan = plan_pruning(builder.graph, load_board("pynq-z2"), {}, {TargetRatio{ratio}});
    EXPECT_GE(plan.weights, plan.kept_weights * ratio);
    EXPECT_LE(plan.weights, plan.kept_weights * ratio * 1.05);
  }
}

TEST(Hardware, LandsOnALatencyByTheCallersPrediction) {
  const Graph dense = costly_then_heavy();
  // Unlike the planner's own estimate in both scale and shape.
  const auto predict = [](const Graph& graph) {
    return 30'000 + count_weights(graph).kept_macs / 150.0;
  };
  for (const double share : {0.95, 0.7, 0.55}) {
    const double target = share * predict(dense);
    const PruneResult result = prune_without_data(
        dense, {.target = TargetLatency{target / 1e5}, .predict_cycles = predict});
    EXPECT_GE(predict(result.graph), 0.9 * target);
    EXPECT_LE(predict(result.graph), target);
    EXPECT_EQ(result.plan.pruned_cycles, predict(result.graph));
    for (const int32_t length : result.plan.layers[1].list_lengths) {
      EXPECT_GE(length, isa::kDrainCycles);
    }
  }
}

TEST(Hardware, RefusalsNameABestThatIsReachable) {
  const Graph dense = costly_then_heavy();
  const auto best_named = [&](const PruneTarget& target) {
    try {
      prune_without_data(dense, {target});
    } catch (const CheckFailure& failure) {
      const std::string message = failure.what();
      return std::stod(message.substr(message.find("best is ") + 8));
    }
    ADD_FAILURE() << "not refused";
    return 1.0;
  };
  EXPECT_NO_THROW(prune_without_data(dense, {TargetRatio{best_named(TargetRatio{1e4})}}));
  EXPECT_NO_THROW(prune_without_data(dense, {TargetLatency{best_named(TargetLatency{1e-4})}}));
  EXPECT_THROW(prune_without_data(dense, {TargetRatio{0.5}}), InputError);
  EXPECT_THROW(prune_without_data(dense, {TargetRatio{2}, 1}), InputError);
  EXPECT_THROW(prune_without_data(dense, {TargetDrop{1}}), InputError);
}

TEST(Hardware, PlansDependOnTheEngine) {
  const Graph dense = costly_then_heavy();
  const auto plan_for = [&](int64_t lanes, int64_t ring_entries) {
    Board board = load_board("pynq-z2");
    board.engine.lanes = lanes;
    board.engine.ring_entries = ring_entries;
    return plan_pruning(dense, board, {}, {TargetLatency{0.3}});
  };
  EXPECT_LT(plan_for(4, 512).kept_weights, plan_for(6, 512).kept_weights);
  EXPECT_FALSE(plan_for(6, 512).weights_on_chip);
  EXPECT_TRUE(plan_for(6, 4096).weights_on_chip);
  EXPECT_LT(plan_for(6, 512).kept_weights, plan_for(6, 4096).kept_weights);
}

/// Zeroes the weights of the last layer that read this group of eight channels.
void ignore_plane(FloatGraphBuilder& builder, int64_t plane) {
  BlockMask mask = block_mask(builder.graph, builder.graph.nodes.back());
  for (int64_t block = 0; block < mask.grid.blocks(); ++block) {
    mask.kept[block] = block / mask.grid.taps % mask.grid.quads() / 2 != plane;
  }
  apply_mask(mask, builder.last_conv().weights);
}

TEST(UnreadChannels, GoWithIdenticalOutputs) {
  FloatGraphBuilder builder;
  const TensorId input = builder.input({16, {2, 4, 5}});
  const TensorId first = builder.conv(input, 27);
  ignore_plane(builder, 0);
  const TensorId depthwise = builder.conv(builder.affine(first), 27, FloatGraphBuilder::same(27));
  const TensorId branch = builder.conv(depthwise, 27);
  ignore_plane(builder, 1);
  const TensorId sum =
      builder.add(Leaky{builder.numbers(27, 0, 1)}, {builder.add(Add{}, {first, branch})});
  const TensorId read_twice = builder.conv(sum, 16);
  ignore_plane(builder, 1);
  builder.output(builder.conv(read_twice, 9));
  ignore_plane(builder, 0);
  builder.output(builder.conv(read_twice, 9));

  const Graph smaller = drop_unread_channels(builder.graph);
  verify(smaller);
  EXPECT_EQ(smaller.tensors[input].channels, 16);
  EXPECT_EQ(smaller.tensors[first].channels, 19);
  EXPECT_EQ(smaller.tensors[sum].channels, 19);
  EXPECT_EQ(smaller.tensors[read_twice].channels, 16);
  const Sample sample = testing::RandomSamples(smaller, {}).at(0);
  EXPECT_EQ(run_float(smaller, sample.inputs), run_float(builder.graph, sample.inputs));
}

}  // namespace
}  // namespace voxsmith
