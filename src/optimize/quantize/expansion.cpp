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

/// Appends the nodes that replace one node.
class Expander {
 public:
  Expander(Rewriter& rewriter, const Node& node)
      : rewriter_(rewriter), node_(node), output_(rewriter.shape(node.output)) {}

  void expand() {
    if (const auto* pool = std::get_if<AveragePool>(&node_.op)) {
      split_mean(*pool);
      return;
    }
    TensorId widened = repeat_channels(node_.inputs[1]);
    if (std::holds_alternative<Add>(node_.op)) {
      widened = repeat_positions(widened);
    }
    rewriter_.add("whole", node_.op, {node_.inputs[0], widened});
  }

 private:
  TensorId repeat_channels(TensorId tensor) {
    const Shape shape = rewriter_.shape(tensor);
    if (shape.channels == output_.channels) {
      return tensor;
    }
    const Conv copy{.weights = std::vector<float>(output_.channels, 1),
                    .bias = std::vector<float>(output_.channels, 0)};
    return rewriter_.add("broadcast", copy, {tensor}, Shape{output_.channels, shape.extent});
  }

  TensorId repeat_positions(TensorId tensor) {
    for (int axis = 2; axis >= 0; --axis) {
      Shape shape = rewriter_.shape(tensor);
      if (shape.extent[axis] != output_.extent[axis]) {
        shape.extent[axis] = output_.extent[axis];
        const Resample copy{axis, std::vector<Resample::Tap>(shape.extent[axis])};
        tensor = rewriter_.add("broadcast", copy, {tensor}, shape);
      }
    }
    return tensor;
  }

  /// A box's mean is the mean of its rows' means, under either rule for the divisor.
  void split_mean(const AveragePool& pool) {
    const Window& whole = pool.window;
    TensorId tensor = node_.inputs[0];
    for (int axis = 2; axis >= 0;) {
      if (whole.kernel[axis] > kMaxWindowTaps) {
        tensor = long_mean(tensor, whole, axis--);
        continue;
      }
      Window part;
      Shape shape = rewriter_.shape(tensor);
      for (; axis >= 0 && volume(part.kernel) * whole.kernel[axis] <= kMaxWindowTaps; --axis) {
        part.kernel[axis] = whole.kernel[axis];
        part.stride[axis] = whole.stride[axis];
        part.dilation[axis] = whole.dilation[axis];
        part.pad_begin[axis] = whole.pad_begin[axis];
        part.pad_end[axis] = whole.pad_end[axis];
        shape.extent[axis] = output_.extent[axis];
      }
      if (part != Window{}) {
        tensor = rewriter_.add("part", AveragePool{part, pool.count_padding}, {tensor}, shape);
      }
    }
  }

  /// The mean of a whole axis, in equal runs. The last run is filled with zeros.
  TensorId long_mean(TensorId tensor, const Window& whole, int axis) {
    Shape shape = rewriter_.shape(tensor);
    const int64_t length = shape.extent[axis];
    if (whole.kernel[axis] != length || whole.pad_begin[axis] != 0 || whole.pad_end[axis] != 0) {
      throw InputError(fmt::format("node '{}'", node_.name),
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
      tensor = rewriter_.add("part", AveragePool{part, true}, {tensor}, shape);
    }
    if (divisor == length) {
      return tensor;
    }
    const auto correction = static_cast<float>(static_cast<double>(divisor) / length);
    const Affine affine{std::vector<float>(shape.channels, correction),
                        std::vector<float>(shape.channels, 0)};
    return rewriter_.add("part", affine, {tensor}, shape);
  }

  Rewriter& rewriter_;
  const Node& node_;
  Shape output_;
};

}  // namespace

std::optional<Graph> expand_for_integers(const Graph& graph) {
  std::optional<Graph> windowed = with_plain_windows(graph);
  std::optional<Graph> expanded = rewrite(
      windowed ? *windowed : graph,
      [&](const Node& node) { return needs_expansion(windowed ? *windowed : graph, node); },
      [](Rewriter& rewriter, const Node& node) { Expander(rewriter, node).expand(); });
  return expanded ? std::move(expanded) : std::move(windowed);
}

}  // namespace voxsmith::calibrate
