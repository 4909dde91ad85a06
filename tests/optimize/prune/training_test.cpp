#include <gtest/gtest.h>
#include <unistd.h>

#include <cmath>

#include "base/error.hpp"
#include "ir/cpu/float_executor.hpp"
#include "optimize/prune/checkpoint.hpp"
#include "optimize/prune/trainer.hpp"
#include "optimize/prune/unread_channels.hpp"
#include "support/float_graph_builder.hpp"

namespace voxsmith {
namespace {

using testing::FloatGraphBuilder;
using testing::RandomSamples;

double relative_error(const FloatMap& actual, const FloatMap& expected) {
  EXPECT_EQ(actual.values.size(), expected.values.size());
  double error = 0;
  double size = 1e-20;
  for (size_t index = 0; index < expected.values.size(); ++index) {
    error += std::pow(actual.values.at(index) - expected.values[index], 2);
    size += std::pow(expected.values[index], 2);
  }
  return std::sqrt(error / size);
}

/// On samples that no test trains on.
double error_against(const Graph& dense, const Graph& pruned) {
  double sum = 0;
  for (const Sample& sample : RandomSamples(dense, {.count = 32, .seed = 99}).samples) {
    sum += relative_error(run_float(pruned, sample.inputs)[0], run_float(dense, sample.inputs)[0]);
  }
  return sum / 32;
}

Window random_window(testing::Dice& dice) {
  Window window;
  for (int axis = 0; axis < 3; ++axis) {
    window.kernel[axis] = dice.between(1, 3);
    window.stride[axis] = dice.between(1, 2);
    window.dilation[axis] = dice.chance(0.2) ? 2 : 1;
    window.pad_begin[axis] = dice.between(0, window.kernel[axis] - 1);
    window.pad_end[axis] = dice.between(0, window.kernel[axis] - 1);
  }
  return window;
}

TEST(Torch, RunsEveryOperatorLikeTheFloatExecutor) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    FloatGraphBuilder builder(seed);
    const Shape shape{6, {5, 6, 7}};
    const TensorId input = builder.input(shape);
    const Window window = random_window(builder.dice);
    const Shape pooled{6, output_extent(ConvGeometry{window}, shape.extent)};
    const int64_t groups = builder.dice.between(1, 3);
    const TensorId other = builder.affine(input);
    builder.conv(input, 12, {window, groups});
    builder.conv(input, 12, {window, groups, true});
    builder.conv(input, 5, {{.kernel = shape.extent}});
    builder.add(MaxPool{window}, {input}, pooled);
    builder.add(AveragePool{window, seed % 2 == 0}, {input}, pooled);
    builder.add(Clip{}, {input});
    builder.add(Clip{-0.5, 0.25}, {input});
    builder.add(Leaky{builder.numbers(6, -1, 2)}, {input});
    builder.add(Curve{static_cast<Curve::Kind>(seed % 7), 0.7F, 0.4F}, {other});
    builder.add(Add{}, {input, other});
    builder.add(Multiply{}, {input, builder.mean(other)});
    builder.add(Pad{{1, -1, 0}, {0, 2, -2}, 3}, {input}, {6, {6, 7, 5}});
    builder.concat(input, other);
    builder.add(Resample{1, {{5, 0}, {0, 0.25F}, {3, 0.5F}}}, {input}, {6, {5, 3, 7}});
    builder.add(Normalize{groups, 1e-3F, builder.numbers(6, 1, 2), builder.numbers(6, 0, 1)},
                {other});
    builder.add(Normalize{6, 1e-3F, builder.numbers(6, 1, 2), builder.numbers(6, 0, 1)}, {other});
    builder.add(Leaky{std::vector(6, 0.1F)}, {input});
    builder.conv(input, 5, {});
    builder.add(Softmax{}, {other});
    for (const Node& node : builder.graph.nodes) {
      builder.output(node.output);
    }
    const Sample sample = RandomSamples(builder.graph, {.count = 1, .seed = seed}).at(0);
    const std::vector<FloatMap> expected = run_float(builder.graph, sample.inputs);
    const std::vector<FloatMap> actual = pruning::torch_module().run(builder.graph, sample.inputs);
    for (size_t node = 0; node < expected.size(); ++node) {
      EXPECT_LT(relative_error(actual[node], expected[node]), 1e-5) << seed << " " << node;
    }
  }
}

