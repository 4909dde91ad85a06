#include "optimize/quantize/expansion.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/integers.hpp"
#include "ir/integer/engine_scales.hpp"
#include "optimize/quantize/intensity_window.hpp"
#include "optimize/quantize/rewriter.hpp"

namespace voxsmith::calibrate {
namespace {

bool needs_expansion(const Graph& graph, const Node& node) {
  const Shape& output = graph.tensors[node.output];
  if (std::holds_alternative<Add>(node.op)) {
    return graph.tensors[node.inputs[1]] != output;
  }
  if (std::holds_alternative<Multiply>(node.op)) {
    return graph.tensors[node.inputs[1]].channels != output.channels;
  }
  const auto* pool = std::get_if<AveragePool>(&node.op);
  return pool != nullptr && volume(pool->window.kernel) > kMaxWindowTaps &&
         !is_summed_mean(*pool, graph.tensors[node.inputs[0]]);
}

TensorId repeat_channels(Rewriter& rewriter, TensorId tensor, int64_t channels) {
  const Shape shape = rewriter.shape(tensor);
  if (shape.channels == channels) {
    return tensor;
  }
  const Conv copy{.weights = std::vector<float>(channels, 1),
                  .bias = std::vector<float>(channels, 0)};
  return rewriter.add("broadcast", copy, {tensor}, Shape{channels, shape.extent});
}

TensorId repeat_positions(Rewriter& rewriter, TensorId tensor, const Dims& extent) {
  for (int axis = 2; axis >= 0; --axis) {
    Shape shape = rewriter.shape(tensor);
    if (shape.extent[axis] != extent[axis]) {
      shape.extent[axis] = extent[axis];
      const Resample copy{axis, std::vector<Resample::Tap>(shape.extent[axis])};
      tensor = rewriter.add("broadcast", copy, {tensor}, shape);
    }
  }
  return tensor;
}

/// The mean of a whole axis, in equal runs. The last run is filled with zeros.
TensorId long_mean(Rewriter& rewriter, const Node& node, TensorId tensor, const Window& whole,
                   int axis) {
  Shape shape = rewriter.shape(tensor);
  const int64_t length = shape.extent[axis];
  if (whole.kernel[axis] != length || whole.pad_begin[axis] != 0 || whole.pad_end[axis] != 0) {
    throw InputError(fmt::format("node '{}'", node.name),
                     fmt::format("its window has {} taps along one axis, and only the mean of a "
                                 "whole axis may have more than {}",
                                 whole.kernel[axis], kMaxWindowTaps),
                     "Split it into two pools");
  }
  int64_t divisor = 1;
  while (shape.extent[axis] > 1) {
    const int64_t runs = ceil_div(shape.extent[axis], kMaxWindowTaps);
    Window part;
    part.kernel[axis] = ceil_div(shape.extent[axis], runs);
    part.stride[axis] = runs > 1 ? part.kernel[axis] : 1;
    part.pad_end[axis] = runs * part.kernel[axis] - shape.extent[axis];
    divisor *= part.kernel[axis];
    shape.extent[axis] = runs;
    tensor = rewriter.add("part", AveragePool{part, true}, {tensor}, shape);
  }
  if (divisor == length) {
    return tensor;
  }
  const auto correction = static_cast<float>(static_cast<double>(divisor) / length);
  const Affine affine{std::vector<float>(shape.channels, correction),
                      std::vector<float>(shape.channels, 0)};
  return rewriter.add("part", affine, {tensor}, shape);
}

/// A box's mean is the mean of its rows' means, under either rule for the divisor.
void split_mean(Rewriter& rewriter, const Node& node, const AveragePool& pool) {
  const Window& whole = pool.window;
  TensorId tensor = node.inputs[0];
  for (int axis = 2; axis >= 0;) {
    if (whole.kernel[axis] > kMaxWindowTaps) {
      tensor = long_mean(rewriter, node, tensor, whole, axis--);
      continue;
    }
    Window part;
    Shape shape = rewriter.shape(tensor);
    for (; axis >= 0 && volume(part.kernel) * whole.kernel[axis] <= kMaxWindowTaps; --axis) {
      part.kernel[axis] = whole.kernel[axis];
      part.stride[axis] = whole.stride[axis];
      part.dilation[axis] = whole.dilation[axis];
      part.pad_begin[axis] = whole.pad_begin[axis];
      part.pad_end[axis] = whole.pad_end[axis];
      shape.extent[axis] = rewriter.shape(node.output).extent[axis];
    }
    if (part != Window{}) {
      tensor = rewriter.add("part", AveragePool{part, pool.count_padding}, {tensor}, shape);
    }
  }
}

/// Appends the nodes that replace one node.
void expand(Rewriter& rewriter, const Node& node) {
  if (const auto* pool = std::get_if<AveragePool>(&node.op)) {
    split_mean(rewriter, node, *pool);
    return;
  }
  const Shape output = rewriter.shape(node.output);
  TensorId widened = repeat_channels(rewriter, node.inputs[1], output.channels);
  if (std::holds_alternative<Add>(node.op)) {
    widened = repeat_positions(rewriter, widened, output.extent);
  }
  rewriter.add("whole", node.op, {node.inputs[0], widened});
}

}  // namespace

std::optional<Graph> expand_for_integers(const Graph& graph) {
  std::optional<Graph> windowed = with_plain_windows(graph);
  const Graph& source = windowed ? *windowed : graph;
  std::optional<Graph> expanded =
      rewrite(source, [&](const Node& node) { return needs_expansion(source, node); }, expand);
  return expanded ? std::move(expanded) : std::move(windowed);
}

}  // namespace voxsmith::calibrate
