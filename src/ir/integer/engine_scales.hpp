#pragma once

#include <cstdint>
#include <optional>

#include "engine/isa/norm.hpp"
#include "ir/integer/quantized_graph.hpp"

/// The numbers with which the array runs means, norms and products.
namespace voxsmith {

/// Whether the channel memory can hold the sums of such a tensor.
bool engine_can_sum(const Shape& shape);

/// Whether this pool becomes a QuantizedMean. A mean of few positions is left to the vector unit.
bool is_summed_mean(const AveragePool& pool, const Shape& input);

/// The mean is requantize((sum of levels) >> sum_shift), with this scale.
struct MeanScale {
  isa::ChannelScale scale;
  int sum_shift = 0;
};
MeanScale mean_scale(double rescale, int32_t input_zero_point, int64_t positions);
double largest_mean_rescale(int64_t positions);

/// Whether the norm's size and coefficients fit an isa::NormEntry.
bool engine_can_normalize(const QuantizedNormalize& normalize, const Shape& shape);

/// What makes this channel's scale, but for its row and its flags.
isa::NormEntry norm_entry(const QuantizedNormalize& normalize, int64_t channel, int64_t positions);

/// The array multiplies a value by a weight of at most this, in as many entries as take no longer
/// than the drain, and then by isa::residual_as_multiplier().
constexpr int32_t kLargestArrayFactor = isa::kDrainCycles * isa::kMaxWeight;

/// The same factor as the array applies it, if it can exactly. The shift is a ChannelScale's.
std::optional<isa::VectorScale> as_array_factor(isa::VectorScale scale);

/// For a QuantizedMultiply: within 0.1% of `factor`, and wherever possible one for the array.
isa::VectorScale product_scale(double factor);

}  // namespace voxsmith
