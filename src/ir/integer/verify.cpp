#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "base/integers.hpp"
#include "base/strided.hpp"
#include "ir/integer/engine_scales.hpp"
#include "ir/integer/quantized_graph.hpp"

namespace voxsmith {
namespace {

// Far past any real model, and low enough that no product of two sizes overflows.
constexpr int64_t kMostSize = int64_t{1} << 26;
constexpr double kMostElements = 0x1p34;

void require(bool holds, const char* what) {
  if (!holds) {
    throw std::logic_error(what);
  }
}

bool within(const Dims& dims, int64_t least) {
  return std::ranges::all_of(dims,
                             [&](int64_t size) { return size >= least && size <= kMostSize; });
}

bool is_int8(int32_t value) {
  return value >= -128 && value <= 127;
}

bool fits_signed(int64_t value, int bits) {
  return value >= -(int64_t{1} << (bits - 1)) && value < (int64_t{1} << (bits - 1));
}

template <class Real>
bool finite_values(const std::vector<Real>& values, int64_t count) {
  return std::ssize(values) == count &&
         std::ranges::all_of(values, [](Real value) { return std::isfinite(value); });
}

double real_volume(const Dims& dims) {
  return static_cast<double>(dims[0]) * static_cast<double>(dims[1]) * static_cast<double>(dims[2]);
}

void verify_tensor(const QuantizedTensor& tensor) {
  const Shape& shape = tensor.shape;
  require(shape.channels >= 1 && shape.channels <= kMostSize && within(shape.extent, 1) &&
              real_volume(shape.extent) * static_cast<double>(shape.channels) <= kMostElements,
          "a tensor's size is out of range");
  require(std::isfinite(tensor.scale) && tensor.scale > 0 && is_int8(tensor.zero_point),
          "a tensor's scale or zero point is out of range");
}

void verify_window(const Window& window) {
  require(within(window.kernel, 1) && within(window.stride, 1) && within(window.dilation, 1) &&
              within(window.pad_begin, -kMostSize) && within(window.pad_end, -kMostSize) &&
              real_volume(window.kernel) <= kMostElements,
          "its window is out of range");
}

void verify_port(const Port& port, const Shape& shape) {
  double elements = 1;
  for (const int64_t size : port.dims) {
    require(size >= 1, "a port has an empty axis");
    elements *= static_cast<double>(size);
  }
  const std::array sizes{shape.channels, shape.extent[0], shape.extent[1], shape.extent[2]};
  double last = 0;
  for (int axis = 0; axis < 4; ++axis) {
    require(port.strides[axis] >= 0, "a port has a negative stride");
    last += static_cast<double>(sizes[axis] - 1) * static_cast<double>(port.strides[axis]);
  }
  require(elements == static_cast<double>(shape.elements()) && last < elements,
          "a port's layout does not match its tensor");
}

class NodeVerifier {
 public:
  NodeVerifier(const QuantizedGraph& graph, const QuantizedNode& node)
      : graph_(graph),
        node_(node),
        input_(graph.tensors[node.inputs[0]].shape),
        output_(graph.tensors[node.output].shape) {}

  void operator()(const QuantizedConv& conv) const {
    const auto& [window, groups, transposed] = conv.geometry;
    require(node_.inputs.size() == 1 || (node_.inputs.size() == 2 && shape(1) == output_),
            "its residual does not have the output's shape");
    verify_window(window);
    require(groups >= 1 && input_.channels % groups == 0 && output_.channels % groups == 0,
            "its groups do not divide its channels");
    require(transposed || output_.extent == output_extent(window, input_.extent),
            "its output's extent does not follow from its window");
    const int64_t channel_pairs = output_.channels * (input_.channels / groups);
    require(static_cast<double>(conv.weights.size()) ==
                    static_cast<double>(channel_pairs) * real_volume(window.kernel) &&
                std::ssize(conv.scales) == output_.channels,
            "it has the wrong number of weights or scales");
    require(std::ranges::find(conv.weights, -128) == conv.weights.end(), "it has a weight of -128");
    for (const isa::ChannelScale& scale : conv.scales) {
      require(scale.shift <= isa::kMaxExtraShift, "a channel's shift is out of range");
    }
    require(fits_signed(conv.residual_multiplier, isa::kResidualMultiplierBits),
            "its residual multiplier is out of range");
    verify_range(conv.range);
  }