Graph classifier() {
  FloatGraphBuilder builder;
  TensorId tensor = builder.input({1, {1, 4, 4}});
  for (const int64_t channels : {16, 24, 16}) {
    tensor = builder.add(Clip{}, {builder.conv(tensor, channels, FloatGraphBuilder::same(1), 1.5)});
  }
  builder.output(builder.conv(tensor, 5, {{.kernel = {1, 4, 4}}}));
  return builder.graph;
}

/// With a skip connection, a grouped layer, a norm and a final Softmax.
Graph segmenter() {
  FloatGraphBuilder builder;
  const Window halving{.kernel = {1, 2, 2}, .stride = {1, 2, 2}};
  const TensorId skip = builder.add(Clip{}, {builder.conv(builder.input({1, {1, 4, 6}}), 16)});
  TensorId tensor = builder.conv(builder.conv(skip, 32, {halving}), 32, FloatGraphBuilder::same(2));
  tensor = builder.add(Normalize{2, 1e-5F, builder.numbers(32, 1, 2), builder.numbers(32, 0, 1)},
                       {tensor});
  tensor = builder.conv(builder.add(Clip{}, {tensor}), 16, {halving, 1, true});
  builder.output(builder.add(Softmax{}, {builder.conv(builder.concat(skip, tensor), 3)}));
  return builder.graph;
}

PruneData data_for(const Graph& graph) {
  return {std::make_shared<RandomSamples>(graph, RandomSamples::Options{.count = 256})};
}

PruneResult prune_on(const PruneData& data, const Graph& dense, const PruneRequest& request) {
  const Board board = load_board("pynq-z2");
  return prune(dense, data, request, plan_pruning(dense, board, data, request));
}

PruneResult prune_with_data(const Graph& dense, const PruneRequest& request) {
  return prune_on(data_for(dense), dense, request);
}

TEST(Training, EachStepOfRecoveryLowersTheError) {
  for (const Graph& dense : {classifier(), segmenter()}) {
    const PruneRequest request{TargetRatio{3}, 0};
    const Graph masked = prune_on({}, dense, request).graph;
    const double refitted = error_against(dense, prune_with_data(dense, request).graph);
    EXPECT_LT(refitted, 0.8 * error_against(dense, masked));
    for (const PruneMethod method : {PruneMethod::kGradual, PruneMethod::kAdmm}) {
      const PruneResult result =
          prune_with_data(dense, {.target = TargetRatio{3}, .epochs = 15, .method = method});
      EXPECT_LT(error_against(dense, result.graph), 0.95 * refitted);
      EXPECT_LE(3 * kept_weights(result.graph), result.plan.weights);
    }
  }
}

/// The second layer takes most of the time, and the third has most of the weights.
TEST(Training, ARatioIsNoSlowerForHavingMeasuredTheLoss) {
  FloatGraphBuilder builder;
  TensorId tensor = builder.add(Clip{}, {builder.conv(builder.input({3, {1, 16, 16}}), 32)});
  tensor = builder.add(Clip{}, {builder.conv(tensor, 32)});
  tensor = builder.add(Clip{}, {builder.conv(builder.mean(tensor), 1024, {})});
  builder.output(builder.conv(builder.add(Clip{}, {builder.conv(tensor, 128, {})}), 10, {}));
  const Graph& dense = builder.graph;
  const Board board = load_board("pynq-z2");
  for (const double ratio : {3.0, 4.5}) {
    const PruneRequest request{TargetRatio{ratio}, 0};
    EXPECT_LE(plan_pruning(dense, board, data_for(dense), request).pruned_cycles,
              1.05 * plan_pruning(dense, board, {}, request).pruned_cycles);
  }
}

/// Of the first layer's 24 outputs, a third are constant and a third repeat the others.
Graph redundant_stem() {
  FloatGraphBuilder builder;
  const TensorId stem = builder.conv(builder.input({1, {1, 12, 12}}), 24);
  Conv& conv = builder.last_conv();
  for (int64_t channel = 0; channel < 24; channel += 3) {
    const auto row = conv.weights.begin() + 9 * channel;
    std::copy_n(row, 9, row + 9);
    conv.bias[channel + 1] = conv.bias[channel];
    std::fill_n(row + 18, 9, 0);
    conv.bias[channel + 2] = 0.5;
  }
  const TensorId skip = builder.add(Clip{}, {stem});
  const TensorId inner = builder.add(Clip{}, {builder.conv(skip, 8, {})});
  builder.output(builder.conv(builder.concat(skip, inner), 3, {}));
  return builder.graph;
}

