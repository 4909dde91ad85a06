#include <gtest/gtest.h>

#include <cmath>

#include "ir/cpu/float_executor.hpp"
#include "optimize/prune/blocks.hpp"
#include "optimize/prune/narrowing.hpp"
#include "optimize/prune/unread_channels.hpp"
#include "optimize/prune/widths.hpp"
#include "support/float_graph_builder.hpp"

namespace voxsmith::pruning {
namespace {

using testing::FloatGraphBuilder;

/// Each step passes channels on in another way.
Graph random_graph(uint64_t seed) {
  FloatGraphBuilder builder(seed);
  testing::Dice& dice = builder.dice;
  TensorId tensor = builder.conv(builder.input({3, {1, 3, 4}}), 32);
  for (int step = 0; step < 5; ++step) {
    const int64_t channels = builder.shape(tensor).channels;
    const auto norm = [&](int64_t groups) {
      return Normalize{groups, 1e-3F, builder.numbers(channels, 1, 2),
                       builder.numbers(channels, -1, 1)};
    };
    switch (dice.between(0, 7)) {
      case 0:
        tensor = builder.add(Add{}, {tensor, builder.conv(builder.conv(tensor, 19), channels)});
        break;
      case 1:
        tensor = builder.concat(
            tensor, dice.chance(0.3) ? tensor : builder.conv(tensor, 4 * dice.between(4, 6)));
        break;
      case 2:
        tensor = builder.conv(builder.affine(tensor), channels, FloatGraphBuilder::same(channels));
        break;
      case 3:
        tensor = builder.add(norm(channels / (dice.chance(0.5) ? 1 : 4)), {tensor});
        break;
      case 4:
        tensor =
            builder.add(Multiply{}, {tensor, builder.conv(builder.mean(tensor), channels, {})});
        break;
      case 5:
        tensor = builder.add(Multiply{}, {tensor, builder.conv(builder.conv(tensor, 16), 1)});
        break;
      case 6:
        tensor = builder.conv(tensor, 24, FloatGraphBuilder::same(dice.between(1, 2)));
        break;
      default:
        tensor = builder.add(Leaky{builder.numbers(channels, 0, 1)}, {tensor});
    }
  }
  builder.output(builder.conv(tensor, 3));
  return builder.graph;
}

/// Whole steps of each family, from anywhere in it.
KeptChannels random_channels(const ChannelMap& map, uint64_t seed) {
  testing::Dice dice(seed);
  KeptChannels kept = map.all_channels();
  for (size_t index = 0; index < kept.size(); ++index) {
    const ChannelFamily& family = map.families[index];
    if (family.fixed || family.channels <= family.step()) {
      continue;
    }
    const int64_t count = family.step() * dice.between(1, (family.channels - 1) / family.step());
    while (std::ssize(kept[index]) > count) {
      const auto first =
          kept[index].begin() +
          family.granule * dice.between(0, std::ssize(kept[index]) / family.granule - 1);
      kept[index].erase(first, first + family.granule);
    }
  }
  return kept;
}

void expect_same_outputs(const Graph& first, const Graph& second) {
  verify(first);
  verify(second);
  const Sample sample = testing::RandomSamples(first, {.count = 1}).at(0);
  const std::vector<float> expected = run_float(first, sample.inputs)[0].values;
  const std::vector<float> actual = run_float(second, sample.inputs)[0].values;
  for (size_t index = 0; index < expected.size(); ++index) {
    ASSERT_NEAR(actual.at(index), expected[index], 1e-3 * (1 + std::abs(expected[index])));
  }
}

TEST(Channels, ANarrowModelIsFoundAgainInItsWideShapes) {
  int64_t narrowed_graphs = 0;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    const Graph dense = random_graph(seed);
    const ChannelMap map(dense);
    const KeptChannels kept = random_channels(map, seed);
    const Graph narrowed = narrow(dense, map.by_tensor(kept));
    const Graph scattered = widen(narrowed, dense, map.by_tensor(kept));
    const Graph reordered = narrow(scattered, map.by_tensor(map.with_the_rest(kept)));
    narrowed_graphs += narrowed.tensors != dense.tensors ? 1 : 0;
    for (const Graph& wide : {scattered, reordered}) {
      EXPECT_EQ(wide.tensors, dense.tensors);
      expect_same_outputs(narrowed, wide);
      const Graph found = drop_unread_channels(wide);
      EXPECT_EQ(found.tensors, narrowed.tensors);
      expect_same_outputs(narrowed, found);
      EXPECT_EQ(kept_weights(gather_dead_channels(wide)), kept_weights(narrowed));
    }
    EXPECT_EQ(drop_unread_channels(dense).tensors, dense.tensors);
  }
  EXPECT_GT(narrowed_graphs, 80);
}

TEST(Channels, AFewDeadOnesStayWhereBlocksWerePrunedAroundThem) {
  FloatGraphBuilder builder;
  builder.output(builder.conv(builder.conv(builder.input({8, {1, 3, 3}}), 16), 8));
  const ChannelMap map(builder.graph);
  KeptChannels kept = map.all_channels();
  std::erase_if(kept[map.parts[1][0]], [](int64_t channel) { return channel % 3 == 0; });
  const ChannelSelection selection = map.by_tensor(kept);
  const Graph holed = widen(narrow(builder.graph, selection), builder.graph, selection);
  EXPECT_EQ(std::get<Conv>(gather_dead_channels(holed).nodes[0].op).weights,
            std::get<Conv>(holed.nodes[0].op).weights);
}

/// The first layer's time can only fall with its outputs, and the second's with its blocks too.
TEST(Widths, ChannelsGoOnlyWhenBlocksCostMoreOrCannotSaveTheTime) {
  FloatGraphBuilder builder;
  builder.output(builder.conv(builder.conv(builder.input({1, {1, 3, 3}}), 16), 8));
  const ChannelMap map(builder.graph);
  Ladder blocks;
  for (int64_t kept = 10; kept > 0; --kept) {
    blocks.push_back(
        {0.001 * (10 - kept) * (10 - kept), 100 * kept, kept, 10.0 * kept, 10.0 * kept});
  }
  const auto channels_within = [&](double cycles, double loss_of_half) {
    const WidthAllocator allocator(map, {{{1, 0}}, {{16, 0}, {8, loss_of_half}}, {{8, 0}}},
                                   {{{{0, 144, 1, 100, 100}}, 0, 1}, {blocks, 1, 2}}, {}, 0);
    const WidthPlan plan = allocator.within(cycles);
    EXPECT_LE(plan.cycles, cycles);
    return allocator.channels(plan.widths, 1);
  };
  EXPECT_EQ(channels_within(150, 1), 16);
  EXPECT_EQ(channels_within(150, 0.01), 8);
  EXPECT_EQ(channels_within(100, 1), 8);
}

/// Each further block that it loses costs more.
WideLayer random_layer(testing::Dice& dice, TensorId input) {
  constexpr int64_t kLevels = 64;
  const int64_t scale = dice.between(1, 20);
  const double most_loss = 0.1 * dice.between(1, 10);
  const double cycles = dice.between(1, 20);
  Ladder ladder;
  for (int64_t kept = kLevels; kept > 0; --kept) {
    const double loss = most_loss * std::pow(1 - 1.0 * kept / kLevels, 3);
    ladder.push_back({loss, 100 * scale * kept, kept, cycles * kept, cycles * kept});
  }
  return {ladder, input, input + 1};
}

TEST(Widths, TheLeastLossAtASizeIsNearThatOfAnExhaustiveSearch) {
  constexpr int64_t kWide = 48;
  FloatGraphBuilder builder;
  const TensorId first = builder.conv(builder.input({8, {1, 3, 3}}), kWide);
  builder.output(builder.conv(builder.conv(first, kWide), 8));
  const ChannelMap map(builder.graph);
  for (uint64_t seed = 0; seed < 10; ++seed) {
    testing::Dice dice(seed);
    const std::vector layers{random_layer(dice, 0), random_layer(dice, 1), random_layer(dice, 2)};
    std::array<std::vector<Width>, 2> widths;
    for (std::vector<Width>& family : widths) {
      const double most_loss = 0.1 * dice.between(1, 10);
      for (int64_t kept = kWide; kept > 0; kept -= 8) {
        family.push_back({kept, most_loss * std::pow(1 - 1.0 * kept / kWide, 3)});
      }
    }
    int64_t size = 0;
    for (const WideLayer& layer : layers) {
      size += layer.ladder[0].weights / 5;
    }
    const auto least_loss = [&](const std::vector<Width>& one, const std::vector<Width>& other) {
      const WidthAllocator allocator(map, {{{8, 0}}, one, other, {{8, 0}}}, layers, {}, 0);
      return allocator.frontier(size)[0].total.loss;
    };
    double best = INFINITY;
    for (const Width& one : widths[0]) {
      for (const Width& other : widths[1]) {
        best = std::min(best, least_loss({one}, {other}));
      }
    }
    EXPECT_LE(least_loss(widths[0], widths[1]), 1.1 * best) << "seed " << seed;
  }
}

}  // namespace
}  // namespace voxsmith::pruning
