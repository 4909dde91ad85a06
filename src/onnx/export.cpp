#include "onnx/export.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <utility>

#include "onnx/model_builder.hpp"
#include "onnx/resize.hpp"

namespace voxsmith {
namespace onnx_io {
namespace {

using Attributes = ModelBuilder::Attributes;

/// How many spatial axes the file needs, so that a 2D model stays 2D.
int spatial_rank(const Graph& graph) {
  int rank = 1;
  const auto include = [&](const Dims& dims, int64_t unused) {
    rank = std::max(rank, dims[0] != unused ? 3 : (dims[1] != unused ? 2 : 1));
  };
  for (const Shape& shape : graph.tensors) {
    include(shape.extent, 1);
  }
  for (const Port& port : graph.inputs) {
    rank = std::max(rank, std::min(static_cast<int>(port.dims.size()) - 1, 3));
  }
  const auto include_window = [&](const Window& window) {
    include(window.kernel, 1);
    include(window.stride, 1);
    include(window.pad_begin, 0);
    include(window.pad_end, 0);
  };
  for (const Node& node : graph.nodes) {
    if (const auto* conv = std::get_if<Conv>(&node.op)) {
      include_window(conv->geometry.window);
    } else if (const auto* max_pool = std::get_if<MaxPool>(&node.op)) {
      include_window(max_pool->window);
    } else if (const auto* average = std::get_if<AveragePool>(&node.op)) {
      include_window(average->window);
    } else if (const auto* pad = std::get_if<Pad>(&node.op)) {
      include(pad->begin, 0);
    } else if (const auto* resample = std::get_if<Resample>(&node.op)) {
      rank = std::max(rank, 3 - resample->axis);
    }
  }
  return rank;
}

Sizes prefixed(int64_t first, Sizes dims) {
  dims.insert(dims.begin(), first);
  return dims;
}

class Exporter {
 public:
  explicit Exporter(const Graph& graph)
      : graph_(graph),
        rank_(spatial_rank(graph)),
        uses_(use_counts(graph)),
        spellings_(graph.tensors.size()) {}

  void write_to(const Path& path) {
    for (const auto* ports : {&graph_.inputs, &graph_.outputs}) {
      for (const Port& port : *ports) {
        builder_.reserve_value_name(port.name);
      }
    }
    for (const Port& port : graph_.inputs) {
      write_input(port);
    }
    for (size_t index = 0; index < graph_.nodes.size();) {
      index += write_leading(std::span(graph_.nodes).subspan(index));
    }
    for (const Port& port : graph_.outputs) {
      write_output(port);
    }
    builder_.write(path);
  }

 private:
  /// The ONNX values that hold a tensor. Each is made from the other when it is first needed.
  struct Spellings {
    std::string map;   ///< [batch, channels, spatial axes...]
    std::string flat;  ///< [batch, elements], as Gemm reads and writes it.
  };

  Sizes spatial(const Dims& dims) const { return {dims.end() - rank_, dims.end()}; }

  Sizes map_dims(TensorId tensor) const {
    const Shape& shape = graph_.tensors[tensor];
    return prefixed(shape.channels, spatial(shape.extent));
  }

  /// In Reshape's terms, where 0 keeps the batch as it is.
  std::string reshape(const std::string& name, const std::string& value, const Sizes& dims) {
    return builder_.reshape(name, value, prefixed(0, dims));
  }

  const std::string& as_map(TensorId tensor) {
    Spellings& spellings = spellings_[tensor];
    if (spellings.map.empty()) {
      spellings.map = reshape(spellings.flat + "/unflatten", spellings.flat, map_dims(tensor));
    }
    return spellings.map;
  }

  const std::string& as_flat(TensorId tensor) {
    Spellings& spellings = spellings_[tensor];
    if (spellings.flat.empty()) {
      spellings.flat = builder_.add("Flatten", spellings.map + "/flatten", {spellings.map});
    }
    return spellings.flat;
  }

