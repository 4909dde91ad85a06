// Channels and branches whose sizes lie far apart.
#include <gtest/gtest.h>

#include <map>

#include "measure.hpp"

namespace voxsmith {
namespace {

using testing::errors_on;
using testing::FloatGraphBuilder;
using testing::RandomSamples;

/// Builds random networks, and keeps track of roughly how large each channel is.
class ScaledNetwork {
 public:
  explicit ScaledNetwork(int seed) : b(seed) {
    const TensorId input = b.input({b.dice.between(2, 4), {4, 6, 7}});
    sizes_[input] = random_scales(b.shape(input).channels, true);
    TensorId x = branch(input);
    for (int64_t blocks = b.dice.between(1, 3); blocks > 0; --blocks) {
      x = block(x);
    }
    b.output(head(x));
  }

  RandomSamples samples(int64_t count, uint64_t seed) const {
    RandomSamples result(b.graph, {.count = count, .seed = seed});
    for (Sample& sample : result.samples) {
      FloatMap& map = sample.inputs[0];
      for (size_t index = 0; index < map.values.size(); ++index) {
        map.values[index] *= sizes_.at(0)[index / map.shape.positions()];
      }
    }
    return result;
  }

  FloatGraphBuilder b;

 private:
  using Sizes = std::vector<float>;
  static constexpr int64_t kChannels = 8;

  /// From 0.01 to 100.
  Sizes random_scales(int64_t channels, bool each) {
    Sizes scales = b.numbers(channels, -2, 2);
    const float shared = scales[0];
    for (float& scale : scales) {
      scale = std::pow(10.F, each ? scale : shared);
    }
    return scales;
  }

  TensorId sized(TensorId tensor, Sizes sizes) {
    sizes_[tensor] = std::move(sizes);
    return tensor;
  }

  TensorId scaled(TensorId x, const Sizes& scales) {
    Sizes sizes = sizes_[x];
    std::ranges::transform(sizes, scales, sizes.begin(), std::multiplies());
    return sized(b.add(Affine{scales, Sizes(scales.size())}, {x}), sizes);
  }

  /// Its outputs are of size 1. Mostly it makes up for its inputs' sizes, so that all of them
  /// count.
  TensorId mix(TensorId x, int64_t channels = kChannels) {
    const Sizes& sizes = sizes_[x];
    const bool makes_up = b.dice.chance(0.75);
    const TensorId result = b.conv(x, channels, FloatGraphBuilder::same(1), 1.5);
    std::vector<float>& weights = b.last_conv().weights;
    for (size_t index = 0; index < weights.size(); ++index) {
      weights[index] /= makes_up ? sizes[index / 9 % sizes.size()] : std::ranges::max(sizes);
    }
    return sized(result, Sizes(channels, 1));
  }

  TensorId branch(TensorId input) {
    const Sizes scales = random_scales(kChannels, b.dice.chance(0.5));
    const Sizes ones(kChannels, 1);
    TensorId x = mix(input);
    const auto apply = [&](const Operator& op) { return sized(b.add(op, {x}), sizes_[x]); };
    switch (b.dice.between(0, 6)) {
      case 0:
        return scaled(x, scales);
      case 1:
        return scaled(apply(b.dice.pick<Curve>({{Curve::kSigmoid}, {Curve::kTanh}})), scales);
      case 2:
        x = scaled(x, scales);
        return apply(Curve{Curve::kSwish});
      case 3:
        x = scaled(x, scales);
        x = sized(b.add(Normalize{kChannels, 1e-5F, ones, Sizes(kChannels, 0.1F)}, {x}), ones);
        return apply(Clip{});
      case 4:
        x = scaled(x, scales);
        return apply(Leaky{Sizes(kChannels, 0.1F)});
      default:
        x = scaled(x, scales);
        return apply(Clip{});
    }
  }

  TensorId sum(TensorId first, TensorId second) {
    Sizes sizes = sizes_[first];
    std::ranges::transform(sizes, sizes_[second], sizes.begin(), std::plus());
    return sized(b.add(Add{}, {first, second}), sizes);
  }

  TensorId joined(TensorId first, TensorId second) {
    Sizes sizes = sizes_[first];
    sizes.insert(sizes.end(), sizes_[second].begin(), sizes_[second].end());
    return sized(b.concat(first, second), sizes);
  }

  TensorId block(TensorId x) {
    const TensorId first = b.dice.chance(0.5) && sizes_[x].size() == kChannels ? x : branch(x);
    const TensorId second = branch(x);
    const Window pool{.kernel = {1, 2, 2}, .pad_end = {0, 1, 1}};
    switch (b.dice.between(0, 5)) {
      case 0:
        return sum(first, second);
      case 1:
        return joined(first, second);
      case 2:
        return sum(mix(sum(first, second)), mix(joined(first, second)));
      case 3:
        return joined(sum(first, second), joined(second, first));
      case 4: {
        const TensorId gate = b.add(Curve{}, {mix(first)});
        return sized(b.add(Multiply{}, {second, gate}), sizes_[second]);
      }
      default: {
        const TensorId both = joined(first, second);
        return sized(b.add(b.dice.pick<Operator>({MaxPool{pool}, AveragePool{pool}}), {both}),
                     sizes_[both]);
      }
    }
  }

