#include "optimize/quantize/quantizer.hpp"

#include <gtest/gtest.h>

#include <set>

#include "base/error.hpp"
#include "ir/cpu/float_executor.hpp"
#include "ir/cpu/integer_executor.hpp"
#include "ir/integer/host_steps.hpp"
#include "ir/integer/serialization.hpp"
#include "measure.hpp"

namespace voxsmith {
namespace {

using testing::errors_on;
using testing::FloatGraphBuilder;
using testing::RandomSamples;

constexpr Shape kShape{5, {3, 6, 7}};

struct Outcome : Quantization {
  double error = 0;  ///< The worst output's relative L2 error, on samples not calibrated on.
};

Outcome measure(const Graph& graph, RandomSamples::Options options = {}) {
  verify(graph);
  Outcome outcome{quantize(graph, RandomSamples(graph, options))};
  options.seed += 1;
  options.count = 4;
  outcome.error = errors_on(graph, outcome.graph, RandomSamples(graph, options).samples).output;
  return outcome;
}

TensorId random_activation(FloatGraphBuilder& b, TensorId x) {
  switch (b.dice.between(0, 5)) {
    case 0:
      return b.add(Clip{}, {x});
    case 1:
      return b.add(b.dice.pick<Clip>({{0, 1.5}, {-0.7F, 1}, {0.1F, 3}, {-2, 0.2F}}), {x});
    case 2:
      return b.add(Leaky{b.numbers(b.shape(x).channels, -0.5, 1.5)}, {x});
    case 3:
      return b.add(Curve{static_cast<Curve::Kind>(b.dice.between(0, Curve::kGelu)), 0.5, 0.5}, {x});
    default:
      return b.affine(x);
  }
}

/// Any earlier tensor may be read again, so that every operator meets every other, shared or not.
TensorId random_step(FloatGraphBuilder& b, TensorId x) {
  Shape shape = b.shape(x);
  auto other = static_cast<TensorId>(b.dice.between(0, std::ssize(b.graph.tensors) - 1));
  other = b.shape(other).extent == shape.extent ? other : x;
  const auto matched = [&] {
    return b.shape(other) == shape ? other : b.conv(other, shape.channels);
  };
  const Window pool{.kernel = {1, 2, 3}, .pad_begin = {0, 1, 1}, .pad_end = {0, 0, 1}};
  switch (b.dice.between(0, 15)) {
    case 0:
    case 1:
      return b.conv(x, b.dice.between(3, 12));
    case 2:
      return b.conv(x, shape.channels, FloatGraphBuilder::same(shape.channels));
    case 3:
      return b.conv(x, 6, {{.kernel = {2, 1, 3}, .stride = {1, 1, 2}}, 1, true});
    case 4:
    case 5:
      return b.add(Add{}, {x, matched()});
    case 6:
      return b.concat(x, other);
    case 7:
      return b.dice.chance(0.5) ? b.add(MaxPool{pool}, {x})
                                : b.add(AveragePool{pool, b.dice.chance(0.5)}, {x});
    case 8:
      shape.extent[1] += 1;
      return b.add(Pad{{0, 1, -1}, {0, 0, 1}, b.dice.pick<float>({0, 1.5})}, {x}, shape);
    case 9:
      shape.extent[1] = 4;
      return b.add(Resample{1, {{0, 0}, {0, 0.25}, {1, 0.5}, {3, 0}}}, {x}, shape);
    case 10:
      return b.add(Normalize{b.dice.chance(0.5) ? 1 : shape.channels, 0.1F,
                             b.numbers(shape.channels, -1, 2), b.numbers(shape.channels, 0, 1)},
                   {x});
    case 11: {
      const TensorId gate = b.dice.pick<TensorId>({matched(), b.mean(x), b.conv(x, 1)});
      return b.add(b.dice.pick<Operator>({Multiply{}, Add{}}), {x, b.add(Curve{}, {gate})});
    }
    default:
      return random_activation(b, x);
  }
}

TEST(Quantizer, FollowsTheFloatGraphOnRandomGraphs) {
  constexpr int kGraphs = 250;
  double total = 0;
  for (int seed = 0; seed < kGraphs; ++seed) {
    FloatGraphBuilder b(seed);
    TensorId x = b.input(kShape);
    for (int step = 0; step < 7; ++step) {
      x = random_step(b, x);
    }
    b.output(x);
    if (b.dice.chance(0.3)) {
      b.output(static_cast<TensorId>(b.dice.between(0, x)));
    }
    const Outcome outcome = measure(b.graph, {.count = 8});
    EXPECT_LT(outcome.error, 0.1) << seed;
    total += outcome.error;
    std::set<std::string> names;
    for (const QuantizedNode& node : outcome.graph.nodes) {
      EXPECT_TRUE(names.insert(node.name).second) << seed;
    }
  }
  EXPECT_LT(total / kGraphs, 0.025);
}

TEST(Quantizer, FusesAResidualBlockIntoItsConvolutions) {
  FloatGraphBuilder b;
  const TensorId x = b.affine(b.input(kShape));
  const TensorId padded = b.add(Pad{{0, 1, 1}, {0, 1, 1}}, {x}, {5, {3, 8, 9}});
  const TensorId inner = b.add(Clip{}, {b.affine(b.conv(padded, 8, {{.kernel = {1, 3, 3}}}))});
  const TensorId outer = b.add(Clip{}, {b.affine(b.conv(inner, 5))});
  b.output(b.add(Softmax{}, {b.add(Clip{}, {b.add(Add{}, {x, outer})})}));

  const Outcome outcome = measure(b.graph);
  EXPECT_LT(outcome.error, 0.02);
  ASSERT_EQ(outcome.graph.nodes.size(), 2);
  EXPECT_EQ(outcome.graph.nodes[0].name, "n2");
  EXPECT_EQ(outcome.graph.nodes[1].name, "n5");
  EXPECT_EQ(outcome.graph.nodes[1].inputs.size(), 2);
  EXPECT_EQ(outcome.graph.tensors[outcome.graph.nodes[0].output].zero_point, -128);
  EXPECT_EQ(outcome.origins[outcome.graph.nodes[0].output]->tensor, inner);
  EXPECT_EQ(outcome.graph.outputs[0].softmax, "n10");
}

TEST(Quantizer, FusesNormsAndChainsOfCurves) {
  FloatGraphBuilder b;
  const Normalize norm{5, 1e-5F, b.numbers(5, 1, 2), b.numbers(5, 0, 1)};
  const TensorId x = b.add(Leaky{b.numbers(5, 0, 0.3)}, {b.affine(b.add(norm, {b.input(kShape)}))});
  b.output(b.add(Curve{Curve::kTanh}, {b.add(Clip{}, {b.add(Curve{Curve::kSwish}, {x})})}));
  const Outcome outcome = measure(b.graph);
  EXPECT_LT(outcome.error, 0.02);
  EXPECT_EQ(outcome.graph.nodes.size(), 2);
}

TEST(Quantizer, KeepsWholeNumberInputsExact) {
  for (const auto& [least, most] : {std::pair(0, 1), {0, 255}, {0, 200}, {-1, 5}, {-128, 127}}) {
    FloatGraphBuilder b;
    b.output(b.conv(b.add(MaxPool{}, {b.input(kShape)}), 4));
    const RandomSamples samples(b.graph, {.least = 1.0 * least, .most = 1.0 * most, .whole = true});
    const QuantizedGraph graph = quantize(b.graph, samples).graph;
    const FloatMap exact = samples.at(0).inputs[0];
    const std::vector<int8_t> levels = quantize_input(graph, 0, exact).values;
    for (size_t index = 0; index < exact.values.size(); ++index) {
      const float restored = (levels[index] - graph.inputs[0].offset[0]) / graph.inputs[0].gain[0];
      ASSERT_NEAR(restored, exact.values[index], 1e-4) << least << " to " << most;
    }
    EXPECT_EQ(graph.inputs[0].seen_min, least);
    EXPECT_EQ(graph.inputs[0].seen_max, most);
  }
}

TEST(Quantizer, KeepsZerosAndTheConstantOfAnEmptyFilter) {
  FloatGraphBuilder b;
  b.output(b.conv(b.input(kShape), 4));
  Conv& conv = b.last_conv();
  constexpr int kFilter = 45;
  for (int index = 0; index < kFilter; ++index) {
    conv.weights[index] = 0;
    conv.weights[kFilter + index] *= 1e-20F;
    conv.weights[2 * kFilter + index] *= static_cast<float>(index % 2);
  }
  conv.bias = {40, -25, 0, 0};
  const Outcome outcome = measure(b.graph);
  const auto& weights = std::get<QuantizedConv>(outcome.graph.nodes[0].op).weights;
  for (size_t index = 0; index < weights.size(); ++index) {
    EXPECT_TRUE(conv.weights[index] != 0 || weights[index] == 0);
  }
  const FloatMap result = dequantize_output(
      outcome.graph, 0,
      IntegerExecutor(outcome.graph).run(testing::random_inputs(outcome.graph, 0))[0]);
  for (int64_t index = 0; index < 2 * kShape.positions(); ++index) {
    ASSERT_NEAR(result.values[index], conv.bias[index / kShape.positions()],
                outcome.graph.tensors[1].scale * 0.51);
  }
}

/// The error that the first layer's integer weights alone make, on inputs that vary slowly.
double weight_error(const Graph& graph, bool compensate) {
  RandomSamples samples(graph, {});
  for (Sample& sample : samples.samples) {
    std::vector<float>& values = sample.inputs[0].values;
    const float level = values[0];
    for (float& value : values) {
      value = level + value / 20;
    }
  }
  const QuantizedGraph quantized =
      quantize(graph, samples, {.compensate_rounding = compensate}).graph;
  const auto& integers = std::get<QuantizedConv>(quantized.nodes[0].op);
  Conv lost = std::get<Conv>(graph.nodes[0].op);
  std::ranges::fill(lost.bias, 0);
  const size_t size = lost.weights.size() / lost.bias.size();
  for (size_t index = 0; index < lost.weights.size(); ++index) {
    EXPECT_TRUE(lost.weights[index] != 0 || integers.weights[index] == 0);
    const isa::ChannelScale& scale = integers.scales[index / size];
    const double step = std::ldexp(scale.multiplier, -isa::kBaseShift - scale.shift) *
                        quantized.outputs[0].gain.at(index / size) * quantized.tensors[1].scale *
                        quantized.inputs[0].gain[0];
    lost.weights[index] -= static_cast<float>(integers.weights[index] * step);
  }
  double energy = 0;
  for (const Sample& sample : samples.samples) {
    for (const float error :
         run_float_operator(lost, {sample.inputs.data()}, graph.tensors[1]).values) {
      energy += error * error;
    }
  }
  return std::sqrt(energy);
}

TEST(Quantizer, RoundsWeightsSoThatTheirErrorsCancel) {
  const Window window{.kernel = {2, 3, 3}};
  for (const ConvGeometry& geometry :
       {ConvGeometry{window}, {window, 2}, {window, 12}, {window, 1, true}}) {
    for (const bool pruned : {false, true}) {
      FloatGraphBuilder b;
      b.output(b.conv(b.input({12, {4, 8, 8}}), 12, geometry));
      std::vector<float>& weights = b.last_conv().weights;
      for (size_t index = 0; pruned && index < weights.size(); index += 3) {
        weights[index] = 0;
      }
      weights[1] = 0;
      EXPECT_LT(weight_error(b.graph, true), 0.75 * weight_error(b.graph, false))
          << geometry.groups << " " << geometry.transposed << " " << pruned;
    }
  }
}

TEST(Quantizer, SixteenSamplesSufficeToCancelADenseLayersErrors) {
  FloatGraphBuilder b;
  b.output(b.conv(b.input({64}), 32, {}));
  EXPECT_LT(weight_error(b.graph, true), 0.75 * weight_error(b.graph, false));
}

TEST(Quantizer, LeavesAQuietChannelMoreRoomWhereChannelsComeAndGo) {
  constexpr Shape kMap{8, {1, 16, 16}};
  FloatGraphBuilder b;
  b.output(b.conv(b.add(Clip{}, {b.conv(b.input(kMap), 8, {{.kernel = {1, 1, 2}}, 8})}), 2, {}));
  std::ranges::fill(b.last_conv().weights, 1);
  Conv& detector = std::get<Conv>(b.graph.nodes[0].op);
  std::ranges::fill(detector.weights, 1);
  std::ranges::fill(detector.bias, 0);
  const auto step_of_quiet_channel = [&](bool come_and_go) {
    RandomSamples samples(b.graph, {});
    for (int64_t turn = 0; turn < samples.size(); ++turn) {
      std::vector<float>& values = samples.samples[turn].inputs[0].values;
      for (int64_t index = 0; index < kMap.elements(); ++index) {
        const int64_t channel = index / kMap.positions();
        // Its input is as large as any, but seldom gets far past the Relu.
        const float limit = channel == 0 ? 0.05F : 1;
        const bool is_away = come_and_go && channel != turn % kMap.channels;
        values[index] = std::min(values[index], is_away ? 0 : limit);
      }
    }
    const std::vector<float> gains = quantize(b.graph, samples).origins.at(1).value().gain;
    return gains[0] / gains[1];
  };
  EXPECT_GT(step_of_quiet_channel(true), 2 * step_of_quiet_channel(false));
}

TEST(Quantizer, LeavesMoreRoomWhereTheSamplesDiffer) {
  FloatGraphBuilder b;
  b.output(b.conv(b.input(kShape), 4));
  std::ranges::fill(b.last_conv().bias, 0);
  RandomSamples samples(b.graph, {.count = 8});
  samples.samples.assign(8, samples.at(0));
  const float alike = quantize(b.graph, samples).graph.tensors[1].scale;
  for (size_t index = 1; index < 8; index += 2) {
    for (float& value : samples.samples[index].inputs[0].values) {
      value /= 2;
    }
  }
  EXPECT_GT(quantize(b.graph, samples).graph.tensors[1].scale, 1.5 * alike);
}

TEST(Quantizer, KeepsANarrowBranchForItsOtherReaders) {
  for (const bool concatenates : {false, true}) {
    for (const double gain : {1, 100}) {
      FloatGraphBuilder b;
      const TensorId x = b.input(kShape);
      const TensorId narrow = b.conv(x, 4);
      const TensorId wide = b.conv(x, 4, FloatGraphBuilder::same(1), gain);
      b.output(concatenates ? b.concat(narrow, wide) : b.add(Add{}, {narrow, wide}));
      // Its other reader must not pay for the shared scale.
      b.output(b.conv(narrow, 4));
      const Outcome outcome = measure(b.graph);
      EXPECT_LT(outcome.error, 0.025);
      EXPECT_TRUE(outcome.warnings.empty());
    }
  }
}

TEST(Quantizer, EqualizesChannelsThatALaterLayerScalesBack) {
  for (const int64_t groups : {1, 4}) {
    FloatGraphBuilder b;
    const std::vector<float> zeros(4);
    const TensorId uneven =
        b.add(Affine{{1, 0.04F, 0.1F, 0.03F}, zeros}, {b.conv(b.input(kShape), 4)});
    b.output(b.conv(b.add(Clip{}, {uneven}), 4, FloatGraphBuilder::same(groups)));
    std::vector<float>& weights = b.last_conv().weights;
    for (size_t index = 0; index < weights.size(); ++index) {
      weights[index] *= std::array{1.F, 25.F, 10.F, 33.F}[index / 9 % 4];
    }
    EXPECT_LT(measure(b.graph).error, 0.025);
  }
}

TEST(Quantizer, GivesEachClassAFinerGridThatStillReachesTheTopScore) {
  FloatGraphBuilder b;
  b.output(b.conv(b.input({64}), 3, {}));
  b.last_conv().bias = {10, 0, -60};
  const Outcome outcome = measure(b.graph, {.count = 64});
  EXPECT_LT(outcome.error, 0.004);
  const auto scores_at = [&](int8_t level) {
    return dequantize_output(outcome.graph, 0, {{3}, {level, level, level}}).values;
  };
  EXPECT_LT(scores_at(1)[0] - scores_at(0)[0], outcome.graph.tensors[1].scale / 3);
  EXPECT_GT(std::ranges::min(scores_at(127)), 11);
}

TEST(Quantizer, SpendsNoLevelsOnMeansThatANormRemoves) {
  for (const int64_t groups : {2, 4}) {
    FloatGraphBuilder b;
    const TensorId x = b.conv(b.input(kShape), 4);
    b.last_conv().bias = {15, 15.5, -20, -19.5};
    b.output(b.add(Normalize{groups, 1e-5F, {1, 1, 1, 1}, {0, 0, 0, 0}}, {x}));
    EXPECT_LT(measure(b.graph).error, 0.025);
  }
}

TEST(Quantizer, SplitsLargeMeans) {
  for (const Dims& extent : {Dims{20, 30, 31}, {3, 50, 50}, {1, 2, 4099}, {4096, 1, 1}}) {
    FloatGraphBuilder b;
    b.output(b.mean(b.affine(b.input({3, extent}))));
    EXPECT_LT(measure(b.graph, {.count = 4, .least = 0}).error, 0.015);
  }
}

TEST(Quantizer, GivesEachOutputATensorOfItsOwn) {
  FloatGraphBuilder b;
  const TensorId x = b.input(kShape);
  const TensorId logits = b.conv(x, 3);
  for (const TensorId tensor :
       {x, logits, logits, b.add(Softmax{}, {logits}), b.affine(b.input(kShape))}) {
    b.output(tensor);
  }
  EXPECT_LT(measure(b.graph).error, 0.02);
}

TEST(Quantizer, EncodesRangesThatBarelyReachAboveZero) {
  FloatGraphBuilder b;
  b.output(b.conv(b.input(kShape), 4));
  for (int top = 1; top <= 30; ++top) {
    EXPECT_LT(measure(b.graph, {.least = -1, .most = top * 0.001}).error, 0.03) << top;
  }
}

TEST(Quantizer, CopesWithValuesOfAnySize) {
  for (const double gain : {1e-12, 1e-4, 1e4, 1e12}) {
    FloatGraphBuilder b;
    const TensorId x =
        b.add(Clip{}, {b.conv(b.input(kShape), 8, FloatGraphBuilder::same(1), gain)});
    b.output(b.conv(x, 4, FloatGraphBuilder::same(1), 1 / gain));
    b.last_conv().bias.assign(4, 0);
    EXPECT_LT(measure(b.graph).error, 0.025) << gain;
  }
}

TEST(Quantizer, CoarsensAnOutputThatIsFinerThanTheRequantiserAllows) {
  FloatGraphBuilder b;
  const TensorId x = b.input(kShape);
  // The sum nearly cancels, so the residual is far wider than the output.
  const TensorId opposite = b.add(Affine{std::vector(5, -0.999F), std::vector(5, 0.F)}, {x});
  b.output(b.add(Add{}, {opposite, x}));
  const QuantizedGraph graph = quantize(b.graph, RandomSamples(b.graph, {})).graph;
  const Int8Map input = testing::random_inputs(graph, 0)[0];
  const FloatMap result = dequantize_output(graph, 0, IntegerExecutor(graph).run({input})[0]);
  for (size_t index = 0; index < input.values.size(); ++index) {
    const float exact =
        (input.values[index] - graph.tensors[0].zero_point) * graph.tensors[0].scale;
    ASSERT_NEAR(result.values[index], exact * 0.001, graph.tensors[1].scale);
  }
}

TEST(Quantizer, LeavesRoomInTheAccumulatorOfAVeryWideLayer) {
  FloatGraphBuilder b;
  b.output(b.conv(b.input({150000}), 2, {}));
  b.last_conv().weights.assign(300000, 1e-3F);
  EXPECT_LT(measure(b.graph, {.count = 2, .least = 0.9}).error, 0.01);
}

TEST(Quantizer, SamplesTheWholeOfSortedDataAndRepeatsItself) {
  FloatGraphBuilder b;
  b.output(b.conv(b.input(kShape), 4));
  RandomSamples samples(b.graph, {.count = 100});
  for (int index = 75; index < 100; ++index) {
    samples.samples[index].inputs[0].values[0] = 2;
  }
  const Quantization quantization = quantize(b.graph, samples, {.samples = 4});
  EXPECT_EQ(quantization.calibrated.size(), 4);
  EXPECT_EQ(quantization.graph.inputs[0].seen_max, 2);
  EXPECT_EQ(serialize(quantization.graph),
            serialize(quantize(b.graph, samples, {.samples = 4}).graph));
}

TEST(Quantizer, WarnsOfDeadLayers) {
  FloatGraphBuilder b;
  const TensorId x = b.conv(b.input(kShape), 4);
  b.last_conv().bias.assign(4, -100);
  b.output(b.conv(b.add(Clip{}, {x}), 4));
  const Outcome dead = measure(b.graph);
  EXPECT_LT(dead.error, 0.01);
  EXPECT_TRUE(dead.warnings.at(0).starts_with("node 'n0': its output is zero"));
}

TEST(Quantizer, NamesTheNodeThatIsNotFinite) {
  FloatGraphBuilder b;
  b.output(b.conv(b.conv(b.input(kShape), 4), 4));
  b.last_conv().weights[3] = std::nanf("");
  try {
    quantize(b.graph, RandomSamples(b.graph, {}));
    FAIL();
  } catch (const InputError& error) {
    EXPECT_EQ(error.subject(), "node 'n1'");
  }
  EXPECT_THROW(quantize(b.graph, RandomSamples(b.graph, {.count = 0})), InputError);
}

}  // namespace
}  // namespace voxsmith