TEST(Training, ConstantAndRepeatedChannelsAreFoldedIntoTheirReaders) {
  const Graph dense = redundant_stem();
  const Plan whole = plan_pruning(dense, load_board("pynq-z2"), {}, {TargetRatio{1}});
  const TargetLatency target{0.7 * whole.dense_cycles / 1e5};
  EXPECT_THROW(prune_on({}, dense, {target, 0}), CheckFailure);

  const PruneResult result = prune_with_data(dense, {target, 0});
  EXPECT_EQ(result.plan.layers[0].kept_outputs, 8);
  EXPECT_EQ(result.graph.tensors, dense.tensors);
  EXPECT_EQ(drop_unread_channels(result.graph).tensors[dense.nodes[0].output].channels, 8);
  EXPECT_LE(result.plan.pruned_cycles, 0.7 * whole.dense_cycles);
  EXPECT_LT(error_against(dense, result.graph), 0.05);
}

TEST(Training, BlocksThatWereZeroStayZero) {
  const Graph once = prune_on({}, classifier(), {TargetRatio{1.5}, 0}).graph;
  const Graph twice = prune_with_data(once, {TargetRatio{4}, 1}).graph;
  for (const int node : conv_nodes(once)) {
    const WeightCounts before = count_weights(once, once.nodes[node]);
    EXPECT_LE(count_weights(twice, twice.nodes[node]).kept_weights, before.kept_weights);
  }
}

std::vector<float> all_weights(const Graph& graph) {
  std::vector<float> weights;
  for (const int index : conv_nodes(graph)) {
    const Conv& conv = std::get<Conv>(graph.nodes[index].op);
    weights.insert(weights.end(), conv.weights.begin(), conv.weights.end());
  }
  return weights;
}

Path checkpoint_path() {
  return Path(::testing::TempDir()) / ("voxsmith-checkpoint-" + std::to_string(getpid()));
}

struct Interrupt {};

PruneRequest interrupted_at(int64_t last_step, PruneRequest request) {
  request.progress = [=](std::string_view activity, int64_t step, int64_t) {
    if (activity == "Fine-tuning" && step == last_step) {
      throw Interrupt{};
    }
  };
  return request;
}

TEST(Training, ResumesToTheSameModel) {
  const Graph dense = segmenter();
  for (const PruneMethod method : {PruneMethod::kGradual, PruneMethod::kAdmm}) {
    const PruneRequest request{.target = TargetRatio{3},
                               .epochs = 3,
                               .method = method,
                               .checkpoints = {checkpoint_path(), 1}};
    PruneRequest interrupted = interrupted_at(11, request);
    const PruneResult whole = prune_with_data(dense, request);
    request.checkpoints.remove();
    EXPECT_THROW(prune_with_data(dense, interrupted), Interrupt);
    const PruneResult resumed = prune_with_data(dense, request);
    EXPECT_EQ(resumed.resumed_steps, 10);
    EXPECT_EQ(all_weights(resumed.graph), all_weights(whole.graph));

    PruneRequest other_plan = request;
    other_plan.target = TargetRatio{2};
    EXPECT_EQ(prune_with_data(dense, other_plan).resumed_steps, 0);
    request.checkpoints.remove();
    EXPECT_FALSE(std::filesystem::exists(request.checkpoints.path));
  }
}

