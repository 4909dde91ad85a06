#include "compiler/lower/lower.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/integers.hpp"
#include "compiler/lower/block_lists.hpp"
#include "compiler/lower/channel_passes.hpp"
#include "compiler/lower/depthwise.hpp"
#include "compiler/lower/input_packing.hpp"
#include "compiler/lower/refusals.hpp"
#include "compiler/lower/step_list.hpp"
#include "compiler/lower/thin_tensors.hpp"
#include "compiler/lower/upsampling.hpp"
#include "compiler/lower/vector_steps.hpp"
#include "ir/integer/engine_scales.hpp"

namespace voxsmith::compiler {
namespace {

/// A kernel's span and its padding must leave room for a tile in the array's coordinates.
constexpr int64_t kLongestHalo = 1024;
/// The vector unit is through with a smaller tensor before the drain's table is even filled.
constexpr int64_t kFewestWordsForArray = isa::kTableEntries * isa::kSerialEntryCycles;

Axes words_of(int64_t channels, const Dims& extent) {
  return {ceil_div(channels, isa::kWordChannels), extent[0], extent[1], extent[2]};
}

void check_limits(const std::string& node, const ConvGeometry& geometry, int64_t input_channels,
                  const Dims& output_extent) {
  const auto require_at_most = [&](int64_t value, int64_t limit, std::string_view what) {
    if (value > limit) {
      throw InputError(fmt::format("node '{}'", node),
                       fmt::format("{} is {}, and the engine's limit is {}", what, value, limit),
                       "Split the layer into smaller ones");
    }
  };
  const Phases phases = phases_of(geometry, output_extent);
  require_at_most(
      round_up(input_channels, isa::kWordChannels) * (geometry.transposed ? 1 : phases.count()),
      isa::kMostInputChannels, "its number of input channels, times its stride's phases,");
  for (const AxisPhases& axis : phases.axes) {
    require_at_most(axis.kernel, isa::kMostKernel, "its kernel size");
    require_at_most(axis.dilation, isa::kMostDilation, "its dilation");
    require_at_most((axis.kernel - 1) * axis.dilation, kLongestHalo, "its dilated kernel's span");
    require_at_most(axis.pad, kLongestHalo, "its padding");
  }
}

class Lowering {
 public:
  Lowering(const QuantizedGraph& graph, const EngineConfig& engine, TensorId first_paired)
      : graph_(graph),
        engine_(engine),
        first_paired_(first_paired),
        readers_(graph.tensors.size()),
        inputs_(graph.tensors.size(), Input::kComputed) {
    for (const QuantizedTensor& tensor : graph.tensors) {
      steps_.graph.add_tensor(words_of(tensor.shape.channels, tensor.shape.extent));
    }
    for (const QuantizedNode& node : graph.nodes) {
      for (const TensorId input : node.inputs) {
        readers_[input].push_back(&node);
      }
    }
    for (const QuantizedOutput& output : graph.outputs) {
      const TensorId id = output.port.tensor;
      steps_.graph.outputs.push_back(
          {id, plain_placement(graph.tensors[id].shape), output.port.is_state});
      readers_[id].push_back(nullptr);
    }
    for (const QuantizedInput& input : graph.inputs) {
      steps_.graph.inputs.push_back(
          {input.port.tensor, place_input(input.port), input.port.is_state});
    }
  }

  EngineGraph run() && {
    std::vector<InputError> refused;
    for (; steps_.layer < std::ssize(graph_.nodes); ++steps_.layer) {
      try {
        std::visit([this](const auto& op) { lower_node(op); }, node().op);
      } catch (const InputError& error) {
        refused.push_back(error);
      }
    }
    if (!refused.empty()) {
      throw Refusals(std::move(refused));
    }
    return std::move(steps_.graph);
  }

 private:
  /// How a tensor lies in its words.
  enum class Input : uint8_t { kComputed, kFromHost, kPackedForStems };