  void operator()(const MaxPool& pool) const {
    verify_pool(pool.window);
    verify_shared_scale();
  }

  void operator()(const QuantizedAverage& average) const {
    verify_pool(average.pool.window);
    require(volume(average.pool.window.kernel) <= kMaxWindowTaps, "its window is too large");
    require(std::isfinite(average.rescale) && average.rescale > 0, "its rescale is out of range");
    verify_range(average.range);
  }

  void operator()(const QuantizedResample& quantized) const {
    const int axis = quantized.resample.axis;
    const std::vector<Resample::Tap>& taps = quantized.resample.taps;
    require(axis >= 0 && axis < 3, "its axis is out of range");
    Shape expected = input_;
    expected.extent[axis] = std::ssize(taps);
    verify_unary(expected);
    for (const auto& [source, fraction] : taps) {
      require(fraction >= 0 && fraction <= 1 && source >= 0 &&
                  source < input_.extent[axis] - (fraction > 0 ? 1 : 0),
              "a tap lies outside its input");
    }
    verify_shared_scale();
  }

  void operator()(const QuantizedPad& pad) const {
    require(within(pad.begin, -kMostSize) && within(pad.end, -kMostSize), "its pads are too large");
    Shape expected = input_;
    for (int axis = 0; axis < 3; ++axis) {
      expected.extent[axis] += pad.begin[axis] + pad.end[axis];
    }
    verify_unary(expected);
    verify_shared_scale();
  }

  void operator()(const Concat& /*concat*/) const {
    int64_t channels = 0;
    for (size_t index = 0; index < node_.inputs.size(); ++index) {
      require(shape(index).extent == output_.extent, "its inputs differ in extent");
      channels += shape(index).channels;
    }
    require(channels == output_.channels, "its channels do not add up");
    verify_shared_scale();
  }

  void operator()(const QuantizedTable& /*table*/) const { verify_unary(input_); }

  void operator()(const QuantizedMultiply& multiply) const {
    require(node_.inputs.size() == 2 && input_ == output_ && shape(1).channels == output_.channels,
            "its inputs do not match its output");
    for (int axis = 0; axis < 3; ++axis) {
      require(shape(1).extent[axis] == 1 || shape(1).extent[axis] == output_.extent[axis],
              "its second input does not broadcast");
    }
    require(fits_signed(multiply.scale.weight, isa::kVectorWeightBits) &&
                multiply.scale.shift >= 0 && multiply.scale.shift <= isa::kMaxVectorShift,
            "its scale is out of range");
    verify_range(multiply.range);
  }

  void operator()(const QuantizedNormalize& normalize) const {
    verify_unary(input_);
    const int64_t channels = output_.channels;
    require(normalize.groups >= 1 && channels % normalize.groups == 0,
            "its groups do not divide its channels");
    require(std::isfinite(normalize.epsilon) && normalize.epsilon >= 0 &&
                finite_values(normalize.gain, channels) &&
                finite_values(normalize.offset, channels) &&
                finite_values(normalize.slope, channels),
            "it lacks a finite coefficient");
    require(!normalize.on_engine || engine_can_normalize(normalize, input_),
            "it is beyond the engine's range");
    verify_range(normalize.range);
  }

  void operator()(const QuantizedMean& mean) const {
    verify_unary({input_.channels, {1, 1, 1}});
    require(engine_can_sum(input_), "its input is too large");
    require(std::isfinite(mean.rescale) && mean.rescale > 0, "its rescale is out of range");
    verify_range(mean.range);
  }

 private:
  const Shape& shape(size_t index) const { return graph_.tensors[node_.inputs[index]].shape; }