TEST(Training, ALargeSetTrainsLonger) {
  FloatGraphBuilder builder;
  const TensorId hidden = builder.conv(builder.input({32, {1, 1, 1}}), 32, {});
  builder.output(builder.conv(builder.add(Clip{}, {hidden}), 8, {}));
  const Graph& dense = builder.graph;
  const PruneData data{
      std::make_shared<RandomSamples>(dense, RandomSamples::Options{.count = 24'000})};
  const PruneRequest usual{.target = TargetRatio{2}};
  EXPECT_EQ(plan_pruning(dense, load_board("pynq-z2"), data, usual).epochs, 3);
}

TEST(Checkpoint, OpensVersionOne) {
  const auto checkpoint = pruning::CheckpointFiles{"tests/optimize/prune/checkpoint_v1", 7}.load();
  EXPECT_EQ(checkpoint.value_or(pruning::Checkpoint{}).steps_done, 3);
  EXPECT_EQ(checkpoint.value_or(pruning::Checkpoint{}).values, (std::vector<float>{1, 2}));
}

TEST(Checkpoint, OfAnotherJobIsLeftAlone) {
  const pruning::CheckpointFiles first{checkpoint_path(), 1};
  const pruning::CheckpointFiles second{checkpoint_path(), 2};
  first.save({3, {1}});
  EXPECT_FALSE(second.load());
  second.save({4, {2}});
  second.of_candidate(1).save({5, {2}});
  EXPECT_EQ(second.load().value().steps_done, 4);
  EXPECT_EQ(first.of_other_jobs().size(), 2);
  second.remove();
  EXPECT_TRUE(first.of_other_jobs().empty());
  EXPECT_EQ(first.load().value().steps_done, 3);
  first.remove();
}

TEST(Checkpoint, IsIgnoredWhenDamaged) {
  const Path path = checkpoint_path();
  const pruning::CheckpointFiles files{path, 7};
  files.save({3, {1, 2}});
  EXPECT_EQ(files.load().value().values, (std::vector<float>{1, 2}));
  const std::string bytes = read_file(path, 1000);
  for (size_t index = 0; index < bytes.size(); ++index) {
    std::string damaged = bytes;
    damaged[index] ^= 1;
    write_file(path, damaged);
    EXPECT_FALSE(files.load());
  }
  write_file(path, bytes.substr(1));
  EXPECT_FALSE(files.load());
  std::filesystem::remove(path);
}

TEST(Search, AllowsMoreSpeedForMoreLoss) {
  const PruneResult strict = prune_with_data(classifier(), {TargetDrop{3}, 0});
  const PruneResult loose = prune_with_data(classifier(), {TargetDrop{100}, 0});
  EXPECT_EQ(strict.quality->metric, "agreement");
  EXPECT_GE(strict.quality->score, 97);
  EXPECT_LT(loose.plan.pruned_cycles, strict.plan.pruned_cycles);
}

TEST(Search, TrainsLittleMoreThanOneRun) {
  int64_t steps = 0;
  PruneRequest request{.target = TargetDrop{30}, .epochs = 4};
  request.progress = [&](std::string_view activity, int64_t, int64_t) {
    steps += activity == "Fine-tuning" ? 1 : 0;
  };
  EXPECT_LE(prune_with_data(classifier(), request).quality->drop(), 30);
  const int64_t one_run = 4 * 256 * 85 / 100 / 16;
  EXPECT_GT(steps, one_run);
  EXPECT_LT(steps, 1.5 * one_run);
}

TEST(Search, JudgesTheModelAsDeployed) {
  const Graph dense = classifier();
  PruneRequest request{TargetDrop{60}, 0};
  ASSERT_LT(kept_weights(prune_with_data(dense, request).graph), kept_weights(dense));
  request.deploy = [](const Graph&) {
    return Deployed{[](const Sample&) { return std::vector<int32_t>{-1}; }};
  };
  const PruneResult result = prune_with_data(dense, request);
  EXPECT_EQ(result.quality->int8_score, 0);
  EXPECT_EQ(kept_weights(result.graph), kept_weights(dense));
}

TEST(Search, SweepsFromDenseToSparse) {
  const Graph dense = segmenter();
  const std::vector<SweepPoint> points =
      sweep_pruning(dense, load_board("pynq-z2"), data_for(dense), {.epochs = 0}, {2, 6, 1e6});
  ASSERT_EQ(points.size(), 3);
  EXPECT_EQ(points[0].quality.metric, "dice");
  EXPECT_EQ(points[0].quality.score, 100);
  EXPECT_GE(points[2].ratio, 6);
  EXPECT_LT(points[2].cycles, points[0].cycles);
  EXPECT_GT(points[2].quality.divergence, points[1].quality.divergence);
}

}  // namespace
}  // namespace voxsmith