  const QuantizedNode& node() const { return graph_.nodes[steps_.layer]; }
  const QuantizedTensor& input(int index = 0) const { return graph_.tensors[node().inputs[index]]; }
  Axes input_size(int index = 0) const { return steps_.size(node().inputs[index]); }
  Axes output_size() const { return steps_.size(node().output); }
  bool is_worth_a_pass() const {
    return has_wide_drain(engine_) && volume(output_size()) >= kFewestWordsForArray;
  }

  void add(auto work) { steps_.add(std::move(work), node().inputs, node().output); }

  /// Empty unless the node is a convolution that can read `source` as the host packs it.
  std::optional<PackedStem> as_stem(const QuantizedNode* reader, TensorId source) const {
    const auto* conv = reader != nullptr ? std::get_if<QuantizedConv>(&reader->op) : nullptr;
    if (conv == nullptr || conv->geometry.groups != 1 || conv->geometry.transposed ||
        (reader->inputs.size() > 1 && reader->inputs[1] == source)) {
      return std::nullopt;
    }
    return pack_stem(*conv, graph_.tensors[source], graph_.tensors[reader->output].shape.extent);
  }

  /// The host packs an input for the convolutions that read it, if all of them want it alike.
  Placement place_input(const Port& port) {
    const Shape& shape = graph_.tensors[port.tensor].shape;
    if (port.is_state) {
      // The engine itself writes a state, as it does any output.
      return plain_placement(shape);
    }
    inputs_[port.tensor] = Input::kFromHost;
    std::optional<Placement> shared;
    for (const QuantizedNode* reader : readers_[port.tensor]) {
      const std::optional<PackedStem> stem = as_stem(reader, port.tensor);
      if (!stem || (shared && *shared != stem->placement)) {
        return input_placement(shape);
      }
      shared = stem->placement;
    }
    if (!shared) {
      return input_placement(shape);
    }
    inputs_[port.tensor] = Input::kPackedForStems;
    steps_.graph.tensors[port.tensor] = words_of(std::ssize(shared->slots), shared->extent);
    return *shared;
  }

  void add_conv(const QuantizedConv& conv, const ConvInput& source) {
    const Dims& output_extent = graph_.tensors[node().output].shape.extent;
    check_limits(node().name, conv.geometry, source.channels, output_extent);
    const Phases phases = phases_of(conv.geometry, output_extent);
    const bool merges = phases.strided() && conv.geometry.transposed;
    std::vector<TensorId> inputs = node().inputs;
    if (phases.strided() && !merges) {
      inputs[0] = steps_.add_split(phases, inputs[0], source.zero_point);
    }

    ArrayStep step = make_array_step(conv, source, phases);
    use_depthwise_mode(step);
    if (inputs.size() > 1) {
      step.constants.residual_use = isa::kAddResidual;
      step.constants.residual_zero = input(1).zero_point;
      inputs[1] = merges ? steps_.add_split(phases, inputs[1], 0) : inputs[1];
    }
    if (merges) {
      steps_.add_and_merge(std::move(step), inputs, phases, node().output);
    } else {
      steps_.add(std::move(step), inputs, node().output);
    }
  }

  void lower_node(const QuantizedConv& conv) {
    const TensorId source = node().inputs[0];
    if (inputs_[source] == Input::kPackedForStems) {
      const PackedStem stem = pack_stem(conv, input(), graph_.tensors[node().output].shape.extent);
      add_conv(stem.conv, stem.input);
      return;
    }
    const int64_t channels = input().shape.channels;
    add_conv(conv, {channels, input().zero_point,
                    inputs_[source] == Input::kFromHost && repeats_last_quad(channels)});
  }

  void lower_node(const MaxPool& pool) { add(max_pool_step(pool, input_size(), output_size())); }

  void lower_node(const QuantizedAverage& average) {
    add(average_step(average, input().zero_point, input_size(), output_size()));
  }

