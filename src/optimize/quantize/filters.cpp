#include "optimize/quantize/filters.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "optimize/quantize/rounding.hpp"

namespace voxsmith::calibrate {
namespace {

constexpr double kLargestMultiplier = 32767;
constexpr double kLargestFactor = kLargestMultiplier / (1 << isa::kBaseShift);
constexpr double kLeastFactor = 0x1p-15;
constexpr double kLargestSum = 1 << (isa::kSumBits - 1);
/// Half of what 32 bits hold, since rounding can double a small weight.
constexpr double kLargestAccumulator = 0x1p30;
constexpr double kLargestResidualFactor =
    ((1 << (isa::kResidualMultiplierBits - 1)) - 1.0) / (1 << isa::kResidualFractionBits);
/// Under a slope near zero, sums this many output ranges below zero may saturate.
constexpr double kMostRangesBelowZero = 32;

/// Along one axis, the share of the output's positions at which a tap meets an input value.
double tap_coverage(const ConvGeometry& geometry, int axis, int64_t tap, int64_t inputs,
                    int64_t outputs) {
  const Window& window = geometry.window;
  const int64_t strided = geometry.transposed ? inputs : outputs;
  const int64_t other = geometry.transposed ? outputs : inputs;
  int64_t met = 0;
  for (int64_t index = 0; index < strided; ++index) {
    const int64_t at =
        index * window.stride[axis] - window.pad_begin[axis] + tap * window.dilation[axis];
    met += at >= 0 && at < other ? 1 : 0;
  }
  return static_cast<double>(met) / static_cast<double>(outputs);
}

double steepest(double slope) {
  return std::max(1.0, std::abs(slope));
}

/// The most precise multipliers for a factor of at least `factor`.
isa::ChannelScale multipliers_for(double factor, double slope) {
  const auto steps_at = [&](int shift) {
    return std::ceil(std::ldexp(factor, isa::kBaseShift + shift));
  };
  int shift = isa::kMaxExtraShift;
  while (shift > 0 && steps_at(shift) * steepest(slope) > kLargestMultiplier) {
    --shift;
  }
  const double steps = std::min(steps_at(shift), kLargestMultiplier);
  const double sloped = std::clamp(steps * slope, -kLargestMultiplier, kLargestMultiplier);
  return {0, static_cast<int16_t>(steps), static_cast<int16_t>(std::lround(sloped)),
          static_cast<uint8_t>(shift)};
}

double factor_of(const isa::ChannelScale& scale) {
  return std::ldexp(scale.multiplier, -isa::kBaseShift - scale.shift);
}

}  // namespace

std::vector<double> tap_coverages(const ConvGeometry& geometry, const Dims& input,
                                  const Dims& output) {
  std::vector<double> shares{1};
  for (int axis = 0; axis < 3; ++axis) {
    std::vector<double> along;
    for (int64_t tap = 0; tap < geometry.window.kernel[axis]; ++tap) {
      along.push_back(tap_coverage(geometry, axis, tap, input[axis], output[axis]));
    }
    for (const double outer : std::exchange(shares, {})) {
      for (const double inner : along) {
        shares.push_back(outer * inner);
      }
    }
  }
  return shares;
}

template <class Visit>
void FilterQuantizer::for_each_weight(int64_t channel, double scale, Visit visit) const {
  const std::span<const float> exact = layer_.filter(channel);
  const float* gains = &input_.gains[layer_.first_input(channel, group_inputs_)];
  for (int64_t input = 0, index = 0; input < group_inputs_; ++input) {
    for (int64_t tap = 0; tap < taps_; ++tap, ++index) {
      visit(index, exact[index] * (scale * gains[input]));
    }
  }
}

FilterQuantizer::FilterQuantizer(const LayerGraph& graph, const Layer& layer,
                                 const std::vector<Encoding>& encodings)
    : layer_(std::get<ConvLayer>(layer.op)),
      input_shape_(graph.tensors[layer.inputs[0]].shape),
      output_shape_(graph.tensors[layer.output].shape),
      input_(encodings[layer.inputs[0]]),
      output_(encodings[layer.output]),
      residual_(layer.adds_residual() ? &encodings[layer.inputs[1]] : nullptr),
      group_inputs_(input_shape_.channels / layer_.geometry.groups),
      taps_(volume(layer_.geometry.window.kernel)),
      sizes_(output_shape_.channels) {
  parallel_for(output_shape_.channels, [&](int64_t channel) {
    Sizes sizes;
    for_each_weight(channel, 1, [&](int64_t /*index*/, double weight) {
      sizes.largest = std::max(sizes.largest, std::abs(weight));
      sizes.total += std::abs(weight);
    });
    const Finish& finish = layer_.finish;
    if (!std::isfinite(sizes.total + finish.scale[channel] + finish.shift[channel] +
                       finish.slope(channel))) {
      throw InputError(fmt::format("node '{}'", layer.name), "a weight is a NaN or an infinity",
                       "Export the model again from a sound checkpoint");
    }
    sizes_[channel] = sizes;
  });
}

double FilterQuantizer::residual_factor() const {
  return residual_ == nullptr ? 0 : static_cast<double>(residual_->scale) / output_.scale;
}

double FilterQuantizer::weight_unit(int64_t channel) const {
  return layer_.finish.scale[channel] * input_.scale / output_.step(channel);
}

double FilterQuantizer::bias_steps(int64_t channel) const {
  // Past this, the output is constant whatever the bias is.
  constexpr double kLimit = kLargestAccumulator / 4;
  const double bias = layer_.finish.shift[channel] - output_.offset(channel);
  return std::clamp(bias / output_.step(channel), -kLimit, kLimit);
}

double FilterQuantizer::least_factor(int64_t channel) const {
  const double unit = std::abs(weight_unit(channel));
  const double reach = sizes_[channel].total * unit * kLevels + std::abs(bias_steps(channel));
  // A saturated sum must give a saturated output, whatever the residual adds.
  const double residual = residual_factor() * kLevels;
  double visible = kLevels + residual;
  if (const double slope = layer_.finish.slope(channel); slope != 0) {
    const double room = slope > 0 ? output_.zero_point + 129 : 128 - output_.zero_point;
    visible =
        std::clamp((room + residual) / std::abs(slope), visible, kMostRangesBelowZero * visible);
  }
  return std::max({sizes_[channel].largest * unit / isa::kMaxWeight, kLeastFactor,
                   std::min(visible, 2 * reach) / kLargestSum, reach / kLargestAccumulator});
}

double FilterQuantizer::overload() const {
  double overload = residual_factor() / kLargestResidualFactor;
  for (int64_t channel = 0; channel < output_shape_.channels; ++channel) {
    const double factor = least_factor(channel) * steepest(layer_.finish.slope(channel));
    overload = std::max(overload, factor / kLargestFactor);
  }
  return overload;
}

/// For each input channel and tap, the mean of (q - zero point) over what the tap meets.
std::vector<double> FilterQuantizer::expected_inputs(std::span<const double> input_means) const {
  const std::vector<double> coverages =
      tap_coverages(layer_.geometry, input_shape_.extent, output_shape_.extent);
  std::vector<double> expected;
  for (int64_t input = 0; input < input_shape_.channels; ++input) {
    for (const double coverage : coverages) {
      expected.push_back(input_means[input] / input_.step(input) * coverage);
    }
  }
  return expected;
}

QuantizedConv FilterQuantizer::quantize(std::span<const double> input_means,
                                        const InputMoments* moments) const {
  const int64_t channels = output_shape_.channels;
  const int64_t size = group_inputs_ * taps_;
  QuantizedConv conv{
      layer_.geometry, std::vector<int8_t>(channels * size),
      std::vector<isa::ChannelScale>(channels),
      static_cast<int32_t>(std::lround(std::ldexp(residual_factor(), isa::kResidualFractionBits))),
      output_.range(layer_.finish.clip)};
  std::vector<double> weight_scales(channels);
  parallel_for(channels, [&](int64_t channel) {
    conv.scales[channel] = multipliers_for(least_factor(channel), layer_.finish.slope(channel));
    weight_scales[channel] = weight_unit(channel) / factor_of(conv.scales[channel]);
    int8_t* weights = &conv.weights[channel * size];
    for_each_weight(channel, weight_scales[channel], [&](int64_t index, double wanted) {
      weights[index] = static_cast<int8_t>(wanted + std::copysign(0.5, wanted));
    });
  });
  if (moments != nullptr) {
    compensate_rounding(
        {layer_.conv->weights, weight_scales, input_.gains, layer_.geometry.groups, taps_},
        *moments, conv.weights);
  }

  const std::vector<double> expected = expected_inputs(input_means);
  parallel_for(channels, [&](int64_t channel) {
    const int8_t* weights = &conv.weights[channel * size];
    const double* means = &expected[layer_.first_input(channel, group_inputs_) * taps_];
    int64_t weight_sum = 0;
    // What rounding the weights takes from the mean output goes back in through the bias.
    double lost = 0;
    for_each_weight(channel, weight_scales[channel], [&](int64_t index, double wanted) {
      weight_sum += weights[index];
      lost += (wanted - weights[index]) * means[index];
    });
    isa::ChannelScale& scale = conv.scales[channel];
    scale.bias = static_cast<int32_t>(std::llround(bias_steps(channel) / factor_of(scale) + lost) -
                                      input_.zero_point * weight_sum);
  });
  return conv;
}

}  // namespace voxsmith::calibrate
