#include "optimize/quantize/layers.hpp"

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>

#include "base/overloaded.hpp"
#include "optimize/quantize/rewriter.hpp"

namespace voxsmith::calibrate {
namespace {

Finish plain_finish(int64_t channels) {
  return {std::vector<double>(channels, 1), std::vector<double>(channels, 0)};
}

ConvLayer identity_layer(int64_t channels) {
  return {.geometry = {.groups = channels}, .finish = plain_finish(channels)};
}

bool clips(const Finish& finish) {
  return finish.clip.min > -kInfinity || finish.clip.max < kInfinity;
}

bool is_table(const Layer& layer) {
  return std::holds_alternative<TableLayer>(layer.op);
}

/// A Relu can make way for a residual, by becoming a slope of zero.
bool takes_residual(const Layer& layer) {
  const auto* conv = std::get_if<ConvLayer>(&layer.op);
  if (conv == nullptr || layer.adds_residual()) {
    return false;
  }
  const Finish& finish = conv->finish;
  return !clips(finish) ||
         (finish.slopes.empty() && finish.clip.min == 0 && finish.clip.max == kInfinity);
}

template <class Real>
void compose(std::vector<Real>& scale, std::vector<Real>& shift, const Affine& then) {
  for (size_t channel = 0; channel < scale.size(); ++channel) {
    scale[channel] *= then.scale[channel];
    shift[channel] = shift[channel] * then.scale[channel] + then.shift[channel];
  }
}

/// Until they are renumbered, tensors go by their float ids, and a layer is filed under its output.
class Fuser {
 public:
  explicit Fuser(const Graph& graph)
      : graph_(graph),
        uses_(use_counts(graph)),
        leaves_(graph.tensors.size()),
        producers_(graph.tensors.size()),
        turns_(graph.tensors.size()) {
    for (const Node& node : graph.nodes) {
      result_.names.insert(node.name);
      turns_[node.output] = &node - graph.nodes.data();
    }
    for (const Port& port : graph.outputs) {
      result_.outputs.push_back(engine_output(graph, port));
      leaves_[result_.outputs.back().port.tensor] = true;
    }
    for (const Port& port : graph.inputs) {
      const int64_t channels = graph.tensors[port.tensor].channels;
      const Affine identity{std::vector<float>(channels, 1), std::vector<float>(channels, 0)};
      result_.inputs.push_back({port, identity});
    }
  }

  LayerGraph fuse() && {
    for (const Node& node : graph_.nodes) {
      std::visit([&](const auto& op) { add(node, op); }, node.op);
    }
    collect_live_layers();
    renumber_tensors();
    separate_outputs();
    return std::move(result_);
  }

 private:
  /// The layer that makes `tensor`, if just one node needs that tensor.
  Layer* private_producer(TensorId tensor) {
    return uses_[tensor] == 1 && producers_[tensor] ? &*producers_[tensor] : nullptr;
  }

  Layer& start(const Node& node, LayerOperator op, std::vector<TensorId> inputs) {
    return producers_[node.output].emplace(node.name, std::move(op), std::move(inputs),
                                           node.output);
  }

  /// The layer that takes on `node`: the producer of `input` if it `accepts`, or else a new one. It
  /// runs where `node` did, so its inputs are ready.
  template <class Predicate>
  Layer& extend(const Node& node, TensorId input, Predicate accepts) {
    const Layer* producer = private_producer(input);
    if (producer == nullptr || !accepts(*producer)) {
      return start(node, identity_layer(graph_.tensors[input].channels), {input});
    }
    producers_[node.output] = std::exchange(producers_[input], std::nullopt);
    producers_[node.output]->output = node.output;
    return *producers_[node.output];
  }

  /// Moves a preceding zero Pad into the window, and returns the tensor to read.
  TensorId absorb_pad(TensorId input, ConvGeometry& geometry) const {
    const Pad* pad = producers_[input] ? std::get_if<Pad>(&producers_[input]->op) : nullptr;
    if (pad == nullptr || pad->value != 0 || geometry.transposed) {
      return input;
    }
    Window window = geometry.window;
    for (int axis = 0; axis < 3; ++axis) {
      window.pad_begin[axis] += pad->begin[axis];
      window.pad_end[axis] += pad->end[axis];
      if (std::min(pad->begin[axis], pad->end[axis]) < 0 ||
          std::max(window.pad_begin[axis], window.pad_end[axis]) >= window.span(axis)) {
        return input;
      }
    }
    geometry.window = window;
    return producers_[input]->inputs[0];
  }