  void lower_node(const QuantizedMean& mean) {
    const TensorId summed = steps_.take_sums(node().inputs[0]);
    steps_.add(mean_pass(mean, input()), {summed}, node().output);
  }

  /// Those of this node and of the next ones, as long as each feeds only the next on a later axis.
  std::vector<Upsampling> upsamplings_ahead() const {
    std::vector<Upsampling> found;
    for (const QuantizedNode& next : std::span(graph_.nodes).subspan(steps_.layer)) {
      const auto* op = std::get_if<QuantizedResample>(&next.op);
      if (op == nullptr || (!found.empty() && op->resample.axis <= found.back().axis)) {
        break;
      }
      const std::optional<Upsampling> upsampling = as_upsampling(
          op->resample, graph_.tensors[next.inputs[0]].shape.extent[op->resample.axis]);
      if (!upsampling) {
        break;
      }
      found.push_back(*upsampling);
      if (readers_[next.output] != std::vector{&next + 1}) {
        break;
      }
    }
    return found;
  }

  /// Each axis multiplies the phases, and they are merged only after the last.
  void add_upsamplings(std::span<const Upsampling> upsamplings) {
    Axes size = input_size();
    for (const Upsampling& upsampling : upsamplings) {
      size[upsampling.axis + 1] += 2;
    }
    TensorId tensor = steps_.graph.add_tensor(size);
    steps_.add(repeat_edges_step(input_size(), size), node().inputs, tensor);
    Phases phases = phases_of({}, {1, 1, 1});
    for (const Upsampling& upsampling : upsamplings) {
      AxisPhases& along = phases.axes[upsampling.axis];
      along.stride = std::ssize(upsampling.phases);
      along.remainders.resize(along.stride);
      std::iota(along.remainders.begin(), along.remainders.end(), 0);
      ArrayStep step = upsampling_step(upsampling, size[kPlaneAxis]);
      if (&upsampling == &upsamplings.back()) {
        steps_.add_and_merge(std::move(step), {tensor}, phases, node().output);
        return;
      }
      size[kPlaneAxis] *= along.stride;
      size[upsampling.axis + 1] -= 2;
      const TensorId source = std::exchange(tensor, steps_.graph.add_tensor(size));
      steps_.add(std::move(step), {source}, tensor);
      ++steps_.layer;
    }
  }

  void lower_node(const QuantizedResample& op) {
    if (const std::vector<Upsampling> upsamplings = upsamplings_ahead();
        is_worth_a_pass() && !upsamplings.empty()) {
      add_upsamplings(upsamplings);
    } else {
      add(resample_step(op.resample, output_size()));
    }
  }

  void lower_node(const QuantizedPad& pad) { add(pad_step(pad, input_size(), output_size())); }

  void lower_node(const QuantizedTable& table) {
    const TensorId source = node().inputs[0];
    if (volume(output_size()) >= kFewestWordsForArray && readers_[source].size() == 1 &&
        steps_.pass_through_table(source, table.table, node().output)) {
      return;
    }
    if (is_worth_a_pass()) {
      ArrayStep step = copy_pass(output_size()[kPlaneAxis]);
      step.table = table.table;
      add(std::move(step));
    } else {
      add(table_step(table, output_size()));
    }
  }

  void lower_node(const QuantizedMultiply& multiply) {
    const int32_t first_zero = input(0).zero_point;
    const int32_t second_zero = input(1).zero_point;
    const bool is_gate = input(1).shape.positions() == 1;
    const std::optional<isa::VectorScale> factor = as_array_factor(multiply.scale);
    if (factor && is_worth_a_pass() && (is_gate || input_size(1) == output_size())) {
      add(product_pass(output_size()[kPlaneAxis], *factor, first_zero, second_zero, multiply.range,
                       is_gate));
    } else {
      add(multiply_step(multiply, first_zero, second_zero, input_size(0), input_size(1)));
    }
  }

