#include "optimize/train/network.hpp"

#include <ATen/ops/avg_pool3d.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/convolution.h>
#include <ATen/ops/elu.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/leaky_relu.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/max_pool3d.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <cmath>

namespace voxsmith::train {
namespace {

/// oneDNN's kernels are fastest on this layout.
constexpr auto kLayout = at::MemoryFormat::ChannelsLast3d;
constexpr Dims kZeros{};

Dims extent_of(const at::Tensor& batch) {
  return {batch.size(2), batch.size(3), batch.size(4)};
}

/// Negative amounts crop.
at::Tensor padded(const at::Tensor& batch, const Dims& begin, const Dims& end, float value) {
  if (begin == kZeros && end == kZeros) {
    return batch;
  }
  return at::constant_pad_nd(batch, {begin[2], end[2], begin[1], end[1], begin[0], end[0]}, value);
}

/// The padding after `input` with which unpadded windows give exactly `output`.
Dims exact_end(const Window& window, const Dims& input, const Dims& output) {
  Dims end;
  for (int axis = 0; axis < 3; ++axis) {
    end[axis] = (output[axis] - 1) * window.stride[axis] + window.span(axis) - input[axis] -
                window.pad_begin[axis];
  }
  return end;
}

/// Each operator, on a batch. Where one has a special case, that has a much faster gradient.
struct Forward {
  const std::vector<at::Tensor>& inputs;
  const at::Tensor& rows;
  const Shape& output;
  const at::Tensor& input = inputs[0];

  at::Tensor per_channel(const std::vector<float>& values) const {
    return to_tensor(values, input.device()).view({-1, 1, 1, 1});
  }

  at::Tensor operator()(const Conv& conv) const {
    const Window& window = conv.geometry.window;
    const int64_t groups = conv.geometry.groups;
    const std::vector<at::Tensor> parts = rows.split_with_sizes({rows.size(1) - 1, 1}, 1);
    const at::Tensor bias = parts[1].flatten().contiguous();
    const at::Tensor weights = parts[0].reshape(
        {output.channels, -1, window.kernel[0], window.kernel[1], window.kernel[2]});
    if (conv.geometry.transposed) {
      return transposed(conv.geometry, weights) + bias.view({-1, 1, 1, 1});
    }
    if (groups == 1 && output.positions() == 1 && window.kernel == extent_of(input) &&
        window.pad_begin == kZeros && window.dilation == Dims{1, 1, 1}) {
      return at::linear(input.flatten(1), parts[0], bias).view({-1, output.channels, 1, 1, 1});
    }
    if (groups == 1 && volume(window.kernel) == 1 && window.stride == Dims{1, 1, 1} &&
        window.pad_begin == kZeros && window.pad_end == kZeros) {
      return at::linear(input.movedim(1, -1), parts[0], bias).movedim(-1, 1);
    }
    const bool even = window.pad_begin == window.pad_end;
    const Dims end = exact_end(window, extent_of(input), output.extent);
    return at::convolution(
        even ? input : padded(input, window.pad_begin, end, 0), weights.contiguous(kLayout), bias,
        window.stride, even ? window.pad_begin : kZeros, window.dilation, false, kZeros, groups);
  }

  at::Tensor transposed(const ConvGeometry& geometry, const at::Tensor& weights) const {
    const Window& window = geometry.window;
    const at::Tensor by_input =
        weights.unflatten(0, {geometry.groups, -1}).transpose(1, 2).flatten(0, 1);
    const at::Tensor full = at::convolution(input, by_input.contiguous(kLayout), {}, window.stride,
                                            kZeros, window.dilation, true, kZeros, geometry.groups);
    Dims begin;
    Dims end;
    for (int axis = 0; axis < 3; ++axis) {
      begin[axis] = -window.pad_begin[axis];
      end[axis] = output.extent[axis] + window.pad_begin[axis] - full.size(2 + axis);
    }
    return padded(full, begin, end, 0);
  }

  at::Tensor operator()(const Affine& affine) const {
    return input * per_channel(affine.scale) + per_channel(affine.shift);
  }

