#include "compiler/lower/channel_passes.hpp"

#include <algorithm>
#include <span>

#include "base/integers.hpp"
#include "compiler/lower/thin_tensors.hpp"
#include "ir/integer/engine_scales.hpp"

namespace voxsmith::compiler {
namespace {

using isa::kWordChannels;

/// With no blocks yet.
ArrayStep empty_pass(int64_t planes, const isa::ChannelScale& scale,
                     const isa::OutputRange& range) {
  ArrayStep step;
  set_range(range, step.constants);
  for (int64_t plane = 0; plane < planes; ++plane) {
    BlockList& list = step.lists.emplace_back();
    list.scales.fill(scale);
    list.planes = {plane, 1};
  }
  return step;
}

void add_weight_to_all(ArrayStep& step, int8_t weight) {
  std::array<int8_t, kWordChannels> weights{};
  weights.fill(weight);
  for (BlockList& list : step.lists) {
    add_diagonal(list, list.planes.start, {}, weights);
  }
}

void take_scales_from(isa::ScaleSource source, ArrayStep& step) {
  step.constants.scale_source = source;
  for (BlockList& list : step.lists) {
    list.channel_plane = list.planes.start;
  }
}

}  // namespace

void add_diagonal(BlockList& list, int64_t plane, const std::array<uint8_t, 3>& tap,
                  const std::array<int8_t, kWordChannels>& weights) {
  for (std::vector<isa::Block>& slot : list.slots) {
    slot.push_back({static_cast<int32_t>(plane), tap});
  }
  for (int64_t channel = 0; channel < kWordChannels; ++channel) {
    isa::Block& block = list.slots[channel / isa::kBlockInputs].back();
    block.weights[channel * isa::kBlockInputs + channel % isa::kBlockInputs] = weights[channel];
  }
}

ArrayStep copy_pass(int64_t planes) {
  ArrayStep step = empty_pass(planes, isa::dividing_scale(0), {});
  add_weight_to_all(step, 1);
  return step;
}

ArrayStep product_pass(int64_t planes, const isa::VectorScale& factor, int32_t first_zero,
                       int32_t second_zero, const isa::OutputRange& range, bool is_gate) {
  ArrayStep step = empty_pass(
      planes, {.bias = -first_zero * factor.weight, .shift = static_cast<uint8_t>(factor.shift)},
      range);
  for (int32_t left = factor.weight; left > 0; left -= isa::kMaxWeight) {
    add_weight_to_all(step, static_cast<int8_t>(std::min(left, isa::kMaxWeight)));
  }
  step.constants.residual_use = is_gate ? isa::kMultiplyByGate : isa::kMultiplyByResidual;
  step.constants.residual_zero = second_zero;
  return step;
}

ArrayStep mean_pass(const QuantizedMean& mean, const QuantizedTensor& input) {
  const auto [scale, sum_shift] =
      mean_scale(mean.rescale, input.zero_point, input.shape.positions());
  ArrayStep step = empty_pass(ceil_div(input.shape.channels, kWordChannels), scale, mean.range);
  take_scales_from(isa::kMeanScales, step);
  step.constants.sum_shift = sum_shift;
  return step;
}

ArrayStep norm_pass(const QuantizedNormalize& normalize, int64_t positions, bool is_paired) {
  const int64_t channels = std::ssize(normalize.gain);
  const int64_t width = channels / normalize.groups;
  ArrayStep step = empty_pass(ceil_div(channels, kWordChannels), {}, normalize.range);
  take_scales_from(isa::kNormScales, step);
  std::vector<std::array<int8_t, kWordChannels>> weights(step.lists.size());

  for (int64_t first = 0; first < channels; first += width) {
    std::vector<isa::NormEntry> members;
    for (int64_t index = 0; index < width * (is_paired ? 2 : 1); ++index) {
      const int64_t channel = first + index % width;
      isa::NormEntry& entry = members.emplace_back(norm_entry(normalize, channel, positions));
      entry.row = channel + index / width * kThinChannels;
      entry.makes_scale = 1;
      weights[entry.row / kWordChannels][entry.row % kWordChannels] =
          static_cast<int8_t>(entry.weight);
    }
    // The group's other rows are added up first, and the entry that adds its own row completes it.
    const size_t start = step.norm.size();
    for (const isa::NormEntry& other : std::span(members).subspan(1)) {
      step.norm.push_back({.row = other.row, .adds = 1});
    }
    members.front().adds = 1;
    step.norm.insert(step.norm.end(), members.begin(), members.end());
    step.norm[start].restarts = 1;
  }
  for (BlockList& list : step.lists) {
    add_diagonal(list, list.planes.start, {}, weights[list.planes.start]);
  }
  return step;
}

}  // namespace voxsmith::compiler
