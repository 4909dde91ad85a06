#include "optimize/quantize/blank_windows.hpp"

#include <algorithm>
#include <cmath>

#include "evaluate/fidelity.hpp"
#include "ir/cpu/float_executor.hpp"
#include "ir/integer/host_steps.hpp"
#include "ir/integer/inference.hpp"
#include "optimize/quantize/comparison.hpp"
#include "optimize/quantize/layers.hpp"

namespace voxsmith::calibrate {
namespace {

using Maps = std::vector<FloatMap>;

/// Two answers within this relative distance count as one.
constexpr double kSameAnswer = 0.04;

Maps filled(Maps maps, float value) {
  for (FloatMap& map : maps) {
    std::ranges::fill(map.values, value);
  }
  return maps;
}

class BlankFinder {
 public:
  BlankFinder(const Graph& graph, const QuantizedGraph& quantized)
      : graph_(graph), quantized_(quantized), engine_(integer_predictor(quantized)) {
    // The host's Softmax comes after a stored answer, as it does after the engine's.
    for (const Port& port : graph.outputs) {
      stored_tensors_.push_back(engine_output(graph, port).port.tensor);
    }
  }

  void add(const Maps& inputs) {
    const std::vector<Int8Map> levels = quantize_inputs(quantized_, inputs);
    if (find_blank_answer(found_, levels) != nullptr) {
      return;
    }
    Exact exact = run(inputs);
    for (const Int8Map& map : levels) {
      for (int64_t channel = 0; channel < map.shape.channels; ++channel) {
        const int8_t level = map.values[channel * map.shape.positions()];
        exact.answer.levels.emplace_back(level, level);
      }
    }
    keep_if_wrong(inputs, std::move(exact));
  }

  /// A norm after the first layer forgets the size of a single channel's value, so one answer may
  /// serve every level on one side of zero. Both ends are tried.
  void add_side(const Maps& like, int8_t far_level) {
    const QuantizedInput& input = quantized_.inputs[0];
    const int zero = quantized_.tensors[input.port.tensor].zero_point;
    const int step = far_level > zero ? 1 : -1;
    const auto at = [&](int level) {
      return filled(like, (level - input.offset[0]) / input.gain[0]);
    };
    if (std::abs(far_level - zero) < 2) {
      return;
    }
    const Maps near = at(zero + 2 * step);
    Exact exact = run(at((far_level + zero) / 2));
    if (distance(run(near).outputs, exact.outputs) <= kSameAnswer &&
        distance(run(at(far_level)).outputs, exact.outputs) <= kSameAnswer) {
      exact.answer.levels = {std::minmax<int8_t>({static_cast<int8_t>(zero + step), far_level})};
      keep_if_wrong(near, std::move(exact));
    }
  }

  std::vector<BlankAnswer> answers() && { return std::move(found_); }

 private:
  struct Exact {
    Maps outputs;
    BlankAnswer answer;
  };

  Exact run(const Maps& inputs) const {
    Exact exact;
    exact.answer.outputs.resize(stored_tensors_.size());
    exact.outputs = run_float(graph_, inputs, [&](TensorId tensor, const FloatMap& map) {
      for (size_t output = 0; output < stored_tensors_.size(); ++output) {
        if (stored_tensors_[output] == tensor) {
          exact.answer.outputs[output] = rounded(quantized_.outputs[output], map);
        }
      }
    });
    return exact;
  }

  Int8Map rounded(const QuantizedOutput& output, const FloatMap& map) const {
    const QuantizedTensor& tensor = quantized_.tensors[output.port.tensor];
    Int8Map result{map.shape};
    for (const float value : map.values) {
      const int64_t channel = std::ssize(result.values) / map.shape.positions();
      const double steps = (value - output.offset[channel]) / output.gain[channel] / tensor.scale;
      result.values.push_back(
          static_cast<int8_t>(std::clamp(std::round(steps) + tensor.zero_point, -128.0, 127.0)));
    }
    return result;
  }

  double distance(const Maps& expected, const Maps& actual) const {
    Fidelity fidelity(graph_);
    fidelity.add(expected, actual);
    return std::ranges::max(fidelity.output_errors());
  }

  void keep_if_wrong(const Maps& inputs, Exact exact) {
    if (distance(exact.outputs, engine_(inputs)) > kSameAnswer) {
      found_.push_back(std::move(exact.answer));
    }
  }

  const Graph& graph_;
  const QuantizedGraph& quantized_;
  Predictor engine_;
  std::vector<TensorId> stored_tensors_;
  std::vector<BlankAnswer> found_;
};

}  // namespace

std::vector<BlankAnswer> blank_answers(const Graph& graph, const QuantizedGraph& quantized,
                                       const std::vector<FloatMap>& background) {
  const auto is_norm = [](const Node& node) { return std::holds_alternative<Normalize>(node.op); };
  if (std::ranges::none_of(graph.nodes, is_norm)) {
    return {};
  }
  BlankFinder finder(graph, quantized);
  if (background.size() == 1 && background[0].shape.channels == 1) {
    finder.add_side(background, INT8_MIN);
    finder.add_side(background, INT8_MAX);
  }
  finder.add(background);
  finder.add(filled(background, 0));
  return std::move(finder).answers();
}

}  // namespace voxsmith::calibrate
