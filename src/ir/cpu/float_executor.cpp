#include "ir/cpu/float_executor.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "base/error.hpp"
#include "base/integers.hpp"
#include "base/parallel.hpp"
#include "ir/cpu/float_convolution.hpp"

namespace voxsmith {
namespace {

/// Visits an operator, and fills `output` with its result.
class Evaluator {
 public:
  Evaluator(const std::vector<const FloatMap*>& inputs, FloatMap& output)
      : inputs_(inputs), input_(*inputs[0]), output_(output), shape_(output.shape) {}

  void operator()(const Conv& conv) { output_ = convolve_float(conv, input_, shape_); }

  void operator()(const Affine& affine) {
    map_values([&](int64_t channel) {
      return [scale = affine.scale[channel], shift = affine.shift[channel]](float x) {
        return x * scale + shift;
      };
    });
  }

  void operator()(const Clip& clip) {
    map_values([&](int64_t) {
      return [clip](float x) { return std::min(std::max(x, clip.min), clip.max); };
    });
  }

  void operator()(const Leaky& leaky) {
    map_values([&](int64_t channel) {
      return [slope = leaky.slopes[channel]](float x) {
        return std::max(x, 0.0F) + std::min(x, 0.0F) * slope;
      };
    });
  }

  void operator()(const Curve& curve) {
    map_values([&](int64_t) { return curve; });
  }

  void operator()(const Add&) { broadcast(std::plus<>()); }
  void operator()(const Multiply&) { broadcast(std::multiplies<>()); }

  void operator()(const MaxPool& pool) {
    const auto larger = [](float most, float x) { return std::max(most, x); };
    reduce_windows(pool.window, -INFINITY, larger, [](float most, auto&&...) { return most; });
  }

  void operator()(const AveragePool& pool) {
    const auto taps = pool.count_padding ? &PoolReach::padded_taps : &PoolReach::taps;
    reduce_windows(pool.window, 0.0, std::plus<>(), [&](double sum, const auto&... reach) {
      return sum / static_cast<double>(((reach.*taps) * ...));
    });
  }

  void operator()(const Pad& pad) {
    const Dims& extent = input_.shape.extent;
    const auto within = [&](int64_t index, int axis) { return index >= 0 && index < extent[axis]; };
    for_each_row([&](int64_t channel, int64_t d, int64_t h, float* row) {
      std::fill_n(row, shape_.extent[2], pad.value);
      if (within(d - pad.begin[0], 0) && within(h - pad.begin[1], 1)) {
        const float* source = row_of(input_, channel, d - pad.begin[0], h - pad.begin[1]);
        for (int64_t w = 0; w < shape_.extent[2]; ++w) {
          row[w] = within(w - pad.begin[2], 2) ? source[w - pad.begin[2]] : pad.value;
        }
      }
    });
  }

  void operator()(const Concat&) {
    output_.values.reserve(shape_.elements());
    for (const FloatMap* input : inputs_) {
      output_.values.insert(output_.values.end(), input->values.begin(), input->values.end());
    }
  }

  void operator()(const Resample& resample) {
    const Dims& extent = input_.shape.extent;
    const int64_t step = Dims{extent[1] * extent[2], extent[2], 1}[resample.axis];
    for_each_row([&](int64_t channel, int64_t d, int64_t h, float* row) {
      for (int64_t w = 0; w < shape_.extent[2]; ++w) {
        Dims index{d, h, w};
        const Resample::Tap& tap = resample.taps[index[resample.axis]];
        index[resample.axis] = tap.source;
        const float* x = row_of(input_, channel, index[0], index[1]) + index[2];
        row[w] = tap.fraction == 0 ? *x : *x * (1 - tap.fraction) + x[step] * tap.fraction;
      }
    });
  }

  void operator()(const Normalize& normalize) {
    const int64_t size = shape_.elements() / normalize.groups;
    std::vector<double> means(normalize.groups);
    std::vector<double> deviations(normalize.groups);
    parallel_for(normalize.groups, [&](int64_t group) {
      const auto values = std::span(input_.values).subspan(group * size, size);
      const double mean = std::accumulate(values.begin(), values.end(), 0.0) / size;
      double squares = 0;
      for (const float value : values) {
        squares += (value - mean) * (value - mean);
      }
      means[group] = mean;
      deviations[group] = std::sqrt(squares / size + normalize.epsilon);
    });
    map_values([&](int64_t channel) {
      const int64_t group = channel / (shape_.channels / normalize.groups);
      return [mean = means[group], gain = normalize.scale[channel] / deviations[group],
              shift = normalize.shift[channel]](float x) { return (x - mean) * gain + shift; };
    });
  }

  void operator()(const Softmax&) {
    output_.values = input_.values;
    const int64_t step = shape_.positions();
    for (int64_t position = 0; position < step; ++position) {
      float* x = output_.values.data() + position;
      float most = -INFINITY;
      for (int64_t channel = 0; channel < shape_.channels; ++channel) {
        most = std::max(most, x[channel * step]);
      }
      double sum = 0;
      for (int64_t channel = 0; channel < shape_.channels; ++channel) {
        x[channel * step] = std::exp(x[channel * step] - most);
        sum += x[channel * step];
      }
      for (int64_t channel = 0; channel < shape_.channels; ++channel) {
        x[channel * step] = static_cast<float>(x[channel * step] / sum);
      }
    }
  }

