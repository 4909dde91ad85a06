#pragma once

#include <limits>
#include <span>
#include <string>
#include <unordered_set>
#include <variant>
#include <vector>

#include "ir/float/graph.hpp"
#include "ir/integer/quantized_graph.hpp"

/// The float graph regrouped, so that each layer becomes one integer node.
namespace voxsmith::calibrate {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// What the requantiser does for free: clip(leaky(x * scale + shift) + residual).
struct Finish {
  std::vector<double> scale;
  std::vector<double> shift;
  std::vector<float> slopes;  ///< Empty for none.
  Clip clip{-kInfinity, kInfinity};

  double slope(int64_t channel) const { return slopes.empty() ? 1 : slopes[channel]; }
};

struct ConvLayer {
  /// Its bias has moved to `finish`. Null stands for depthwise 1x1x1 weights of 1.
  const Conv* conv = nullptr;
  ConvGeometry geometry;
  Finish finish;

  /// The weights of one output channel, and the first of the input channels that they meet.
  std::span<const float> filter(int64_t channel) const;
  int64_t first_input(int64_t channel, int64_t group_inputs) const;
};

struct NormalizeLayer {
  int64_t groups = 1;
  float epsilon = 0;
  Finish finish;
};

struct TableLayer {
  std::vector<std::variant<Curve, Clip>> steps;

  float operator()(float x) const;
};

using LayerOperator = std::variant<ConvLayer, NormalizeLayer, TableLayer, Multiply, MaxPool,
                                   AveragePool, Pad, Concat, Resample>;

struct Layer {
  std::string name;
  LayerOperator op;
  std::vector<TensorId> inputs;
  TensorId output = 0;

  /// A convolution's second input is its residual.
  bool adds_residual() const { return std::holds_alternative<ConvLayer>(op) && inputs.size() > 1; }
  /// Whether the inputs and the output must have one scale and zero point.
  bool shares_scale() const;
  /// Whether it has a finish that has got no further than its scale and shift.
  bool is_linear() const;
  /// Null for a layer that has none.
  const Finish* finish() const;
  Finish* finish();
};

struct LayerTensor {
  Shape shape;
  TensorId source = 0;  ///< The float tensor that has the same values.
};

struct LayerInput {
  Port port;
  Affine affine;  ///< From the user's values to the tensor's.
};

/// It points into the float graph, which must outlive it.
struct LayerGraph {
  std::vector<LayerTensor> tensors;
  std::vector<Layer> layers;
  std::vector<LayerInput> inputs;
  std::vector<QuantizedOutput> outputs;
  std::unordered_set<std::string> names;

  /// For each tensor, how often a layer or the host reads it.
  std::vector<int> uses() const;
  /// For each tensor, whether its values reach the host as they are.
  std::vector<bool> leaves() const;

  /// The input and the output of each state, which must have one encoding.
  std::vector<std::pair<TensorId, TensorId>> states() const;

  /// Adds a tensor with the values of `tensor`, and returns the layer that would fill it.
  Layer copy_of(TensorId tensor, const std::string& name);
};

/// One of the graph's outputs as the engine gives it, which is before any final Softmax.
QuantizedOutput engine_output(const Graph& graph, Port port);

/// The graph has been through expand_for_integers.
LayerGraph fuse_layers(const Graph& graph);

}  // namespace voxsmith::calibrate
