#include "compiler/lower/block_lists.hpp"

#include <algorithm>

#include "base/integers.hpp"
#include "base/parallel.hpp"

namespace voxsmith::compiler {
namespace {

using isa::kBlockInputs;
using isa::kBlockOutputs;

class ListBuilder {
 public:
  ListBuilder(const QuantizedConv& conv, const ConvInput& input, const Phases& phases)
      : conv_(conv),
        input_(input),
        routes_(phases.routes()),
        input_phases_(conv.geometry.transposed ? 1 : phases.count()),
        output_phases_(conv.geometry.transposed ? phases.count() : 1),
        outputs_(std::ssize(conv.scales)),
        group_inputs_(input.channels / conv.geometry.groups),
        group_outputs_(outputs_ / conv.geometry.groups) {}

  int64_t list_count() const { return ceil_div(outputs_, kBlockOutputs) * output_phases_; }

  BlockList build(int64_t index) const {
    const int64_t first_output = index / output_phases_ * kBlockOutputs;
    const int64_t last_output = std::min(first_output + kBlockOutputs, outputs_) - 1;
    const int64_t first_quad = first_input(first_output) / kBlockInputs;
    const int64_t last_quad = (first_input(last_output) + group_inputs_ - 1) / kBlockInputs;
    const int64_t earlier_quads = index / output_phases_ * ceil_div(input_.channels, kBlockInputs);

    BlockList list;
    list.planes = {first_quad / isa::kSlots * input_phases_,
                   (last_quad / isa::kSlots - first_quad / isa::kSlots + 1) * input_phases_};
    std::copy(&conv_.scales[first_output], &conv_.scales[last_output] + 1, list.scales.begin());
    for (int64_t quad = first_quad; quad <= last_quad && !conv_.weights.empty(); ++quad) {
      for (int64_t tap = 0; tap < std::ssize(routes_); ++tap) {
        const isa::Block block = gather(first_output, last_output, quad, tap);
        if (output_phases_ > 1 && routes_[tap].phase != index % output_phases_) {
          add_gap_to_bias(block, list);
        } else if (std::ranges::any_of(block.weights, [](int8_t weight) { return weight != 0; })) {
          const int slot = slot_for(quad, list);
          list.slots[slot].push_back(block);
          list.origins[slot].push_back((earlier_quads + quad) * std::ssize(routes_) + tap);
        }
      }
    }
    return list;
  }

 private:
  int64_t first_input(int64_t output) const { return output / group_outputs_ * group_inputs_; }

  isa::Block gather(int64_t first_output, int64_t last_output, int64_t quad, int64_t tap) const {
    const Phases::Route& route = routes_[tap];
    isa::Block block;
    block.plane = quad / isa::kSlots * input_phases_ + (input_phases_ > 1 ? route.phase : 0);
    std::ranges::copy(route.tap, block.tap.begin());
    for (int64_t output = first_output; output <= last_output; ++output) {
      const int64_t quad_start = quad * kBlockInputs - first_input(output);
      for (int64_t column = 0; column < kBlockInputs; ++column) {
        const int64_t input = quad_start + column;
        if (input >= 0 && input < group_inputs_) {
          block.weights[(output - first_output) * kBlockInputs + column] =
              conv_.weights[(output * group_inputs_ + input) * routes_.size() + tap];
        }
      }
    }
    return block;
  }

  /// A tap of another output phase meets only the zero point, so its product is a constant.
  void add_gap_to_bias(const isa::Block& block, BlockList& list) const {
    for (size_t index = 0; index < block.weights.size(); ++index) {
      int32_t& bias = list.scales[index / kBlockInputs].bias;
      bias = static_cast<int32_t>(int64_t{bias} + block.weights[index] * input_.zero_point);
    }
  }

  int slot_for(int64_t quad, const BlockList& list) const {
    if (input_.last_quad_twice && quad == (input_.channels - 1) / kBlockInputs) {
      return list.slots[1].size() < list.slots[0].size() ? 1 : 0;
    }
    return static_cast<int>(quad % isa::kSlots);
  }

  const QuantizedConv& conv_;
  ConvInput input_;
  std::vector<Phases::Route> routes_;
  int64_t input_phases_;
  int64_t output_phases_;
  int64_t outputs_;
  int64_t group_inputs_;
  int64_t group_outputs_;
};

}  // namespace

ArrayStep make_array_step(const QuantizedConv& conv, const ConvInput& input, const Phases& phases) {
  ArrayStep step;
  for (int axis = 0; axis < 3; ++axis) {
    step.kernel[axis] = phases.axes[axis].kernel;
    step.dilation[axis] = phases.axes[axis].dilation;
    step.pad[axis] = phases.axes[axis].pad;
  }
  step.constants.pad_value = input.zero_point;
  step.constants.residual_multiplier = conv.residual_multiplier;
  set_range(conv.range, step.constants);

  const ListBuilder builder(conv, input, phases);
  step.lists.resize(builder.list_count());
  parallel_for(builder.list_count(),
               [&](int64_t index) { step.lists[index] = builder.build(index); });
  return step;
}

ArrayStep make_selection_step(const std::vector<int64_t>& sources) {
  ArrayStep step;
  step.lists.resize(ceil_div(std::ssize(sources), kBlockOutputs));
  for (int64_t output = 0; output < std::ssize(sources); ++output) {
    const int64_t source = sources[output];
    const auto plane = static_cast<int32_t>(source / isa::kWordChannels);
    BlockList& list = step.lists[output / kBlockOutputs];
    const int64_t first_plane = output % kBlockOutputs == 0 ? plane : list.planes.start;
    list.planes = {first_plane, plane - first_plane + 1};
    std::vector<isa::Block>& blocks = list.slots[source / kBlockInputs % isa::kSlots];
    if (blocks.empty() || blocks.back().plane != plane) {
      blocks.push_back({plane});
    }
    blocks.back().weights[output % kBlockOutputs * kBlockInputs + source % kBlockInputs] = 1;
    list.scales[output % kBlockOutputs] = isa::dividing_scale(0);
  }
  return step;
}

}  // namespace voxsmith::compiler
