#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <unordered_set>

#include "base/strided.hpp"
#include "ir/float/graph.hpp"

namespace voxsmith {
namespace {

void require(bool holds, std::string_view subject, std::string_view rule) {
  if (!holds) {
    throw std::logic_error(fmt::format("inconsistent graph at '{}': expected {}", subject, rule));
  }
}

/// Checks one node's operator against the shapes of its tensors.
class NodeVerifier {
 public:
  NodeVerifier(const Graph& graph, const Node& node)
      : graph_(graph),
        node_(node),
        input_(graph.tensors[node.inputs[0]]),
        output_(graph.tensors[node.output]) {}

  void operator()(const Conv& conv) const {
    const ConvGeometry& geometry = conv.geometry;
    expect_inputs(1);
    expect_valid(geometry.window);
    expect(geometry.groups > 0 && input_.channels % geometry.groups == 0 &&
               output_.channels % geometry.groups == 0,
           "groups that divide the channels");
    const int64_t filter = input_.channels / geometry.groups * volume(geometry.window.kernel);
    expect(std::ssize(conv.weights) == output_.channels * filter, "a weight for each tap");
    expect_per_channel(conv.bias);
    const Dims least = output_extent(geometry, input_.extent);
    for (int axis = 0; axis < 3; ++axis) {
      const int64_t extra = output_.extent[axis] - least[axis];
      expect(geometry.transposed ? extra >= 0 : extra == 0, "the window's output extent");
    }
  }

  void operator()(const Affine& affine) const {
    expect_pointwise();
    expect_per_channel(affine.scale);
    expect_per_channel(affine.shift);
  }

  void operator()(const Clip& clip) const {
    expect_pointwise();
    expect(clip.min <= clip.max, "ordered bounds");
  }

  void operator()(const Leaky& leaky) const {
    expect_pointwise();
    expect_per_channel(leaky.slopes);
  }

  void operator()(const Curve&) const { expect_pointwise(); }
  void operator()(const Softmax&) const { expect_pointwise(); }
  void operator()(const Add&) const { expect_broadcast(); }
  void operator()(const Multiply&) const { expect_broadcast(); }
  void operator()(const MaxPool& pool) const { expect_pool(pool.window); }
  void operator()(const AveragePool& pool) const { expect_pool(pool.window); }

  void operator()(const Pad& pad) const {
    expect_inputs(1);
    Shape padded = input_;
    for (int axis = 0; axis < 3; ++axis) {
      padded.extent[axis] += pad.begin[axis] + pad.end[axis];
    }
    expect(output_ == padded, "the padded shape");
  }

  void operator()(const Concat&) const {
    int64_t channels = 0;
    for (const TensorId input : node_.inputs) {
      expect(graph_.tensors[input].extent == output_.extent, "equal extents");
      channels += graph_.tensors[input].channels;
    }
    expect(output_.channels == channels, "the sum of the inputs' channels");
  }

  void operator()(const Resample& resample) const {
    expect_inputs(1);
    expect(resample.axis >= 0 && resample.axis < 3, "a spatial axis");
    Shape resampled = input_;
    resampled.extent[resample.axis] = std::ssize(resample.taps);
    expect(output_ == resampled, "a tap for each output index");
    for (const Resample::Tap& tap : resample.taps) {
      const int64_t last = tap.source + (tap.fraction != 0 ? 1 : 0);
      expect(tap.source >= 0 && last < input_.extent[resample.axis], "taps inside the input");
    }
  }

  void operator()(const Normalize& normalize) const {
    expect_pointwise();
    expect(normalize.groups > 0 && input_.channels % normalize.groups == 0,
           "groups that divide the channels");
    expect_per_channel(normalize.scale);
    expect_per_channel(normalize.shift);
  }

 private:
  void expect(bool holds, std::string_view rule) const { require(holds, node_.name, rule); }

  void expect_inputs(size_t count) const {
    expect(node_.inputs.size() == count, "another number of inputs");
  }

  void expect_per_channel(const std::vector<float>& values) const {
    expect(std::ssize(values) == output_.channels, "a value for each channel");
  }

  void expect_pointwise() const {
    expect_inputs(1);
    expect(input_ == output_, "the input's shape");
  }

  void expect_broadcast() const {
    expect_inputs(2);
    expect(input_ == output_, "the first input's shape");
    const Shape& second = graph_.tensors[node_.inputs[1]];
    expect(second.channels == 1 || second.channels == input_.channels, "channels that broadcast");
    for (int axis = 0; axis < 3; ++axis) {
      expect(second.extent[axis] == 1 || second.extent[axis] == input_.extent[axis],
             "extents that broadcast");
    }
  }

  void expect_valid(const Window& window) const {
    for (int axis = 0; axis < 3; ++axis) {
      expect(window.kernel[axis] > 0 && window.stride[axis] > 0 && window.dilation[axis] > 0,
             "a positive kernel, stride and dilation");
    }
  }

  void expect_pool(const Window& window) const {
    expect_inputs(1);
    expect_valid(window);
    expect(input_.channels == output_.channels, "the input's channels");
    const Dims least = output_extent(window, input_.extent);
    for (int axis = 0; axis < 3; ++axis) {
      const int64_t extra = output_.extent[axis] - least[axis];
      expect(extra == 0 || extra == 1, "the window's output extent");
    }
  }

  const Graph& graph_;
  const Node& node_;
  const Shape& input_;
  const Shape& output_;
};

void verify_port(const Graph& graph, const Port& port) {
  const Shape& shape = graph.tensors[port.tensor];
  const int64_t elements = element_count(port.dims);
  require(elements == shape.elements(), port.name, "as many elements as its tensor");
  int64_t last = (shape.channels - 1) * port.strides[0];
  for (int axis = 0; axis < 3; ++axis) {
    last += (shape.extent[axis] - 1) * port.strides[axis + 1];
  }
  require(last == elements - 1, port.name, "strides that span its elements");
}

}  // namespace

void verify(const Graph& graph) {
  std::vector<bool> defined(graph.tensors.size());
  const auto exists = [&](TensorId tensor) { return tensor >= 0 && tensor < defined.size(); };
  const auto define = [&](TensorId tensor, std::string_view subject) {
    require(exists(tensor) && !defined[tensor], subject, "a tensor of its own");
    const Shape& shape = graph.tensors[tensor];
    require(shape.channels > 0 && std::ranges::min(shape.extent) > 0, subject, "positive sizes");
    defined[tensor] = true;
  };
  const auto use = [&](TensorId tensor, std::string_view subject) {
    require(exists(tensor) && defined[tensor], subject, "a tensor that is already produced");
  };

  for (const Port& port : graph.inputs) {
    define(port.tensor, port.name);
    verify_port(graph, port);
  }
  std::unordered_set<std::string_view> names;
  for (const Node& node : graph.nodes) {
    require(names.insert(node.name).second, node.name, "a unique name");
    require(!node.inputs.empty(), node.name, "an input");
    for (const TensorId input : node.inputs) {
      use(input, node.name);
    }
    define(node.output, node.name);
    std::visit(NodeVerifier(graph, node), node.op);
  }
  for (const Port& port : graph.outputs) {
    use(port.tensor, port.name);
    verify_port(graph, port);
  }
}

}  // namespace voxsmith