  /// The map's axes in the order in which the user stores them, the batch included.
  Sizes stored_order(const Port& port) const {
    const Sizes dims = map_dims(port.tensor);
    const auto stride = [&](int64_t axis) {
      return port.strides[axis == 1 ? 0 : axis + 2 - rank_];
    };
    Sizes order = sequence(1, std::ssize(dims));
    Sizes significant = order;
    std::erase_if(significant, [&](int64_t axis) { return dims[axis - 1] == 1; });
    if (!std::ranges::is_sorted(significant, std::greater<>(), stride)) {
      std::ranges::stable_sort(order, std::greater<>(), stride);
    }
    return prefixed(0, order);
  }

  Sizes permuted_dims(TensorId tensor, const Sizes& order) const {
    const Sizes dims = map_dims(tensor);
    Sizes permuted;
    for (const int64_t axis : std::span(order).subspan(1)) {
      permuted.push_back(dims[axis - 1]);
    }
    return permuted;
  }

  void write_input(const Port& port) {
    builder_.add_input(port);
    std::string value = port.name;
    if (port.declared.element_type != onnx::TensorProto::FLOAT) {
      value = builder_.add("Cast", port.name + "/cast", {value},
                           {{"to", int64_t{onnx::TensorProto::FLOAT}}});
    }
    if (!port.declared.has_batch_axis) {
      value = builder_.reshape(port.name + "/batch", value, prefixed(1, port.dims));
    }
    if (port.dims == Sizes{graph_.tensors[port.tensor].channels}) {
      spellings_[port.tensor].flat = value;
      return;
    }
    const Sizes order = stored_order(port);
    if (const Sizes dims = permuted_dims(port.tensor, order); dims != port.dims) {
      value = reshape(port.name + "/reshape", value, dims);
    }
    if (!std::ranges::is_sorted(order)) {
      Sizes inverse(order.size());
      for (int64_t place = 0; place < std::ssize(order); ++place) {
        inverse[order[place]] = place;
      }
      value = builder_.add("Transpose", port.name + "/transpose", {value}, {{"perm", inverse}});
    }
    spellings_[port.tensor].map = value;
  }

  void write_output(const Port& port) {
    const Sizes order = stored_order(port);
    const bool in_order = std::ranges::is_sorted(order);
    const bool flat = in_order && port.dims.size() <= 1;
    std::string value = flat ? as_flat(port.tensor) : as_map(port.tensor);
    if (!in_order) {
      value = builder_.add("Transpose", port.name + "/transpose", {value}, {{"perm", order}});
    }
    const Sizes dims =
        flat ? Sizes{graph_.tensors[port.tensor].elements()} : permuted_dims(port.tensor, order);
    if (!port.declared.has_batch_axis) {
      value = builder_.reshape(port.name + "/reshape", value, port.dims);
    } else if (dims != port.dims) {
      value = reshape(port.name + "/reshape", value, port.dims);
    }
    if (port.declared.element_type != onnx::TensorProto::FLOAT) {
      value = builder_.add("Cast", port.name + "/cast", {value},
                           {{"to", int64_t{port.declared.element_type}}});
    }
    builder_.add_output(value, port);
  }

  /// Writes as many leading Resample nodes as one Resize can stand for, or else the first node.
  /// Returns how many it wrote.
  size_t write_leading(std::span<const Node> nodes) {
    size_t count = 0;
    for (int axis = -1; count < nodes.size(); ++count) {
      const auto* resample = std::get_if<Resample>(&nodes[count].op);
      const TensorId input = nodes[count].inputs[0];
      if (resample == nullptr || resample->axis <= std::exchange(axis, resample->axis) ||
          (count > 0 && (input != nodes[count - 1].output || uses_[input] != 1))) {
        break;
      }
    }
    for (; count > 0; --count) {
      if (const std::optional<ResizeMode> mode = common_resize_mode(graph_, nodes.first(count))) {
        write_resize(*mode, nodes.first(count));
        return count;
      }
    }
    write_node(nodes.front());
    return 1;
  }

