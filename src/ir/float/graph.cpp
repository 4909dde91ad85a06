#include "ir/float/graph.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.hpp"
#include "base/overloaded.hpp"

namespace voxsmith {
namespace {

float sigmoid(float x) {
  return 1 / (1 + std::exp(-x));
}

std::string_view curve_name(Curve::Kind kind) {
  constexpr std::array<std::string_view, 7> kNames{"Sigmoid", "Swish", "HardSigmoid", "HardSwish",
                                                   "Elu",     "Tanh",  "Gelu"};
  return kNames.at(kind);
}

}  // namespace

float Curve::operator()(float x) const {
  switch (kind) {
    case kSigmoid:
      return sigmoid(x);
    case kSwish:
      return x * sigmoid(x);
    case kHardSigmoid:
      return std::clamp(alpha * x + beta, 0.0F, 1.0F);
    case kHardSwish:
      return x * std::clamp(x / 6 + 0.5F, 0.0F, 1.0F);
    case kElu:
      return x < 0 ? alpha * std::expm1(x) : x;
    case kTanh:
      return std::tanh(x);
    case kGelu:
      return x / 2 * (1 + std::erf(x / std::numbers::sqrt2_v<float>));
  }
  fail_invariant("a curve has a known kind", std::source_location::current());
}

bool all_are(const std::vector<float>& values, float value) {
  return std::ranges::count(values, value) == std::ssize(values);
}

std::vector<std::vector<int>> readers(const Graph& graph) {
  std::vector<std::vector<int>> result(graph.tensors.size());
  for (int index = 0; index < graph.nodes.size(); ++index) {
    for (const TensorId input : graph.nodes[index].inputs) {
      result[input].push_back(index);
    }
  }
  return result;
}

std::vector<int> use_counts(const Graph& graph) {
  std::vector<int> counts;
  for (const std::vector<int>& nodes : readers(graph)) {
    counts.push_back(static_cast<int>(nodes.size()));
  }
  for (const Port& port : graph.outputs) {
    ++counts[port.tensor];
  }
  return counts;
}

std::string_view kind_name(const Operator& op) {
  using Name = std::string_view;
  return std::visit(Overloaded{
                        [](const Conv& conv) -> Name {
                          if (conv.geometry.transposed) {
                            return "ConvTranspose";
                          }
                          return conv.dense ? "Dense" : "Conv";
                        },
                        [](const Affine&) -> Name { return "Affine"; },
                        [](const Clip& clip) -> Name {
                          return clip.min == 0 && std::isinf(clip.max) ? "Relu" : "Clip";
                        },
                        [](const Leaky&) -> Name { return "Leaky"; },
                        [](const Curve& curve) -> Name { return curve_name(curve.kind); },
                        [](const Add&) -> Name { return "Add"; },
                        [](const Multiply&) -> Name { return "Multiply"; },
                        [](const MaxPool&) -> Name { return "MaxPool"; },
                        [](const AveragePool&) -> Name { return "AveragePool"; },
                        [](const Pad&) -> Name { return "Pad"; },
                        [](const Concat&) -> Name { return "Concat"; },
                        [](const Resample&) -> Name { return "Resample"; },
                        [](const Normalize&) -> Name { return "Normalize"; },
                        [](const Softmax&) -> Name { return "Softmax"; },
                    },
                    op);
}

int64_t mac_count(const Graph& graph) {
  int64_t total = 0;
  for (const Node& node : graph.nodes) {
    if (const auto* conv = std::get_if<Conv>(&node.op)) {
      const TensorId swept = conv->geometry.transposed ? node.inputs[0] : node.output;
      total += std::ssize(conv->weights) * graph.tensors[swept].positions();
    }
  }
  return total;
}

Port channel_first_port(std::string name, TensorId tensor, const Shape& shape) {
  const auto [depth, height, width] = shape.extent;
  return {.name = std::move(name),
          .tensor = tensor,
          .dims = {shape.channels, depth, height, width},
          .strides = {shape.positions(), height * width, width, 1}};
}

}  // namespace voxsmith
