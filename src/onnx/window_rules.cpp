// Convolutions, dense layers, pools and means: everything that slides or spans a window.

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/integers.hpp"
#include "engine/isa/instructions.hpp"
#include "engine/isa/weights.hpp"
#include "ir/integer/quantized_graph.hpp"
#include "onnx/limits.hpp"
#include "onnx/rules.hpp"

namespace voxsmith::onnx_io {
namespace {

Sizes checked_sizes(const Site& site, std::string_view name, size_t count, int64_t least) {
  const Sizes sizes = site.attribute<Sizes>(name).value_or(Sizes(count, least));
  const auto outside = [&](int64_t size) { return size < least || size > kMaxAxisSize; };
  if (sizes.size() != count || std::ranges::any_of(sizes, outside)) {
    refuse_malformed(fmt::format("its {} {} are not {} numbers from {} to {}", name, to_text(sizes),
                                 count, least, kMaxAxisSize));
  }
  return sizes;
}

/// A node's window attributes, in the order of its own spatial axes.
struct WindowAttributes {
  Sizes kernel;
  Sizes strides;
  Sizes dilations;
  Sizes pads;
  std::string auto_pad;

  WindowAttributes(const Site& site, Sizes kernel_sizes)
      : kernel(std::move(kernel_sizes)),
        strides(checked_sizes(site, "strides", rank(), 1)),
        dilations(checked_sizes(site, "dilations", rank(), 1)),
        pads(checked_sizes(site, "pads", 2 * rank(), 0)),
        auto_pad(site.text("auto_pad", "NOTSET")) {
    if (rank() < 1 || rank() > 3) {
      throw Refusal(fmt::format("it has {} spatial axes", rank()), "Use 1D, 2D or 3D layers");
    }
    if (!same() && auto_pad != "NOTSET" && auto_pad != "VALID" && !auto_pad.empty()) {
      refuse_malformed(fmt::format("its auto_pad '{}' is unknown", auto_pad));
    }
    if ((same() || auto_pad == "VALID") && std::ranges::max(pads) > 0) {
      refuse_malformed("it has both auto_pad and pads");
    }
  }

  size_t rank() const { return kernel.size(); }
  bool same() const { return auto_pad == "SAME_UPPER" || auto_pad == "SAME_LOWER"; }
  int64_t span(size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }

  void split_padding(size_t axis, int64_t total) {
    pads[axis] = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
    pads[axis + rank()] = total - pads[axis];
  }

  /// Settles auto_pad for a convolution or pool on a channel-first input.
  void pad_automatically(const Sizes& input) {
    for (size_t axis = 0; same() && axis < rank(); ++axis) {
      const int64_t size = input[axis + 2];
      const int64_t reach = (ceil_div(size, strides[axis]) - 1) * strides[axis] + span(axis);
      split_padding(axis, std::max<int64_t>(reach - size, 0));
    }
  }

