#include "ir/integer/engine_scales.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>

namespace voxsmith {
namespace {

constexpr double kLargestMultiplier = (1 << isa::kMultiplierBits) - 1;
/// A product's scale in a Conv, before its ChannelScale's own shift.
constexpr int kProductShift = isa::kBaseShift - isa::kResidualAsMultiplierShift;

/// Brings a sum of levels within the requantiser's bits.
int mean_shift(int64_t positions) {
  constexpr int kLevelBits = 8;
  const auto position_bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(positions - 1)));
  return std::max(0, position_bits + kLevelBits - (isa::kSumBits - 1));
}

/// The gain of one unit of the accumulator. The offset travels in the bias, as a multiple of it, so
/// a channel whose gain is tiny beside its offset gets a larger unit and a smaller weight.
double unit_gain(const QuantizedNormalize& normalize, int64_t channel) {
  constexpr double kRoomForOffset = 1 << (isa::kSumBits - 2);
  const double largest_deviation =
      std::sqrt(isa::kFlatDeviation * isa::kFlatDeviation + normalize.epsilon);
  return std::max(std::abs(normalize.gain[channel]) / isa::kMaxWeight,
                  std::abs(normalize.offset[channel]) * largest_deviation / kRoomForOffset);
}

}  // namespace

bool engine_can_sum(const Shape& shape) {
  return shape.channels <= isa::kChannelRows &&
         shape.positions() <= int64_t{1} << isa::kSummedPositionBits;
}

bool is_summed_mean(const AveragePool& pool, const Shape& input) {
  constexpr int64_t kFewestPositions = 64;
  const Window& window = pool.window;
  return window.kernel == input.extent && window.dilation == Dims{1, 1, 1} &&
         window.pad_begin == Dims{} && window.pad_end == Dims{} &&
         input.positions() >= kFewestPositions && engine_can_sum(input);
}

double largest_mean_rescale(int64_t positions) {
  return std::ldexp(kLargestMultiplier * static_cast<double>(positions),
                    -isa::kBaseShift - mean_shift(positions));
}

MeanScale mean_scale(double rescale, int32_t input_zero_point, int64_t positions) {
  const int sum_shift = mean_shift(positions);
  double multiplier = kLargestMultiplier * std::min(rescale / largest_mean_rescale(positions), 1.0);
  uint8_t shift = 0;
  for (; shift < isa::kMaxExtraShift && 2 * multiplier <= kLargestMultiplier; ++shift) {
    multiplier *= 2;
  }
  const auto rounded = static_cast<int16_t>(std::lround(multiplier));
  const int64_t zero_sum = (input_zero_point + isa::ChannelSums::kLevelOfZero) * positions;
  return {{static_cast<int32_t>(-(zero_sum >> sum_shift)), rounded, rounded, shift}, sum_shift};
}

bool engine_can_normalize(const QuantizedNormalize& normalize, const Shape& shape) {
  // Half of what their fields hold, which leaves room for rounding.
  constexpr double kLargestEpsilon = 1 << (isa::kEpsilonBits - isa::kMomentFractionBits - 1);
  constexpr double kLargestGain = 1 << (isa::kGainBits - isa::kGainFractionBits - 1);
  const auto gain_fits = [&](int64_t channel) {
    return unit_gain(normalize, channel) * std::max(1.0, std::abs(normalize.slope[channel])) <=
           kLargestGain;
  };
  return engine_can_sum(shape) && normalize.epsilon <= kLargestEpsilon &&
         shape.elements() / normalize.groups < int64_t{1} << isa::kNormCountBits &&
         std::ranges::all_of(std::views::iota(int64_t{0}, shape.channels), gain_fits);
}

isa::NormEntry norm_entry(const QuantizedNormalize& normalize, int64_t channel, int64_t positions) {
  isa::NormEntry entry;
  entry.count = std::ssize(normalize.gain) / normalize.groups * positions;
  entry.epsilon = std::llround(std::ldexp(normalize.epsilon, isa::kMomentFractionBits));
  entry.gain = std::llround(std::ldexp(unit_gain(normalize, channel), isa::kGainFractionBits)) + 1;
  const double unit = std::ldexp(static_cast<double>(entry.gain), -isa::kGainFractionBits);
  entry.weight = std::llround(normalize.gain[channel] / unit);
  entry.offset =
      std::llround(std::ldexp(normalize.offset[channel] / unit, isa::kOffsetFractionBits));
  const double slope = normalize.slope[channel];
  entry.negative_gain = std::llround(std::abs(slope) * static_cast<double>(entry.gain));
  entry.negates = slope < 0 ? 1 : 0;
  entry.least_deviation = isa::least_deviation(std::max(entry.gain, entry.negative_gain));
  return entry;
}

std::optional<isa::VectorScale> as_array_factor(isa::VectorScale scale) {
  if (scale.weight <= 0) {
    return std::nullopt;
  }
  const int zeros = std::countr_zero(static_cast<uint32_t>(scale.weight));
  const int shift = std::max(scale.shift - zeros, kProductShift);
  const int64_t weight = int64_t{scale.weight} >> zeros << (shift - scale.shift + zeros);
  if (weight > kLargestArrayFactor || shift > kProductShift + isa::kMaxExtraShift) {
    return std::nullopt;
  }
  return isa::VectorScale{static_cast<int32_t>(weight), shift - kProductShift};
}

isa::VectorScale product_scale(double factor) {
  const isa::VectorScale finest = isa::vector_scale(factor);
  int dropped = 0;
  while (isa::round_shift(finest.weight, dropped) > kLargestArrayFactor) {
    ++dropped;
  }
  const isa::VectorScale coarse{static_cast<int32_t>(isa::round_shift(finest.weight, dropped)),
                                finest.shift - dropped};
  return coarse.shift >= 0 && as_array_factor(coarse) ? coarse : finest;
}

}  // namespace voxsmith
