#include "optimize/quantize/operators.hpp"

#include <cmath>

#include "ir/integer/engine_scales.hpp"
#include "optimize/quantize/filters.hpp"

namespace voxsmith::calibrate {
namespace {

/// Gives one layer's integer operator.
struct OperatorQuantizer {
  const LayerGraph& graph;
  const Layer& layer;
  const std::vector<Encoding>& encodings;
  const Statistics& statistics;
  const Shape& input_shape = graph.tensors[layer.inputs[0]].shape;
  const Encoding& input = encodings[layer.inputs[0]];
  const Encoding& output = encodings[layer.output];

  QuantizedOperator operator()(const ConvLayer& /*conv*/) const {
    const TensorStatistics& seen = statistics[graph.tensors[layer.inputs[0]].source];
    std::vector<double> means = seen.sums;
    for (double& mean : means) {
      mean /= static_cast<double>(seen.observations);
    }
    const auto moments = seen.moments.find(layer.output);
    return FilterQuantizer(graph, layer, encodings)
        .quantize(means, moments == seen.moments.end() ? nullptr : &moments->second);
  }

  QuantizedOperator operator()(const NormalizeLayer& norm) const {
    const Finish& finish = norm.finish;
    QuantizedNormalize normalize{.groups = norm.groups, .range = output.range(finish.clip)};
    const int64_t channels = std::ssize(finish.scale);
    for (int64_t channel = 0; channel < channels; ++channel) {
      // Steps differ only where this is too small to matter, so its mean serves all channels.
      normalize.epsilon += norm.epsilon / std::pow(input.step(channel), 2) / channels;
      normalize.gain.push_back(finish.scale[channel] / output.step(channel));
      normalize.offset.push_back(finish.shift[channel] / output.step(channel));
      normalize.slope.push_back(finish.slope(channel));
    }
    normalize.on_engine = engine_can_normalize(normalize, input_shape);
    return normalize;
  }

  QuantizedOperator operator()(const TableLayer& function) const {
    QuantizedTable table;
    for (int value = -128; value <= 127; ++value) {
      const auto real = static_cast<float>((value - input.zero_point) * input.shared_step());
      table.table[value + 128] = output.encode(function(real));
    }
    return table;
  }

  QuantizedOperator operator()(const Multiply& /*multiply*/) const {
    return QuantizedMultiply{product_scale(vector_factor(layer, encodings)), output.range()};
  }

  QuantizedOperator operator()(const AveragePool& pool) const {
    const double rescale = vector_factor(layer, encodings);
    if (is_summed_mean(pool, input_shape)) {
      return QuantizedMean{rescale, output.range()};
    }
    return QuantizedAverage{pool, rescale, output.range()};
  }

  QuantizedOperator operator()(const Pad& pad) const {
    return QuantizedPad{pad.begin, pad.end, output.encode(pad.value)};
  }

  QuantizedOperator operator()(const Resample& resample) const {
    return QuantizedResample{resample};
  }
  QuantizedOperator operator()(const MaxPool& pool) const { return pool; }
  QuantizedOperator operator()(const Concat& concat) const { return concat; }
};

}  // namespace

double vector_factor(const Layer& layer, const std::vector<Encoding>& encodings) {
  // The gains are tied so that any channel gives the same.
  double factor = 1 / encodings[layer.output].step(0);
  for (const TensorId input : layer.inputs) {
    factor *= encodings[input].step(0);
  }
  return factor;
}

QuantizedGraph integer_graph(const LayerGraph& graph, const std::vector<Encoding>& encodings,
                             const Statistics& statistics) {
  QuantizedGraph result;
  for (size_t index = 0; index < graph.tensors.size(); ++index) {
    result.tensors.push_back(
        {graph.tensors[index].shape, encodings[index].scale, encodings[index].zero_point});
  }
  for (const LayerInput& input : graph.inputs) {
    const Encoding& encoding = encodings[input.port.tensor];
    QuantizedInput& quantized = result.inputs.emplace_back(input.port);
    for (size_t channel = 0; channel < input.affine.scale.size(); ++channel) {
      const double step = encoding.step(channel);
      quantized.gain.push_back(static_cast<float>(input.affine.scale[channel] / step));
      quantized.offset.push_back(
          static_cast<float>(input.affine.shift[channel] / step + encoding.zero_point));
    }
  }
  for (const Layer& layer : graph.layers) {
    const OperatorQuantizer quantizer{graph, layer, encodings, statistics};
    result.nodes.push_back(
        {layer.name, std::visit(quantizer, layer.op), layer.inputs, layer.output});
  }
  for (QuantizedOutput output : graph.outputs) {
    const Encoding& encoding = encodings[output.port.tensor];
    output.gain = encoding.gains;
    output.offset = encoding.offsets;
    output.offset.resize(output.gain.size());
    result.outputs.push_back(std::move(output));
  }
  return result;
}

}  // namespace voxsmith::calibrate