  at::Tensor operator()(const Clip& clip) const {
    return clip.min == 0 && std::isinf(clip.max) ? input.relu() : input.clamp(clip.min, clip.max);
  }

  at::Tensor operator()(const Leaky& leaky) const {
    if (all_are(leaky.slopes, leaky.slopes[0])) {
      return at::leaky_relu(input, leaky.slopes[0]);
    }
    return input.prelu(to_tensor(leaky.slopes, input.device()));
  }

  at::Tensor operator()(const Curve& curve) const {
    switch (curve.kind) {
      case Curve::kSigmoid:
        return input.sigmoid();
      case Curve::kSwish:
        return input * input.sigmoid();
      case Curve::kHardSigmoid:
        return (input * curve.alpha + curve.beta).clamp(0, 1);
      case Curve::kHardSwish:
        return input * (input / 6 + 0.5).clamp(0, 1);
      case Curve::kElu:
        return at::elu(input, curve.alpha);
      case Curve::kTanh:
        return input.tanh();
      case Curve::kGelu:
        break;
    }
    return at::gelu(input);
  }

  at::Tensor operator()(const Add&) const { return input + inputs[1]; }
  at::Tensor operator()(const Multiply&) const { return input * inputs[1]; }

  at::Tensor operator()(const MaxPool& pool) const {
    const Window& window = pool.window;
    const Dims end = exact_end(window, extent_of(input), output.extent);
    return at::max_pool3d(padded(input, window.pad_begin, end, -INFINITY), window.kernel,
                          window.stride, kZeros, window.dilation);
  }

  /// Sums windows over `batch`, whose first `included` positions of padding are already there.
  at::Tensor window_sums(const at::Tensor& batch, Window window, const Dims& included) const {
    for (int axis = 0; axis < 3; ++axis) {
      window.pad_begin[axis] -= included[axis];
    }
    const at::Tensor whole =
        padded(batch, window.pad_begin, exact_end(window, extent_of(batch), output.extent), 0);
    if (window.dilation == Dims{1, 1, 1}) {
      return at::avg_pool3d(whole, window.kernel, window.stride, kZeros, false, true, 1);
    }
    const Dims& kernel = window.kernel;
    const at::Tensor ones = batch.new_ones({batch.size(1), 1, kernel[0], kernel[1], kernel[2]});
    return at::convolution(whole, ones, {}, window.stride, kZeros, window.dilation, false, kZeros,
                           batch.size(1));
  }

  at::Tensor operator()(const AveragePool& pool) const {
    const Window& window = pool.window;
    const Dims extent = extent_of(input);
    if (window.kernel == extent && window.pad_begin == kZeros && window.pad_end == kZeros) {
      return input.mean({2, 3, 4}, true);
    }
    const Dims& begin = pool.count_padding ? window.pad_begin : kZeros;
    const Dims& end = pool.count_padding ? window.pad_end : kZeros;
    const at::Tensor counted =
        padded(input.new_ones({1, 1, extent[0], extent[1], extent[2]}), begin, end, 1);
    return window_sums(input, window, kZeros) / window_sums(counted, window, begin).clamp_min(1);
  }

  at::Tensor operator()(const Pad& pad) const {
    return padded(input, pad.begin, pad.end, pad.value);
  }

  at::Tensor operator()(const Concat&) const { return at::cat(inputs, 1); }

  at::Tensor operator()(const Resample& resample) const {
    std::vector<int64_t> first;
    std::vector<int64_t> second;
    std::vector<float> fractions;
    for (const Resample::Tap& tap : resample.taps) {
      first.push_back(tap.source);
      second.push_back(tap.source + (tap.fraction != 0 ? 1 : 0));
      fractions.push_back(tap.fraction);
    }
    const int axis = 2 + resample.axis;
    const at::Tensor nearest = input.index_select(axis, to_tensor(first, input.device()));
    if (first == second) {
      return nearest.contiguous(kLayout);
    }
    std::vector<int64_t> along_axis(input.dim(), 1);
    along_axis[axis] = -1;
    return nearest
        .lerp(input.index_select(axis, to_tensor(second, input.device())),
              to_tensor(fractions, input.device()).view(along_axis))
        .contiguous(kLayout);
  }

