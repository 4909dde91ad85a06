// Running sums and means along time, the maximum of the channels, and ScatterND.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/integers.hpp"
#include "engine/isa/specification.hpp"
#include "engine/isa/weights.hpp"
#include "onnx/limits.hpp"
#include "onnx/rules.hpp"

namespace voxsmith::onnx_io {
namespace {

using isa::kWordChannels;

/// Each position's window reaches back to the start of the axis.
Window window_since_start(int axis, int64_t size) {
  Window window;
  window.kernel[axis] = size;
  window.pad_begin[axis] = size - 1;
  return window;
}

void cumulative_sum(Site& site) {
  if (site.integer("exclusive", 0) != 0 || site.integer("reverse", 0) != 0) {
    throw Refusal("its attributes 'exclusive' and 'reverse' are not supported", "Turn them off");
  }
  const Sizes given = site.integers(1);
  const View input = site.view(0);
  const int axis = checked_axis(given.size() == 1 ? given[0] : kMaxRank, std::ssize(input.dims));
  const int64_t size = input.dims[axis];
  if (size == 1) {
    site.define(input);
    return;
  }
  if (size > isa::kMostKernel) {
    throw Refusal(fmt::format("it sums {} positions, past the limit of {}", size, isa::kMostKernel),
                  "Export the model for shorter clips");
  }
  AxisGroups groups = input.groups();
  const Window window = window_since_start(claim_spatial_axis(groups, axis), size);
  const View mean = site.apply(AveragePool{window, true}, input);
  site.define(apply_scale(site, mean, static_cast<float>(size), "/count"));
}

void scatter(Site& site) {
  if (site.text("reduction", "none") != "none") {
    throw Refusal("its attribute 'reduction' is not supported", "Assign instead of adding");
  }
  for (const int index : {0, 2}) {
    site.dims(index);  // Behind a node that was refused, this passes the node over.
  }
  if (!begin_mosaic(site)) {
    throw Refusal(
        "it is only supported for moving the frames or channels of one map, as a "
        "temporal shift does",
        "Write it with Concat, or cut the model before this node with --outputs", true);
  }
}

/// Lays `rivals` channels side by side along the width, and takes the maximum of those.
View maximum_of_groups(Site& site, View input, int64_t outputs) {
  const int64_t channels = input.shape.channels;
  const int64_t rivals = ceil_div(channels, outputs);
  site.reserve({outputs, channels, rivals});
  const Window window{.kernel = {1, 1, rivals}, .stride = {1, 1, rivals}};
  Conv spread{.geometry = {window, 1, true},
              .weights = std::vector<float>(outputs * channels * rivals),
              .bias = std::vector<float>(outputs)};
  for (int64_t place = 0; place < outputs * rivals; ++place) {
    // Where the channels run out, the last one is its own rival.
    const int64_t from = std::min(place, channels - 1);
    spread.weights[(place % outputs * channels + from) * rivals + place / outputs] = 1;
  }
  input.shape.channels = outputs;
  Shape wide = input.shape;
  wide.extent[2] *= rivals;
  const TensorId side_by_side = site.emit(std::move(spread), {input.tensor}, wide, "/spread");
  input.tensor = site.emit(MaxPool{window}, {side_by_side}, input.shape);
  return input;
}

}  // namespace

const std::vector<Rule> kVideoRules{
    {"CumSum", "exclusive reverse", cumulative_sum},
    {"ScatterND", "reduction", scatter},
};

View channel_maximum(Site& site, const View& input) {
  View view = input;
  while (view.shape.channels > 1) {
    const int64_t words = ceil_div(view.shape.channels, kWordChannels);
    view = maximum_of_groups(site, view,
                             words == 1 ? 1 : kWordChannels * ceil_div(words, isa::kMostKernel));
  }
  site.note(
      "the maximum of the channels becomes transposed convolutions and pools, which are counted "
      "and pruned like any other");
  return input.regrouped(view.tensor, view.shape, input.groups());
}

bool takes_running_mean(Site& site) {
  const bool divides = site.type() == "Div";
  const int map_index = site.depends_on_sample(0) ? 0 : 1;
  const Constant& factors = site.weights(1 - map_index);
  const View sums = site.view(map_index);
  if (all_are(factors.reals, factors.reals[0])) {
    return false;
  }
  // What cumulative_sum() emitted, and any factors since.
  std::vector<float> scale(sums.shape.channels, 1);
  const Node* node = site.producer(sums.tensor);
  for (; node != nullptr && std::holds_alternative<Affine>(node->op);
       node = site.producer(node->inputs[0])) {
    const auto& affine = std::get<Affine>(node->op);
    if (!all_are(affine.shift, 0)) {
      return false;
    }
    std::ranges::transform(scale, affine.scale, scale.begin(), std::multiplies());
  }
  const auto* pool = node != nullptr ? std::get_if<AveragePool>(&node->op) : nullptr;
  if (pool == nullptr || !pool->count_padding ||
      broadcast_dims(sums.dims, factors.dims) != sums.dims) {
    return false;
  }
  const Window window = pool->window;
  const int axis =
      static_cast<int>(std::ranges::max_element(window.kernel) - window.kernel.begin());
  const int64_t size = sums.shape.extent[axis];
  if (size == 1 || window != window_since_start(axis, size)) {
    return false;
  }
  site.reserve(sums.dims);
  const std::vector<float> all = broadcast_to(factors, sums.dims).reals;
  const int64_t stride = sums.stride_of(kDepth + axis);
  for (int64_t index = 0; index < std::ssize(all); ++index) {
    const auto count = static_cast<float>(index / stride % size + 1);
    const float ratio = divides ? all[index] / all[0] : all[0] / all[index];
    if (!(std::abs(ratio - count) <= 1e-5F * count)) {
      return false;
    }
  }
  View source = sums;
  source.tensor = node->inputs[0];
  const float rest = (divides ? 1 / all[0] : all[0]) / static_cast<float>(size);
  std::ranges::transform(scale, scale.begin(), [&](float factor) { return factor * rest; });
  const View mean = site.apply(AveragePool{window, false}, source);
  site.define(apply_affine(site, mean, {scale, per_channel(mean, 0)}, "/scale"));
  return true;
}

}  // namespace voxsmith::onnx_io