  /// `stored` gives the map's axis for each of the node's.
  Window on(const std::vector<int>& stored) const {
    Window window;
    for (size_t axis = 0; axis < rank(); ++axis) {
      window.kernel[stored[axis]] = kernel[axis];
      window.stride[stored[axis]] = strides[axis];
      window.dilation[stored[axis]] = kernel[axis] > 1 ? dilations[axis] : 1;
      window.pad_begin[stored[axis]] = pads[axis];
      window.pad_end[stored[axis]] = pads[axis + rank()];
    }
    return window;
  }
};

std::vector<int> claim_window_axes(const View& input, AxisGroups& groups, size_t rank) {
  if (input.dims.size() != rank + 2) {
    refuse_malformed(
        fmt::format("its window is {}D and its input is {}", rank, to_text(input.dims)));
  }
  std::vector<int> stored;
  for (int axis = 2; axis < input.dims.size(); ++axis) {
    stored.push_back(claim_spatial_axis(groups, axis));
  }
  return stored;
}

void check_conv_limits(Site& site, const Sizes& kernel, int64_t input_channels, bool dense) {
  if (std::ranges::max(kernel) > isa::kMostKernel) {
    site.block({fmt::format("{} {}, past the engine's limit of {} along an axis",
                            dense ? "it reads a flattened map of" : "its kernel is",
                            to_text(kernel), isa::kMostKernel),
                dense ? "Pool the map before flattening it" : "Use a smaller kernel", dense});
  }
  if (input_channels > isa::kMostInputChannels) {
    site.block({fmt::format("it has {} input channels, past the engine's limit of {}",
                            input_channels, isa::kMostInputChannels),
                "Use a narrower layer"});
  }
}

/// Settles a ConvTranspose's pads, and returns its output's size along each of its axes.
Sizes transposed_sizes(const Site& site, WindowAttributes& window, const Sizes& input) {
  const Sizes extra = checked_sizes(site, "output_padding", window.rank(), 0);
  Sizes wanted = site.attribute<Sizes>("output_shape").value_or(Sizes{});
  if (wanted.size() == window.rank() + 2) {
    wanted.erase(wanted.begin(), wanted.begin() + 2);
  }
  if (!wanted.empty() && (wanted.size() != window.rank() || std::ranges::min(wanted) < 1)) {
    refuse_malformed(fmt::format("its output_shape {} does not suit it", to_text(wanted)));
  }
  Sizes sizes;
  for (size_t axis = 0; axis < window.rank(); ++axis) {
    const int64_t natural = (input[axis + 2] - 1) * window.strides[axis] + window.span(axis);
    const int64_t full = natural + extra[axis];
    int64_t size = full - window.pads[axis] - window.pads[axis + window.rank()];
    if (!wanted.empty() || window.same()) {
      size = wanted.empty() ? input[axis + 2] * window.strides[axis] : wanted[axis];
      window.split_padding(axis, std::max<int64_t>(full - size, 0));
    }
    const int64_t padding = size + window.pads[axis] + window.pads[axis + window.rank()] - natural;
    if (padding >= window.strides[axis] || (window.same() && size > full)) {
      throw Refusal("its output is larger than its kernel and strides reach",
                    "Give explicit pads, and an output_padding below the stride");
    }
    sizes.push_back(size);
  }
  return sizes;
}

/// From ONNX's order to [output][input within its group][kd][kh][kw].
std::vector<float> conv_weights(const Constant& weights, const ConvGeometry& geometry,
                                const std::vector<int>& stored) {
  const Sizes given = strides_of(weights.dims);
  const int64_t rows = weights.dims[0] / geometry.groups;
  const auto [depth, height, width] = geometry.window.kernel;
  Sizes dims{geometry.groups, rows, weights.dims[1], depth, height, width};
  Sizes strides{rows * given[0], given[0], given[1], 0, 0, 0};
  for (size_t axis = 0; axis < stored.size(); ++axis) {
    strides[3 + stored[axis]] = given[2 + axis];
  }
  if (geometry.transposed) {
    std::swap(dims[1], dims[2]);
    std::swap(strides[1], strides[2]);
  }
  return rearranged(weights.reals, dims, strides);
}

void convolution(Site& site) {
  const bool transposed = site.type() == "ConvTranspose";
  const Constant& weights = site.weights(1);
  const int64_t groups = site.integer("group", 1);
  if (weights.dims.size() < 3 || groups < 1 || weights.dims[0] % groups != 0) {
    refuse_malformed(
        fmt::format("its weights {} do not suit {} groups", to_text(weights.dims), groups));
  }
  WindowAttributes window(site, {weights.dims.begin() + 2, weights.dims.end()});
  if (site.attribute<Sizes>("kernel_shape").value_or(window.kernel) != window.kernel) {
    refuse_malformed("its kernel_shape is not that of its weights " + to_text(weights.dims));
  }
  const int64_t input_channels = transposed ? weights.dims[0] : weights.dims[1] * groups;
  Shape shape{transposed ? weights.dims[1] * groups : weights.dims[0]};
  check_conv_limits(site, window.kernel, input_channels, false);
  if (std::ranges::max(window.dilations) > isa::kMostDilation) {
    site.block({fmt::format("its dilations {} are past the engine's limit of {}",
                            to_text(window.dilations), isa::kMostDilation),
                "Use a smaller dilation"});
  }
  site.reserve(weights.dims);
  Conv conv{.bias = site.has_input(2) ? site.weights(2).reals : std::vector<float>(shape.channels)};
  if (std::ssize(conv.bias) != shape.channels) {
    refuse_malformed(
        fmt::format("it has {} biases for {} outputs", conv.bias.size(), shape.channels));
  }

  const View input = site.view(0);
  AxisGroups axes = input.groups();
  const std::vector<int> stored = claim_window_axes(input, axes, window.rank());
  claim_channel_axis(input, axes, 1);
  if (input.shape.channels != input_channels) {
    refuse_malformed(fmt::format("its weights take {} channels and its input is {}", input_channels,
                                 to_text(input.dims)));
  }
  if (transposed) {
    const Sizes sizes = transposed_sizes(site, window, input.dims);
    shape.extent = input.shape.extent;
    for (size_t axis = 0; axis < stored.size(); ++axis) {
      shape.extent[stored[axis]] = sizes[axis];
    }
  } else {
    window.pad_automatically(input.dims);
    shape.extent = output_extent(window.on(stored), input.shape.extent);
  }
  conv.geometry = {window.on(stored), groups, transposed};
  conv.weights = conv_weights(weights, conv.geometry, stored);
  site.define(input.regrouped(site.emit(std::move(conv), {input.tensor}, shape), shape, axes));
}

/// Multiplies the input's last axis by a matrix, as a convolution that spans what that axis holds.
View apply_dense(Site& site, const View& input, const Constant& matrix, bool outputs_first) {
  if (matrix.dims.size() != 2) {
    throw Refusal(fmt::format("its weights {} are not one matrix", to_text(matrix.dims)),
                  "Write it as a dense layer or a grouped convolution");
  }
  const int64_t outputs = matrix.dims[outputs_first ? 0 : 1];
  const int64_t features = matrix.dims[outputs_first ? 1 : 0];
  if (input.dims.empty() || input.dims.back() != features) {
    refuse_malformed(
        fmt::format("it takes {} features and its input is {}", features, to_text(input.dims)));
  }
  AxisGroups groups = input.groups();
  const std::vector<int> spanned = std::exchange(groups.back(), {kChannel});
  if (std::ranges::count(spanned, kBatch) > 0 ||
      (input.shape.channels > 1 && std::ranges::count(spanned, kChannel) == 0)) {
    refuse_layout("the axis that it multiplies does not hold the channels of one sample");
  }

  Conv conv{.bias = std::vector<float>(outputs)};
  Shape shape{outputs, input.shape.extent};
  // Indexed like the stored axes, with the outputs in the batch's place.
  Sizes dims{outputs, 1, 1, 1, 1};
  Sizes strides{outputs_first ? features : 1, 0, 0, 0, 0};
  for (const int axis : spanned) {
    dims[axis] = input.size_of(axis);
    strides[axis] = input.stride_of(axis) * (outputs_first ? 1 : outputs);
    if (axis != kChannel) {
      conv.geometry.window.kernel[axis - kDepth] = std::exchange(shape.extent[axis - kDepth], 1);
    }
  }
  check_conv_limits(site, {dims.begin() + kDepth, dims.end()}, input.shape.channels, true);
  site.reserve(dims);
  conv.weights = rearranged(matrix.reals, dims, strides);
  conv.dense = shape.positions() == 1;
  return input.regrouped(site.emit(std::move(conv), {input.tensor}, shape), shape, groups);
}

void matrix_product(Site& site) {
  const Constant& matrix = site.weights(1);
  site.define(apply_dense(site, site.view(0), matrix, false));
}

void gemm(Site& site) {
  const Constant& matrix = site.weights(1);
  const Constant bias = site.has_input(2) ? site.weights(2) : real_constant({}, {0});
  View input = site.view(0);
  if (input.dims.size() != 2) {
    refuse_malformed(fmt::format("its input {} is not a matrix", to_text(input.dims)));
  }
  if (site.integer("transA", 0) != 0) {
    input = transposed(input, {1, 0});
  }
  const View product = apply_dense(site, input, matrix, site.integer("transB", 0) != 0);
  const float alpha = site.real("alpha", 1);
  const float beta = site.real("beta", 1);
  std::vector<float> shift = per_channel(product, bias.dims, bias.reals);
  std::ranges::transform(shift, shift.begin(), [&](float value) { return beta * value; });
  site.define(apply_affine(site, product, {per_channel(product, alpha), shift}, "/bias"));
}

void check_max_pool_taps(Site& site, const Sizes& kernel) {
  if (element_count(kernel) > kMaxWindowTaps) {
    site.block({fmt::format("its window {} is past the engine's limit of {} taps", to_text(kernel),
                            kMaxWindowTaps),
                "Take the maximum in several steps, such as one axis at a time"});
  }
}

/// With ceil_mode, a last partial window counts unless it starts in the end padding.
Dims pooled_extent(const Window& window, const Dims& input, bool ceil_mode) {
  Window reaching = window;
  for (int axis = 0; ceil_mode && axis < 3; ++axis) {
    reaching.pad_end[axis] += window.stride[axis] - 1;
  }
  Dims extent = output_extent(reaching, input);
  for (int axis = 0; ceil_mode && axis < 3; ++axis) {
    if ((extent[axis] - 1) * window.stride[axis] >= input[axis] + window.pad_begin[axis]) {
      --extent[axis];
    }
  }
  return extent;
}

void require_input_in_every_window(const Window& window, const Dims& input, const Dims& output) {
  for (int axis = 0; axis < 3; ++axis) {
    for (const PoolReach& reach : pool_reaches(window, axis, input[axis], output[axis])) {
      if (reach.taps == 0) {
        throw Refusal("one of its windows holds only padding", "Use less padding");
      }
    }
  }
}

/// Emits a pool, unless it would change nothing.
View apply_pool(Site& site, const View& input, const AxisGroups& groups, const Window& window,
                bool maximum) {
  const bool ceil_mode = site.integer("ceil_mode", 0) != 0;
  const Shape shape{input.shape.channels, pooled_extent(window, input.shape.extent, ceil_mode)};
  if (volume(window.kernel) == 1 && window.pad_begin == Dims{} && window.pad_end == Dims{} &&
      shape == input.shape) {
    return input.regrouped(input.tensor, shape, groups);
  }
  const bool count_padding = site.integer("count_include_pad", 0) != 0;
  const Operator pool = maximum ? Operator(MaxPool{window}) : AveragePool{window, count_padding};
  const TensorId output = site.emit(pool, {input.tensor}, shape);
  require_input_in_every_window(window, input.shape.extent, shape.extent);
  return input.regrouped(output, shape, groups);
}

void pool(Site& site) {
  const bool maximum = site.type() == "MaxPool";
  const size_t rank = site.required<Sizes>("kernel_shape").size();
  WindowAttributes window(site, checked_sizes(site, "kernel_shape", rank, 1));
  if (maximum) {
    check_max_pool_taps(site, window.kernel);
  }
  const View input = site.view(0);
  AxisGroups groups = input.groups();
  const std::vector<int> stored = claim_window_axes(input, groups, rank);
  window.pad_automatically(input.dims);
  site.define(apply_pool(site, input, groups, window.on(stored), maximum));
}

void define_reduced(Site& site, const std::vector<int>& axes, bool keep_axes) {
  const bool maximum = site.type() == "ReduceMax" || site.type() == "GlobalMaxPool";
  View input = site.view(0);
  for (const int axis : axes) {
    if (maximum && input.is_channel_axis(axis)) {
      input = channel_maximum(site, input);
    } else if (input.is_channel_axis(axis)) {
      const Sizes channels = sequence(0, input.shape.channels);
      const float share = 1 / static_cast<float>(channels.size());
      input = mix_channels(site, input, axis, {channels}, site.type() == "ReduceSum" ? 1 : share);
    }
  }
  const AxisGroups groups = input.groups();
  Window window;
  for (const int axis : axes) {
    for (const int stored : groups[axis]) {
      if (stored < kDepth) {
        throw Refusal(fmt::format("it reduces axis {}, which holds the {}", axis,
                                  stored == kBatch ? "batch" : "channels"),
                      "Reduce spatial axes, or the channels by themselves", true);
      }
      window.kernel[stored - kDepth] = input.size_of(stored);
    }
  }
  if (maximum) {
    check_max_pool_taps(site, {window.kernel.begin(), window.kernel.end()});
  }
  View output = apply_pool(site, input, groups, window, maximum);
  if (site.type() == "ReduceSum") {
    output = apply_scale(site, output, static_cast<float>(volume(window.kernel)), "/count");
  }
  for (int axis = static_cast<int>(output.dims.size()) - 1; !keep_axes && axis >= 0; --axis) {
    if (std::ranges::count(axes, axis) > 0) {
      output.dims.erase(output.dims.begin() + axis);
    }
  }
  site.define(output);
}

std::vector<int> axes_from(int first, const Site& site) {
  const Sizes axes = sequence(first, std::max<int64_t>(std::ssize(site.dims(0)) - first, 0));
  return {axes.begin(), axes.end()};
}

void global_pool(Site& site) {
  define_reduced(site, axes_from(2, site), true);
}

void reduce(Site& site) {
  const Sizes given = site.integers("axes", 1).value_or(Sizes{});
  const bool all = given.empty() && site.integer("noop_with_empty_axes", 0) == 0;
  define_reduced(site, all ? axes_from(0, site) : checked_axes(given, std::ssize(site.dims(0))),
                 site.integer("keepdims", 1) != 0);
}

}  // namespace

// storage_order concerns only MaxPool's second output, which is refused.
const std::vector<Rule> kWindowRules{
    {"AveragePool", "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides",
     pool},
    {"Conv", "auto_pad dilations group kernel_shape pads strides", convolution},
    {"ConvTranspose",
     "auto_pad dilations group kernel_shape output_padding output_shape pads strides", convolution},
    {"Gemm", "alpha beta transA transB", gemm},
    {"GlobalAveragePool", "", global_pool},
    {"GlobalMaxPool", "", global_pool},
    {"MatMul", "", matrix_product},
    {"MaxPool", "auto_pad ceil_mode dilations kernel_shape pads storage_order strides", pool},
    {"ReduceMax", "axes keepdims noop_with_empty_axes", reduce},
    {"ReduceMean", "axes keepdims noop_with_empty_axes", reduce},
    {"ReduceSum", "axes keepdims noop_with_empty_axes", reduce},
};

View mix_channels(Site& site, const View& input, int logical_axis,
                  const std::vector<Sizes>& sources, float weight) {
  const Shape shape{std::ssize(sources), input.shape.extent};
  const int64_t inputs = input.shape.channels;
  check_conv_limits(site, {1}, inputs, false);
  site.reserve({shape.channels, inputs});
  Conv conv{.weights = std::vector<float>(shape.channels * inputs),
            .bias = std::vector<float>(shape.channels)};
  for (int64_t output = 0; output < shape.channels; ++output) {
    for (const int64_t source : sources[output]) {
      conv.weights[output * inputs + source] = weight;
    }
  }
  site.note(
      "picking, padding or summing channels becomes a 1x1 convolution, which is counted "
      "and pruned like any other");
  AxisGroups groups = input.groups();
  claim_channel_axis(input, groups, logical_axis);
  return input.regrouped(site.emit(std::move(conv), {input.tensor}, shape), shape, groups);
}

}  // namespace voxsmith::onnx_io