  void verify_unary(const Shape& expected) const {
    require(node_.inputs.size() == 1 && output_ == expected,
            "its output's shape does not follow from its input's");
  }

  void verify_pool(const Window& window) const {
    verify_window(window);
    verify_unary({input_.channels, output_.extent});
    for (int axis = 0; axis < 3; ++axis) {
      const int64_t padded = input_.extent[axis] + window.pad_begin[axis] + window.pad_end[axis];
      require(output_.extent[axis] <= ceil_div(padded - window.span(axis), window.stride[axis]) + 1,
              "its output's extent does not follow from its window");
    }
  }

  void verify_range(const isa::OutputRange& range) const {
    require(is_int8(range.min) && is_int8(range.max) && range.min <= range.max &&
                range.zero_point == graph_.tensors[node_.output].zero_point,
            "its output range is inconsistent");
  }

  void verify_shared_scale() const {
    const QuantizedTensor& output = graph_.tensors[node_.output];
    for (const TensorId input : node_.inputs) {
      require(graph_.tensors[input].scale == output.scale &&
                  graph_.tensors[input].zero_point == output.zero_point,
              "its inputs and output do not share a scale");
    }
  }

  const QuantizedGraph& graph_;
  const QuantizedNode& node_;
  Shape input_;
  Shape output_;
};

enum class State : uint8_t { kUnknown, kUnwritten, kInput, kComputed, kOutput };

}  // namespace

Shape given_shape(const QuantizedGraph& graph, const QuantizedInput& input) {
  const Shape& shape = graph.tensors.at(input.port.tensor).shape;
  return input.sources.empty()
             ? shape
             : Shape{element_count(input.port.dims) / shape.positions(), shape.extent};
}

void verify(const QuantizedGraph& graph) {
  require(!graph.inputs.empty() && !graph.outputs.empty(), "the graph lacks an input or an output");
  std::ranges::for_each(graph.tensors, verify_tensor);
  std::vector<State> states(graph.tensors.size(), State::kUnwritten);
  const auto state = [&](TensorId tensor) {
    return tensor >= 0 && tensor < std::ssize(states) ? states[tensor] : State::kUnknown;
  };

  for (const QuantizedInput& input : graph.inputs) {
    require(state(input.port.tensor) == State::kUnwritten, "an input lacks a tensor of its own");
    states[input.port.tensor] = State::kInput;
    const Shape& shape = graph.tensors[input.port.tensor].shape;
    const Shape given = given_shape(graph, input);
    verify_port(input.port, given);
    const auto is_given = [&](int64_t source) { return source >= 0 && source < given.channels; };
    require(input.sources.empty() || (std::ssize(input.sources) == shape.channels &&
                                      std::ranges::all_of(input.sources, is_given)),
            "an input copies a channel that it lacks");
    require(
        finite_values(input.gain, shape.channels) && finite_values(input.offset, shape.channels),
        "an input lacks a finite gain or offset");
  }
  for (const QuantizedNode& node : graph.nodes) {
    try {
      require(!node.inputs.empty(), "it has no input");
      for (const TensorId input : node.inputs) {
        require(state(input) >= State::kInput, "it reads a tensor that nothing has written");
      }
      require(state(node.output) == State::kUnwritten, "it lacks an output tensor of its own");
      states[node.output] = State::kComputed;
      std::visit(NodeVerifier(graph, node), node.op);
    } catch (const std::logic_error& error) {
      throw std::logic_error(fmt::format("node '{}': {}", node.name, error.what()));
    }
  }
  for (const QuantizedOutput& output : graph.outputs) {
    require(state(output.port.tensor) == State::kComputed, "an output lacks a node of its own");
    states[output.port.tensor] = State::kOutput;
    const Shape& shape = graph.tensors[output.port.tensor].shape;
    verify_port(output.port, shape);
    const int64_t count = output.gain.empty() ? 0 : shape.channels;
    require(finite_values(output.gain, count) && finite_values(output.offset, count),
            "an output lacks a finite gain or offset");
  }
}

}  // namespace voxsmith