  /// Whole planes are joined. If that leaves gaps between channels, the array closes them.
  void lower_node(const Concat& /*concat*/) {
    std::vector<Axes> sizes;
    std::vector<int64_t> sources;
    int64_t joined_channels = 0;
    for (int index = 0; index < std::ssize(node().inputs); ++index) {
      sizes.push_back(input_size(index));
      for (int64_t channel = 0; channel < input(index).shape.channels; ++channel) {
        sources.push_back(joined_channels + channel);
      }
      joined_channels += sizes.back()[kPlaneAxis] * isa::kWordChannels;
    }
    if (sources.back() + 1 == std::ssize(sources)) {
      add(concat_step(sizes));
      return;
    }
    const Dims& extent = input().shape.extent;
    const TensorId joined = steps_.graph.add_tensor(words_of(joined_channels, extent));
    steps_.add(concat_step(sizes), node().inputs, joined);
    check_limits(node().name, {}, joined_channels, extent);
    steps_.add(make_selection_step(sources), {joined}, node().output);
  }

  void lower_node(const QuantizedNormalize& normalize) {
    if (!normalize.on_engine) {
      normalize_with_host(normalize);
      return;
    }
    const bool is_paired = node().output >= first_paired_;
    const int64_t positions = input().shape.positions() * (is_paired ? 2 : 1);
    const TensorId summed = steps_.take_sums(node().inputs[0]);
    steps_.add(norm_pass(normalize, positions, is_paired), {summed}, node().output);
  }

  void normalize_with_host(const QuantizedNormalize& normalize) {
    // Larger chunks leave the host fewer sums to add, but must share the buffer.
    const int64_t chunk_words = engine_.buffer_words / 8;
    const Shape& shape = input().shape;
    const auto [depth, height, width] = shape.extent;
    const Dims chunk{std::clamp<int64_t>(chunk_words / (height * width), 1, depth),
                     std::clamp<int64_t>(chunk_words / width, 1, height), width};
    const Axes size{input_size()[kPlaneAxis], ceil_div(depth, chunk[0]), ceil_div(height, chunk[1]),
                    kStatisticsWidth};
    steps_.add(statistics_step(chunk, input().zero_point, input_size(), size), node().inputs,
               steps_.graph.add_tensor(size));
    steps_.hand_to_host({.normalize = normalize,
                         .input_zero_point = input().zero_point,
                         .positions = shape.positions(),
                         .partials = size[kDepthAxis] * size[kHeightAxis]});

    const QuantizedConv apply{.geometry = {.groups = shape.channels},
                              .weights = std::vector<int8_t>(shape.channels, isa::kMaxWeight),
                              .scales = std::vector<isa::ChannelScale>(shape.channels),
                              .range = normalize.range};
    add_conv(apply, {shape.channels, input().zero_point});
  }

  const QuantizedGraph& graph_;
  const EngineConfig& engine_;
  TensorId first_paired_;
  /// For each tensor. The host, as the reader of an output, is null.
  std::vector<std::vector<const QuantizedNode*>> readers_;
  std::vector<Input> inputs_;
  StepList steps_;
};

}  // namespace

EngineGraph lower(const QuantizedGraph& graph, const EngineConfig& engine) {
  const std::optional<PairedGraph> paired = pair_thin_tensors(graph);
  EngineGraph lowered =
      Lowering(paired ? paired->graph : graph, engine, static_cast<TensorId>(graph.tensors.size()))
          .run();
  const auto source_layer = [&](int32_t layer) { return paired ? paired->layers[layer] : layer; };
  for (Step& step : lowered.steps) {
    step.layer = source_layer(step.layer);
    if (step.table_layer) {
      step.table_layer = source_layer(*step.table_layer);
    }
  }
  return lowered;
}

}  // namespace voxsmith::compiler