  void write_resize(const ResizeMode& mode, std::span<const Node> nodes) {
    const std::string& name = nodes.back().name;
    Attributes attributes{{"coordinate_transformation_mode", std::string(mode.coordinates)}};
    const bool linear = mode.interpolation == "linear";
    attributes[linear ? "mode" : "nearest_mode"] = std::string(mode.interpolation);
    builder_.require_opset(mode.coordinates == "half_pixel_symmetric" ? 19 : 0);
    std::vector<std::string> inputs{as_map(nodes[0].inputs[0]), ""};
    if (std::get<Resample>(nodes[0].op).scale != 0) {
      std::vector<float> scales(rank_ + 2, 1);
      for (const Node& node : nodes) {
        const auto& resample = std::get<Resample>(node.op);
        scales[resample.axis + rank_ - 1] = resample.scale;
      }
      inputs.push_back(builder_.reals(name + ".scales", {rank_ + 2}, scales));
    } else {
      // Naming the axes keeps the batch out of the sizes.
      builder_.require_opset(18);
      attributes["axes"] = sequence(2, rank_);
      const Sizes sizes = spatial(graph_.tensors[nodes.back().output].extent);
      inputs.insert(inputs.end(), {"", builder_.integers(name + ".sizes", sizes)});
    }
    spellings_[nodes.back().output].map = builder_.add("Resize", name, inputs, attributes);
  }

  bool is_matrix_product(const Node& node) const {
    const auto* conv = std::get_if<Conv>(&node.op);
    const Dims& extent = graph_.tensors[node.inputs[0]].extent;
    return conv != nullptr && conv->dense && conv->geometry == ConvGeometry{{.kernel = extent}};
  }

  /// Whether the node works on vectors that came from Gemm, and can leave them flat.
  bool stays_flat(const Node& node) const {
    const bool needs_map = std::visit(
        []<class Kind>(const Kind&) {
          return std::is_same_v<Kind, Conv> || std::is_same_v<Kind, MaxPool> ||
                 std::is_same_v<Kind, AveragePool> || std::is_same_v<Kind, Pad> ||
                 std::is_same_v<Kind, Resample> || std::is_same_v<Kind, Normalize>;
        },
        node.op);
    return !needs_map && graph_.tensors[node.output].positions() == 1 &&
           spellings_[node.inputs[0]].map.empty();
  }

  void write_node(const Node& node) {
    node_ = &node;
    flat_ = is_matrix_product(node) || stays_flat(node);
    std::string value = std::visit([&](const auto& op) { return write(op); }, node.op);
    (flat_ ? spellings_[node.output].flat : spellings_[node.output].map) = std::move(value);
  }

  // The rest write the operator of `node_`, and return its result.

  const Shape& input_shape() const { return graph_.tensors[node_->inputs[0]]; }
  const Shape& output_shape() const { return graph_.tensors[node_->output]; }
  std::string input(int index = 0) {
    return flat_ ? as_flat(node_->inputs[index]) : as_map(node_->inputs[index]);
  }

  /// An operation with the node's own name, on its inputs and then on `more`.
  std::string own(const std::string& type, const Attributes& attributes = {},
                  const std::vector<std::string>& more = {}) {
    std::vector<std::string> inputs;
    for (int index = 0; index < node_->inputs.size(); ++index) {
      inputs.push_back(input(index));
    }
    inputs.insert(inputs.end(), more.begin(), more.end());
    return builder_.add(type, node_->name, inputs, attributes);
  }

  std::string helper(const std::string& type, const std::string& role,
                     const std::vector<std::string>& inputs, const Attributes& attributes = {}) {
    return builder_.add(type, node_->name + "/" + role, inputs, attributes);
  }

  std::string reals(std::string_view role, const Sizes& dims, const std::vector<float>& values) {
    return builder_.reals(node_->name + "." + std::string(role), dims, values);
  }

  std::string list(std::string_view role, const std::vector<float>& values) {
    return reals(role, {std::ssize(values)}, values);
  }