  void add(const Node& node, const Conv& conv) {
    ConvLayer layer{&conv, conv.geometry, plain_finish(std::ssize(conv.bias))};
    layer.finish.shift.assign(conv.bias.begin(), conv.bias.end());
    const TensorId input = absorb_pad(node.inputs[0], layer.geometry);
    start(node, std::move(layer), {input});
  }

  void add(const Node& node, const Normalize& normalize) {
    const Finish finish{{normalize.scale.begin(), normalize.scale.end()},
                        {normalize.shift.begin(), normalize.shift.end()}};
    start(node, NormalizeLayer{normalize.groups, normalize.epsilon, finish}, node.inputs);
  }

  void add(const Node& node, const Affine& affine) {
    for (LayerInput& input : result_.inputs) {
      if (input.port.tensor == node.inputs[0] && uses_[node.inputs[0]] == 1 &&
          !leaves_[node.output] && !input.port.is_state) {
        compose(input.affine.scale, input.affine.shift, affine);
        input.port.tensor = node.output;
        return;
      }
    }
    Finish& finish = *extend(node, node.inputs[0], std::mem_fn(&Layer::is_linear)).finish();
    compose(finish.scale, finish.shift, affine);
  }

  void add(const Node& node, const Leaky& leaky) {
    extend(node, node.inputs[0], std::mem_fn(&Layer::is_linear)).finish()->slopes = leaky.slopes;
  }

  void add(const Node& node, const Clip& clip) {
    const auto takes_clip = [](const Layer& layer) {
      return is_table(layer) || (layer.finish() != nullptr && !clips(*layer.finish()));
    };
    Layer& layer = extend(node, node.inputs[0], takes_clip);
    if (auto* table = std::get_if<TableLayer>(&layer.op)) {
      table->steps.emplace_back(clip);
    } else {
      layer.finish()->clip = clip;
    }
  }

  void add(const Node& node, const Curve& curve) {
    Layer& layer = extend(node, node.inputs[0], is_table);
    if (auto* table = std::get_if<TableLayer>(&layer.op)) {
      table->steps.emplace_back(curve);
    } else {
      layer.op = TableLayer{{curve}};
    }
  }

  void add(const Node& node, const Add& /*add*/) {
    // The later branch comes first, so that the other is ready and nothing is held up.
    std::vector<TensorId> sides = node.inputs;
    const auto rank = [&](TensorId tensor) {
      const Layer* producer = private_producer(tensor);
      return producer != nullptr && takes_residual(*producer) ? turns_[tensor] : -1;
    };
    if (rank(sides[1]) > rank(sides[0])) {
      std::swap(sides[0], sides[1]);
    }
    Layer& layer = extend(node, sides[0], takes_residual);
    if (Finish& finish = *layer.finish(); clips(finish)) {
      finish.slopes.assign(finish.scale.size(), 0);
      finish.clip = Finish{}.clip;
    }
    layer.inputs.push_back(sides[1]);
  }

  /// The host runs it.
  void add(const Node& /*node*/, const Softmax& /*softmax*/) {}

  template <class Unfused>
  void add(const Node& node, const Unfused& op) {
    start(node, op, node.inputs);
  }

  void collect_live_layers() {
    std::vector<bool> live(graph_.tensors.size());
    for (const QuantizedOutput& output : result_.outputs) {
      live[output.port.tensor] = true;
    }
    for (auto node = graph_.nodes.rbegin(); node != graph_.nodes.rend(); ++node) {
      if (std::optional<Layer>& layer = producers_[node->output]; layer && live[node->output]) {
        for (const TensorId input : layer->inputs) {
          live[input] = true;
        }
        result_.layers.push_back(std::move(*layer));
      }
    }
    std::ranges::reverse(result_.layers);
  }

  void renumber_tensors() {
    std::vector<TensorId> numbers(graph_.tensors.size(), -1);
    const auto renumber = [&](TensorId& tensor) {
      if (numbers[tensor] < 0) {
        numbers[tensor] = static_cast<TensorId>(result_.tensors.size());
        result_.tensors.push_back({graph_.tensors[tensor], tensor});
      }
      tensor = numbers[tensor];
    };
    for (LayerInput& input : result_.inputs) {
      renumber(input.port.tensor);
    }
    for (Layer& layer : result_.layers) {
      std::ranges::for_each(layer.inputs, renumber);
      renumber(layer.output);
    }
    for (QuantizedOutput& output : result_.outputs) {
      renumber(output.port.tensor);
    }
  }