 private:
  static const float* row_of(const FloatMap& map, int64_t channel, int64_t d, int64_t h) {
    const Dims& extent = map.shape.extent;
    return map.values.data() + ((channel * extent[0] + d) * extent[1] + h) * extent[2];
  }

  /// Allocates the output, and calls `body(channel, its values)` from tasks of a useful size.
  template <class Body>
  void for_each_channel(Body body) {
    constexpr int64_t kTaskElements = 1 << 15;
    output_.values.resize(shape_.elements());
    const int64_t per_task = ceil_div(kTaskElements, input_.shape.positions());
    parallel_for(ceil_div(shape_.channels, per_task), [&](int64_t task) {
      const int64_t end = std::min((task + 1) * per_task, shape_.channels);
      for (int64_t channel = task * per_task; channel < end; ++channel) {
        body(channel, output_.values.data() + channel * shape_.positions());
      }
    });
  }

  template <class Body>
  void for_each_row(Body body) {
    for_each_channel([&](int64_t channel, float* row) {
      for (int64_t d = 0; d < shape_.extent[0]; ++d) {
        for (int64_t h = 0; h < shape_.extent[1]; ++h, row += shape_.extent[2]) {
          body(channel, d, h, row);
        }
      }
    });
  }

  /// `function_of(channel)` gives the function to apply to that channel's values.
  template <class FunctionOf>
  void map_values(FunctionOf function_of) {
    for_each_channel([&](int64_t channel, float* target) {
      const auto function = function_of(channel);
      const std::span source(row_of(input_, channel, 0, 0), input_.shape.positions());
      for (size_t index = 0; index < source.size(); ++index) {
        target[index] = static_cast<float>(function(source[index]));
      }
    });
  }

  template <class Combine>
  void broadcast(Combine combine) {
    const FloatMap& second = *inputs_[1];
    const Dims& extent = second.shape.extent;
    const int64_t step = extent[2] == 1 ? 0 : 1;
    for_each_row([&](int64_t channel, int64_t d, int64_t h, float* row) {
      const float* a = row_of(input_, channel, d, h);
      const float* b = row_of(second, second.shape.channels == 1 ? 0 : channel,
                              extent[0] == 1 ? 0 : d, extent[1] == 1 ? 0 : h);
      for (int64_t w = 0; w < shape_.extent[2]; ++w) {
        row[w] = combine(a[w], b[w * step]);
      }
    });
  }

  template <class Total, class Combine, class Finish>
  void reduce_windows(const Window& window, Total initial, Combine combine, Finish finish) {
    std::array<std::vector<PoolReach>, 3> reaches;
    for (int axis = 0; axis < 3; ++axis) {
      reaches[axis] = pool_reaches(window, axis, input_.shape.extent[axis], shape_.extent[axis]);
    }
    for_each_row([&](int64_t channel, int64_t d, int64_t h, float* row) {
      const PoolReach& depth = reaches[0][d];
      const PoolReach& height = reaches[1][h];
      for (const PoolReach& width : reaches[2]) {
        Total total = initial;
        for (int64_t i = 0; i < depth.taps; ++i) {
          for (int64_t j = 0; j < height.taps; ++j) {
            const float* source = row_of(input_, channel, depth.first + i * window.dilation[0],
                                         height.first + j * window.dilation[1]);
            for (int64_t k = 0; k < width.taps; ++k) {
              total = combine(total, source[width.first + k * window.dilation[2]]);
            }
          }
        }
        *row++ = static_cast<float>(finish(total, depth, height, width));
      }
    });
  }

  const std::vector<const FloatMap*>& inputs_;
  const FloatMap& input_;
  FloatMap& output_;
  const Shape shape_;
};

}  // namespace

FloatMap run_float_operator(const Operator& op, const std::vector<const FloatMap*>& inputs,
                            const Shape& output) {
  FloatMap result{output};
  std::visit(Evaluator(inputs, result), op);
  return result;
}

std::vector<FloatMap> run_float(const Graph& graph, std::vector<FloatMap> inputs,
                                const FloatObserver& observer) {
  ensure(inputs.size() == graph.inputs.size(), "there is a map for each input");
  std::vector<int> uses = use_counts(graph);

  std::vector<FloatMap> maps(graph.tensors.size());
  const auto produce = [&](TensorId tensor, FloatMap map) {
    ensure(map.shape == graph.tensors[tensor] && std::ssize(map.values) == map.shape.elements(),
           "a map has its tensor's shape");
    if (observer) {
      observer(tensor, map);
    }
    maps[tensor] = std::move(map);
  };
  for (size_t index = 0; index < inputs.size(); ++index) {
    produce(graph.inputs[index].tensor, std::move(inputs[index]));
  }
  for (const Node& node : graph.nodes) {
    std::vector<const FloatMap*> operands;
    for (const TensorId input : node.inputs) {
      operands.push_back(&maps[input]);
    }
    produce(node.output, run_float_operator(node.op, operands, graph.tensors[node.output]));
    for (const TensorId input : node.inputs) {
      if (--uses[input] == 0) {
        maps[input] = {};
      }
    }
  }

  std::vector<FloatMap> outputs;
  for (const Port& port : graph.outputs) {
    outputs.push_back(--uses[port.tensor] == 0 ? std::move(maps[port.tensor]) : maps[port.tensor]);
  }
  return outputs;
}

}  // namespace voxsmith