  /// Shaped to broadcast along the channels.
  std::string channelwise(std::string_view role, const std::vector<float>& values) {
    return reals(role, prefixed(std::ssize(values), Sizes(flat_ ? 0 : rank_, 1)), values);
  }

  Attributes window_attributes(const Window& window) const {
    Sizes pads = spatial(window.pad_begin);
    pads.insert(pads.end(), window.pad_end.end() - rank_, window.pad_end.end());
    return {{"kernel_shape", spatial(window.kernel)},
            {"strides", spatial(window.stride)},
            {"dilations", spatial(window.dilation)},
            {"pads", pads}};
  }

  Attributes pool_attributes(const Window& window) {
    Attributes attributes = window_attributes(window);
    if (window.dilation == Dims{1, 1, 1}) {
      attributes.erase("dilations");
    } else {
      builder_.require_opset(19);
    }
    if (output_extent(window, input_shape().extent) != output_shape().extent) {
      attributes["ceil_mode"] = int64_t{1};
      // Before this opset, shape inference counts a window that starts in the end padding.
      builder_.require_opset(22);
    }
    return attributes;
  }

  std::string write(const Conv& conv) {
    const ConvGeometry& geometry = conv.geometry;
    const int64_t outputs = output_shape().channels;
    const std::string bias = list("bias", conv.bias);
    if (flat_) {
      return own("Gemm", {{"transB", int64_t{1}}},
                 {reals("weight", {outputs, input_shape().elements()}, conv.weights), bias});
    }
    Attributes attributes = window_attributes(geometry.window);
    attributes["group"] = geometry.groups;
    const int64_t group_inputs = input_shape().channels / geometry.groups;
    const Sizes kernel = spatial(geometry.window.kernel);
    if (!geometry.transposed) {
      const Sizes dims = prefixed(outputs, prefixed(group_inputs, kernel));
      return own("Conv", attributes, {reals("weight", dims, conv.weights), bias});
    }
    Dims extra = output_shape().extent;
    std::ranges::transform(extra, output_extent(geometry, input_shape().extent), extra.begin(),
                           std::minus<>());
    attributes["output_padding"] = spatial(extra);
    const int64_t group_outputs = outputs / geometry.groups;
    const int64_t taps = volume(geometry.window.kernel);
    const std::vector<float> weights =
        rearranged(conv.weights, {geometry.groups, group_inputs, group_outputs, taps},
                   {group_outputs * group_inputs * taps, taps, group_inputs * taps, 1});
    const Sizes dims = prefixed(input_shape().channels, prefixed(group_outputs, kernel));
    return own("ConvTranspose", attributes, {reals("weight", dims, weights), bias});
  }

  std::string write(const Affine& affine) {
    if (all_are(affine.scale, 1)) {
      return own("Add", {}, {channelwise("shift", affine.shift)});
    }
    const std::string scaled = own("Mul", {}, {channelwise("scale", affine.scale)});
    return helper("Add", "shift", {scaled, channelwise("shift", affine.shift)});
  }

  std::string write(const Clip& clip) {
    if (clip.min == 0 && std::isinf(clip.max)) {
      return own("Relu");
    }
    const auto bound = [&](std::string_view role, float value) {
      return std::isinf(value) ? "" : reals(role, {}, {value});
    };
    return own("Clip", {}, {bound("min", clip.min), bound("max", clip.max)});
  }

  std::string write(const Leaky& leaky) {
    return all_are(leaky.slopes, leaky.slopes[0])
               ? own("LeakyRelu", {{"alpha", leaky.slopes[0]}})
               : own("PRelu", {}, {channelwise("slope", leaky.slopes)});
  }