  /// Each output needs a tensor of its own, which a layer writes.
  void separate_outputs() {
    std::unordered_set<TensorId> taken;
    for (const LayerInput& input : result_.inputs) {
      taken.insert(input.port.tensor);
    }
    for (QuantizedOutput& output : result_.outputs) {
      if (!taken.insert(output.port.tensor).second) {
        result_.layers.push_back(result_.copy_of(output.port.tensor, output.port.name + "/copy"));
        output.port.tensor = result_.layers.back().output;
      }
    }
  }

  const Graph& graph_;
  std::vector<int> uses_;
  std::vector<bool> leaves_;  ///< Whether the tensor goes to the host.
  std::vector<std::optional<Layer>> producers_;
  std::vector<int64_t> turns_;  ///< The index of the node that makes each tensor.
  LayerGraph result_;
};

}  // namespace

float TableLayer::operator()(float x) const {
  for (const auto& step : steps) {
    x = std::visit(Overloaded{[x](const Curve& curve) { return curve(x); },
                              [x](const Clip& clip) { return std::clamp(x, clip.min, clip.max); }},
                   step);
  }
  return x;
}

std::span<const float> ConvLayer::filter(int64_t channel) const {
  static constexpr std::array<float, 1> kOne{1};
  if (conv == nullptr) {
    return kOne;
  }
  const size_t size = conv->weights.size() / conv->bias.size();
  return std::span(conv->weights).subspan(channel * size, size);
}

int64_t ConvLayer::first_input(int64_t channel, int64_t group_inputs) const {
  return channel / (std::ssize(finish.scale) / geometry.groups) * group_inputs;
}

bool Layer::shares_scale() const {
  return std::holds_alternative<MaxPool>(op) || std::holds_alternative<Pad>(op) ||
         std::holds_alternative<Concat>(op) || std::holds_alternative<Resample>(op);
}

bool Layer::is_linear() const {
  return finish() != nullptr && finish()->slopes.empty() && !clips(*finish()) && inputs.size() == 1;
}

const Finish* Layer::finish() const {
  if (const auto* conv = std::get_if<ConvLayer>(&op)) {
    return &conv->finish;
  }
  const auto* normalize = std::get_if<NormalizeLayer>(&op);
  return normalize != nullptr ? &normalize->finish : nullptr;
}

Finish* Layer::finish() {
  return const_cast<Finish*>(std::as_const(*this).finish());
}

std::vector<int> LayerGraph::uses() const {
  std::vector<int> counts(tensors.size());
  for (const QuantizedOutput& output : outputs) {
    ++counts[output.port.tensor];
  }
  for (const Layer& layer : layers) {
    for (const TensorId input : layer.inputs) {
      ++counts[input];
    }
  }
  return counts;
}

std::vector<bool> LayerGraph::leaves() const {
  std::vector<bool> leaving(tensors.size());
  for (const QuantizedOutput& output : outputs) {
    leaving[output.port.tensor] = true;
  }
  for (const Layer& layer : std::views::reverse(layers)) {
    for (const TensorId input : layer.inputs) {
      leaving[input] = leaving[input] || (layer.shares_scale() && leaving[layer.output]);
    }
  }
  return leaving;
}

std::vector<std::pair<TensorId, TensorId>> LayerGraph::states() const {
  std::vector<std::pair<TensorId, TensorId>> pairs;
  auto output = outputs.rbegin();
  for (auto input = inputs.rbegin(); input != inputs.rend() && input->port.is_state; ++input) {
    pairs.emplace_back(input->port.tensor, output++->port.tensor);
  }
  return pairs;
}

Layer LayerGraph::copy_of(TensorId tensor, const std::string& name) {
  const LayerTensor copy = tensors[tensor];
  tensors.push_back(copy);
  return {claim_name(names, name),
          identity_layer(copy.shape.channels),
          {tensor},
          static_cast<TensorId>(tensors.size() - 1)};
}

QuantizedOutput engine_output(const Graph& graph, Port port) {
  const auto last = std::ranges::find(graph.nodes, port.tensor, &Node::output);
  const bool on_host = last != graph.nodes.end() && std::holds_alternative<Softmax>(last->op);
  port.tensor = on_host ? last->inputs[0] : port.tensor;
  return {port, on_host ? last->name : ""};
}

LayerGraph fuse_layers(const Graph& graph) {
  return Fuser(graph).fuse();
}

}  // namespace voxsmith::calibrate