  at::Tensor operator()(const Normalize& norm) const {
    const at::Tensor scale = to_tensor(norm.scale, input.device());
    const at::Tensor shift = to_tensor(norm.shift, input.device());
    if (norm.groups < output.channels || output.positions() == 1) {
      return at::group_norm(input, norm.groups, scale, shift, norm.epsilon);
    }
    // An instance norm is a batch norm over one sample's positions.
    std::vector<at::Tensor> samples = input.movedim(1, -1).flatten(1, 3).unbind();
    for (at::Tensor& sample : samples) {
      sample = at::batch_norm(sample, scale, shift, {}, {}, true, 0, norm.epsilon, false);
    }
    return at::stack(samples).unflatten(1, output.extent).movedim(-1, 1);
  }

  at::Tensor operator()(const Softmax&) const { return input.softmax(1); }
};

}  // namespace

at::Tensor to_tensor(const std::vector<float>& values, at::Device device) {
  return at::tensor(values, at::kFloat).to(device);
}

at::Tensor to_tensor(const std::vector<int64_t>& values, at::Device device) {
  return at::tensor(values, at::kLong).to(device);
}

std::vector<float> to_vector(const at::Tensor& tensor) {
  const at::Tensor host = tensor.detach().to(at::kCPU, at::kFloat).contiguous();
  const float* first = host.const_data_ptr<float>();
  return {first, first + host.numel()};
}

Network::Network(Graph graph, at::Device device)
    : graph_(std::move(graph)), device_(device), dense_(graph_.nodes.size()) {
  for (size_t index = 0; index < graph_.nodes.size(); ++index) {
    if (const auto* conv = std::get_if<Conv>(&graph_.nodes[index].op)) {
      const int64_t outputs = std::ssize(conv->bias);
      dense_[index] = at::cat({to_tensor(conv->weights, device).view({outputs, -1}),
                               to_tensor(conv->bias, device).view({outputs, 1})},
                              1);
    }
  }
  for (size_t output = 0; output < graph_.outputs.size(); ++output) {
    logits_.push_back(pruning::logits_of(graph_, output));
  }
}

at::Tensor Network::logits(const Activations& values, size_t output) const {
  const auto [tensor, certainty] = logits_[output];
  return certainty == 0 ? values[tensor]
                        : (values[tensor] / certainty).logit(pruning::Logits::kLeastDoubt);
}

Activations Network::start(const std::vector<at::Tensor>& inputs) const {
  Activations values(graph_.tensors.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    // With one channel, only a copy gets the strides from which convolutions take their layout.
    values[graph_.inputs[index].tensor] = inputs[index].to(device_).clone(kLayout);
  }
  return values;
}

at::Tensor Network::run_node(int index, const Activations& values, const at::Tensor& rows) const {
  const Node& node = graph_.nodes[index];
  std::vector<at::Tensor> inputs;
  for (const TensorId input : node.inputs) {
    inputs.push_back(values[input]);
  }
  return std::visit(Forward{inputs, rows, graph_.tensors[node.output]}, node.op);
}

Activations Network::run(Activations values, const Parameters& parameters) const {
  for (int index = 0; index < graph_.nodes.size(); ++index) {
    at::Tensor& output = values[graph_.nodes[index].output];
    if (!output.defined()) {
      output = run_node(index, values, parameters[index]);
    }
  }
  return values;
}

Activations Network::without_results_of(const std::vector<int>& nodes, Activations values) const {
  for (const int index : nodes) {
    values[graph_.nodes[index].output].reset();
  }
  for (const Node& node : graph_.nodes) {
    if (std::ranges::any_of(node.inputs,
                            [&](TensorId input) { return !values[input].defined(); })) {
      values[node.output].reset();
    }
  }
  return values;
}

Graph Network::to_graph(const Parameters& parameters) const {
  Graph graph = graph_;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    if (auto* conv = std::get_if<Conv>(&graph.nodes[index].op)) {
      conv->weights = to_vector(parameters[index].slice(1, 0, -1));
      conv->bias = to_vector(parameters[index].select(1, -1));
    }
  }
  return graph;
}

}  // namespace voxsmith::train