  std::string write(const Curve& curve) {
    switch (curve.kind) {
      case Curve::kSwish:
        return own("Mul", {}, {helper("Sigmoid", "gate", {input()})});
      case Curve::kHardSigmoid:
        return own("HardSigmoid", {{"alpha", curve.alpha}, {"beta", curve.beta}});
      case Curve::kElu:
        return own("Elu", {{"alpha", curve.alpha}});
      default:
        builder_.require_opset(curve.kind == Curve::kGelu ? 20 : 0);
        return own(std::string(kind_name(curve)));
    }
  }

  std::string write(const Add&) { return own("Add"); }
  std::string write(const Multiply&) { return own("Mul"); }
  std::string write(const Concat&) { return own("Concat", {{"axis", int64_t{1}}}); }
  std::string write(const Softmax&) { return own("Softmax", {{"axis", int64_t{1}}}); }
  std::string write(const MaxPool& pool) { return own("MaxPool", pool_attributes(pool.window)); }

  std::string write(const AveragePool& pool) {
    if (pool.window == Window{.kernel = input_shape().extent} && !pool.count_padding) {
      return own("GlobalAveragePool");
    }
    Attributes attributes = pool_attributes(pool.window);
    attributes["count_include_pad"] = int64_t{pool.count_padding};
    return own("AveragePool", attributes);
  }

  std::string write(const Pad& pad) {
    Sizes pads;
    for (const Dims& side : {pad.begin, pad.end}) {
      pads.insert(pads.end(), 2, 0);
      pads.insert(pads.end(), side.end() - rank_, side.end());
    }
    return own("Pad", {},
               {builder_.integers(node_->name + ".pads", pads), reals("value", {}, {pad.value})});
  }

  /// What no Resize does, such as reflected padding, is a Gather.
  std::string write(const Resample& resample) {
    Sizes sources;
    Sizes neighbours;
    std::vector<float> fractions;
    for (const Resample::Tap& tap : resample.taps) {
      sources.push_back(tap.source);
      neighbours.push_back(tap.source + (tap.fraction != 0 ? 1 : 0));
      fractions.push_back(tap.fraction);
    }
    const Attributes axis{{"axis", int64_t{resample.axis + rank_ - 1}}};
    std::string near = own("Gather", axis, {builder_.integers(node_->name + ".sources", sources)});
    if (sources == neighbours) {
      return near;
    }
    const std::string far =
        helper("Gather", "far",
               {input(), builder_.integers(node_->name + ".neighbours", neighbours)}, axis);
    const Sizes dims = prefixed(std::ssize(fractions), Sizes(2 - resample.axis, 1));
    const std::string rise = helper("Sub", "rise", {far, near});
    const std::string step = helper("Mul", "step", {rise, reals("fractions", dims, fractions)});
    return helper("Add", "blend", {near, step});
  }

  std::string write(const Normalize& normalize) {
    const Attributes epsilon{{"epsilon", normalize.epsilon}};
    if (normalize.groups == output_shape().channels) {
      return own("InstanceNormalization", epsilon,
                 {list("scale", normalize.scale), list("shift", normalize.shift)});
    }
    // As PyTorch writes it, which every runtime opens.
    std::string value = reshape(node_->name + "/group", input(), {normalize.groups, -1});
    value = builder_.add("InstanceNormalization", node_->name,
                         {value, list("ones", std::vector<float>(normalize.groups, 1)),
                          list("zeros", std::vector<float>(normalize.groups, 0))},
                         epsilon);
    value = reshape(node_->name + "/ungroup", value, map_dims(node_->output));
    value = helper("Mul", "scale", {value, channelwise("scale", normalize.scale)});
    return helper("Add", "shift", {value, channelwise("shift", normalize.shift)});
  }

  const Graph& graph_;
  int rank_;
  std::vector<int> uses_;
  ModelBuilder builder_;
  std::vector<Spellings> spellings_;
  const Node* node_ = nullptr;
  bool flat_ = false;  ///< Whether `node_` reads and writes [batch, elements].
};

}  // namespace
}  // namespace onnx_io

void export_onnx(const Graph& graph, const Path& path) {
  verify(graph);
  onnx_io::Exporter(graph).write_to(path);
}

}  // namespace voxsmith
