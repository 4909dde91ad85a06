#include "ir/cpu/integer_operators.hpp"

#include <algorithm>
#include <vector>

#include "base/overloaded.hpp"
#include "base/parallel.hpp"
#include "ir/cpu/integer_conv.hpp"
#include "ir/integer/engine_scales.hpp"
#include "ir/integer/host_steps.hpp"

namespace voxsmith::integer {
namespace {

using Table = std::array<int8_t, 256>;

std::span<const int8_t> channel_of(const Int8Map& map, int64_t channel) {
  return std::span(map.values).subspan(channel * map.shape.positions(), map.shape.positions());
}

/// Calls `body` with each channel's index, its input values and its output values.
template <class Body>
void for_each_channel(const Int8Map& input, Int8Map& output, Body body) {
  share_out(output.shape.channels, input.shape.elements() + output.shape.elements(),
            [&](int64_t channel) {
              body(channel, channel_of(input, channel).data(),
                   &output.values[channel * output.shape.positions()]);
            });
}

/// Folds whole rows first, which vectorises, and then along the row.
template <class Total, class Fold, class Finish>
void pool(const Window& window, const Int8Map& input, Int8Map& output, Total initial, Fold fold,
          Finish finish) {
  const Dims& extent = input.shape.extent;
  std::array<std::vector<PoolReach>, 3> axes;
  for (int axis = 0; axis < 3; ++axis) {
    axes[axis] = pool_reaches(window, axis, extent[axis], output.shape.extent[axis]);
  }
  for_each_channel(input, output, [&](int64_t, const int8_t* values, int8_t* results) {
    const Dims dilation = window.dilation;
    std::vector<Total> storage(extent[2]);
    const std::span<Total> folded(storage);
    for (const PoolReach depth : axes[0]) {
      for (const PoolReach height : axes[1]) {
        std::ranges::fill(folded, initial);
        for (int64_t d = 0; d < depth.taps; ++d) {
          for (int64_t h = 0; h < height.taps; ++h) {
            const int64_t row =
                (depth.first + d * dilation[0]) * extent[1] + height.first + h * dilation[1];
            std::transform(folded.begin(), folded.end(), values + row * extent[2], folded.begin(),
                           fold);
          }
        }
        for (const PoolReach width : axes[2]) {
          Total total = initial;
          for (int64_t w = 0; w < width.taps; ++w) {
            total = fold(total, folded[width.first + w * dilation[2]]);
          }
          *results++ = finish(total, depth.taps * height.taps * width.taps,
                              depth.padded_taps * height.padded_taps * width.padded_taps);
        }
      }
    }
  });
}

void look_up(const Table table, const int8_t* values, int64_t count, int8_t* results) {
  for (int64_t index = 0; index < count; ++index) {
    results[index] = table[values[index] + 128];
  }
}

std::vector<isa::ChannelSums> channel_sums(const Int8Map& map) {
  std::vector<isa::ChannelSums> sums(map.shape.channels);
  share_out(map.shape.channels, map.shape.elements(), [&](int64_t channel) {
    isa::ChannelSums sum;
    for (const int8_t value : channel_of(map, channel)) {
      sum.add(value);
    }
    sums[channel] = sum;
  });
  return sums;
}

/// What a norm does to one channel.
struct Normalizer {
  int32_t weight = isa::kMaxWeight;
  isa::ChannelScale scale;
};

std::vector<Normalizer> engine_normalizers(const QuantizedNormalize& normalize,
                                           const Int8Map& input) {
  const std::vector<isa::ChannelSums> sums = channel_sums(input);
  const int64_t width = input.shape.channels / normalize.groups;
  std::vector<isa::ChannelSums> totals(normalize.groups);
  for (int64_t channel = 0; channel < input.shape.channels; ++channel) {
    totals[channel / width].add(sums[channel]);
  }
  std::vector<Normalizer> normalizers;
  for (int64_t channel = 0; channel < input.shape.channels; ++channel) {
    const isa::NormEntry entry = norm_entry(normalize, channel, input.shape.positions());
    normalizers.push_back(
        {static_cast<int32_t>(entry.weight), isa::norm_scale(entry, totals[channel / width])});
  }
  return normalizers;
}

std::vector<Normalizer> host_normalizers(const QuantizedNormalize& normalize,
                                         const Operand& input) {
  const int64_t positions = input.map->shape.positions();
  const int64_t zero = input.zero_point + isa::ChannelSums::kLevelOfZero;
  std::vector<int64_t> sums;
  std::vector<int64_t> squares;
  for (const isa::ChannelSums& channel : channel_sums(*input.map)) {
    const auto levels = static_cast<int64_t>(channel.levels);
    sums.push_back(levels - zero * positions);
    squares.push_back(static_cast<int64_t>(channel.squares) - zero * (levels + sums.back()));
  }
  std::vector<Normalizer> normalizers;
  for (const isa::ChannelScale& scale :
       normalize_scales(normalize, input.zero_point, positions, sums, squares)) {
    normalizers.push_back({.scale = scale});
  }
  return normalizers;
}

/// `output` has its shape and size already, here and below.
void apply(const QuantizedMean& mean, Operands inputs, Int8Map& output) {
  const Int8Map& input = *inputs[0].map;
  const MeanScale scale = mean_scale(mean.rescale, inputs[0].zero_point, input.shape.positions());
  std::ranges::transform(
      channel_sums(input), output.values.begin(), [&](const isa::ChannelSums& sums) {
        return isa::requantize(static_cast<int32_t>(sums.levels >> scale.sum_shift), scale.scale, 0,
                               mean.range);
      });
}

void apply(const MaxPool& max_pool, Operands inputs, Int8Map& output) {
  pool(
      max_pool.window, *inputs[0].map, output, int8_t{-128},
      [](int8_t a, int8_t b) { return std::max(a, b); },
      [](int8_t largest, int64_t, int64_t) { return largest; });
}

void apply(const QuantizedAverage& average, Operands inputs, Int8Map& output) {
  std::vector<isa::VectorScale> scales;
  for (int64_t divisor = 0; divisor <= volume(average.pool.window.kernel); ++divisor) {
    scales.push_back(
        isa::vector_scale(average.rescale / static_cast<double>(std::max<int64_t>(divisor, 1))));
  }
  const int32_t zero_point = inputs[0].zero_point;
  pool(average.pool.window, *inputs[0].map, output, int32_t{0}, std::plus<int32_t>(),
       [&](int32_t sum, int64_t taps, int64_t padded_taps) {
         const auto [weight, shift] = scales[average.pool.count_padding ? padded_taps : taps];
         return average.range.apply(isa::round_shift(weight * (sum - zero_point * taps), shift));
       });
}

void apply(const QuantizedResample& quantized, Operands inputs, Int8Map& output) {
  constexpr int kBits = QuantizedResample::kFractionBits;
  const Resample& resample = quantized.resample;
  const Shape& shape = inputs[0].map->shape;
  int64_t inner = 1;
  for (int axis = resample.axis + 1; axis < 3; ++axis) {
    inner *= shape.extent[axis];
  }
  const int64_t line = inner * shape.extent[resample.axis];
  std::vector<int32_t> fractions;
  for (const Resample::Tap& tap : resample.taps) {
    fractions.push_back(static_cast<int32_t>(QuantizedResample::rounded(tap.fraction)));
  }
  for_each_channel(*inputs[0].map, output, [&](int64_t, const int8_t* values, int8_t* results) {
    for (int64_t start = 0; start < shape.positions(); start += line) {
      for (size_t tap = 0; tap < fractions.size(); ++tap) {
        const int32_t fraction = fractions[tap];
        const int8_t* near = values + start + resample.taps[tap].source * inner;
        const int8_t* far = fraction != 0 ? near + inner : near;
        results =
            std::transform(near, near + inner, far, results, [fraction](int32_t a, int32_t b) {
              return static_cast<int8_t>(a + (((b - a) * fraction + (1 << (kBits - 1))) >> kBits));
            });
      }
    }
  });
}

void apply(const QuantizedPad& pad, Operands inputs, Int8Map& output) {
  const Dims& from = inputs[0].map->shape.extent;
  const Dims& to = output.shape.extent;
  Dims first{};
  Dims end{};
  for (int axis = 0; axis < 3; ++axis) {
    first[axis] = std::max<int64_t>(0, -pad.begin[axis]);
    end[axis] = std::min(from[axis], to[axis] - pad.begin[axis]);
  }
  for_each_channel(*inputs[0].map, output, [&](int64_t, const int8_t* values, int8_t* results) {
    std::fill_n(results, volume(to), pad.value);
    for (int64_t d = first[0]; d < end[0] && first[2] < end[2]; ++d) {
      for (int64_t h = first[1]; h < end[1]; ++h) {
        const int8_t* row = values + (d * from[1] + h) * from[2];
        const int64_t target = ((d + pad.begin[0]) * to[1] + h + pad.begin[1]) * to[2];
        std::copy(row + first[2], row + end[2], results + target + (first[2] + pad.begin[2]));
      }
    }
  });
}

void apply(const Concat& /*concat*/, Operands inputs, Int8Map& output) {
  auto next = output.values.begin();
  for (const Operand& input : inputs) {
    next = std::ranges::copy(input.map->values, next).out;
  }
}

void apply(const QuantizedTable& table, Operands inputs, Int8Map& output) {
  for_each_channel(*inputs[0].map, output, [&](int64_t, const int8_t* values, int8_t* results) {
    look_up(table.table, values, output.shape.positions(), results);
  });
}

void apply(const QuantizedMultiply& multiply, Operands inputs, Int8Map& output) {
  const Dims extent = output.shape.extent;
  const Dims other = inputs[1].map->shape.extent;
  const auto product = [multiply, first_zero = inputs[0].zero_point,
                        second_zero = inputs[1].zero_point](int64_t a, int64_t b) {
    return multiply.range.apply(isa::round_shift(
        (a - first_zero) * (b - second_zero) * multiply.scale.weight, multiply.scale.shift));
  };
  for_each_channel(
      *inputs[0].map, output, [&](int64_t channel, const int8_t* values, int8_t* results) {
        const int8_t* factors = channel_of(*inputs[1].map, channel).data();
        const int64_t step = other[2] == 1 ? 0 : 1;
        for (int64_t d = 0; d < extent[0]; ++d) {
          for (int64_t h = 0; h < extent[1]; ++h) {
            const int8_t* row = factors + (d % other[0] * other[1] + h % other[1]) * other[2];
            for (int64_t w = 0; w < extent[2]; ++w) {
              *results++ = product(*values++, row[w * step]);
            }
          }
        }
      });
}

void apply(const QuantizedNormalize& normalize, Operands inputs, Int8Map& output) {
  const Int8Map& input = *inputs[0].map;
  const int64_t positions = input.shape.positions();
  const std::vector<Normalizer> normalizers = normalize.on_engine
                                                  ? engine_normalizers(normalize, input)
                                                  : host_normalizers(normalize, inputs[0]);
  for_each_channel(input, output, [&](int64_t channel, const int8_t* values, int8_t* results) {
    const auto& [weight, scale] = normalizers[channel];
    Table table;
    for (int32_t value = -128; value <= 127; ++value) {
      table[value + 128] = isa::requantize(weight * value, scale, 0, normalize.range);
    }
    look_up(table, values, positions, results);
  });
}

}  // namespace

Compute prepare(const QuantizedGraph& graph, const QuantizedNode& node) {
  return std::visit(
      Overloaded{[&](const QuantizedConv&) -> Compute {
                   return [conv = PackedConv(graph, node)](Operands inputs) {
                     return conv.run(*inputs[0].map, inputs.size() > 1 ? inputs[1].map : nullptr);
                   };
                 },
                 [&](const auto& op) -> Compute {
                   return [op, shape = graph.tensors[node.output].shape](Operands inputs) {
                     Int8Map output{shape, std::vector<int8_t>(shape.elements())};
                     apply(op, inputs, output);
                     return output;
                   };
                 }},
      node.op);
}

}  // namespace voxsmith::integer