  TensorId head(TensorId x) {
    const TensorId scores = scaled(mix(x, 3), random_scales(3, true));
    if (b.dice.chance(0.5)) {
      return scores;
    }
    const TensorId chances = sized(b.add(Curve{}, {mix(x, 2)}), {1, 1});
    return joined(scores, b.dice.chance(0.5) ? chances : scaled(chances, random_scales(2, true)));
  }

  std::map<TensorId, Sizes> sizes_;
};

TEST(FarApart, EveryOutputChannelOfRandomNetworksKeepsItsAnswer) {
  constexpr int kNetworks = 200;
  double total = 0;
  for (int seed = 0; seed < kNetworks; ++seed) {
    const ScaledNetwork network(seed);
    const Quantization quantization = quantize(network.b.graph, network.samples(16, 1));
    const double error =
        errors_on(network.b.graph, quantization.graph, network.samples(4, 2).samples).channel;
    EXPECT_LT(error, 0.1) << seed;
    total += error;
  }
  EXPECT_LT(total / kNetworks, 0.04);
}

/// On samples that calibration did not see.
double worst_channel_error(const Graph& graph, const Quantization& quantization) {
  return errors_on(graph, quantization.graph, RandomSamples(graph, {.seed = 1}).samples).channel;
}

TEST(FarApart, LayersAreAddedOnlyWhereAnswersWouldSuffer) {
  for (const bool counts : {false, true}) {
    FloatGraphBuilder b;
    const Affine uneven{{1, 1, 1, 0.002F}, {0, 0, 0, 0}};
    const TensorId x =
        b.add(Curve{Curve::kTanh}, {b.add(uneven, {b.conv(b.input({3, {3, 6, 7}}), 4)})});
    b.output(b.conv(x, 4, {}));
    for (int output = 0; counts && output < 4; ++output) {
      b.last_conv().weights[4 * output + 3] *= 500;
    }
    const Quantization quantization = quantize(b.graph, RandomSamples(b.graph, {}));
    EXPECT_EQ(quantization.added_layers > 0, counts);
    EXPECT_LT(worst_channel_error(b.graph, quantization), 0.04);
  }
}

TEST(FarApart, ASwishOfUnlikeChannelsTakesOnlyTwoMoreLayers) {
  const std::vector<float> sizes{30, 2, 0.1F, 0.005F};
  for (const Curve::Kind kind : {Curve::kSwish, Curve::kHardSwish}) {
    FloatGraphBuilder b;
    const TensorId x = b.add(Affine{sizes, {0, 0, 0, 0}}, {b.conv(b.input({3, {3, 6, 7}}), 4)});
    b.output(b.conv(b.add(Curve{kind}, {x}), 4, {}));
    std::vector<float>& weights = b.last_conv().weights;
    for (size_t index = 0; index < weights.size(); ++index) {
      weights[index] /= sizes[index % sizes.size()];
    }
    const Quantization quantization = quantize(b.graph, RandomSamples(b.graph, {}));
    EXPECT_EQ(quantization.added_layers, 2);
    EXPECT_LT(worst_channel_error(b.graph, quantization), 0.05);
  }
}

TEST(FarApart, AProductLeavesItsOneStepToTheSideThatHasOneAlready) {
  // The gate's channels lie further apart than the values', but its table has tied them.
  FloatGraphBuilder b;
  const TensorId input = b.input({3, {3, 6, 7}});
  const TensorId x = b.add(Affine{{1, 1, 0.02F, 1}, {0, 0, 0, 0}}, {b.conv(input, 4)});
  const TensorId shut = b.add(Affine{{1, 1, 1, 1}, {0, 0, 0, -8}}, {b.conv(input, 4)});
  b.output(b.conv(b.add(Multiply{}, {x, b.add(Curve{}, {shut})}), 4, {}));
  for (int output = 0; output < 4; ++output) {
    b.last_conv().weights[4 * output + 2] *= 50;
  }
  const Quantization quantization = quantize(b.graph, RandomSamples(b.graph, {}));
  EXPECT_EQ(quantization.added_layers, 0);
  EXPECT_LT(worst_channel_error(b.graph, quantization), 0.04);
}

TEST(FarApart, ChannelsBelowARelu6KeepTheirLevels) {
  FloatGraphBuilder b;
  const Affine uneven{{20, 0.02F, 1, 0.002F}, {0, 0, 0, 0}};
  b.output(b.add(Clip{0, 6}, {b.add(uneven, {b.conv(b.input({3, {3, 6, 7}}), 4)})}));
  const Quantization quantization = quantize(b.graph, RandomSamples(b.graph, {}));
  EXPECT_EQ(quantization.graph.nodes.size(), 1);
  EXPECT_LT(worst_channel_error(b.graph, quantization), 0.03);
}

}  // namespace
}  // namespace voxsmith
