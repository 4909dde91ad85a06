#include "optimize/quantize/scales.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "base/disjoint_sets.hpp"
#include "base/error.hpp"
#include "ir/integer/engine_scales.hpp"
#include "optimize/quantize/equalization.hpp"
#include "optimize/quantize/filters.hpp"
#include "optimize/quantize/operators.hpp"

namespace voxsmith::calibrate {
namespace {

constexpr double kLeastScale = 1e-35;
/// Sharing a scale may widen a tensor's step this many times before a rescale is worth its cycles.
constexpr double kMostWidening = 4;
constexpr int kMostCoarseningPasses = 16;

double peak_variation(const TensorStatistics& seen) {
  Dispersion dispersion;
  for (const double peak : seen.peaks) {
    dispersion.add(peak);
  }
  return dispersion.variation().value_or(0);
}

/// New samples exceed the range of a few values, or of a few samples, and the more so the less
/// alike those are. So it is widened.
double headroom(const TensorStatistics& seen) {
  const auto values = static_cast<double>(seen.observations * std::ssize(seen.ranges));
  const auto samples = static_cast<double>(seen.samples);
  const double for_values = 6 / std::sqrt(values);
  // The largest of n peaks grows as log n, so this reaches about what enough samples would show.
  const double missing = std::max(0.0, std::log(kEnoughSamples / samples));
  const double for_samples = 0.25 / samples + 0.75 * missing * peak_variation(seen);
  return std::min(2.5, 1 + for_values + for_samples);
}

/// The share of a tensor's range that its usual samples need.
double usual_share(const TensorStatistics& seen) {
  constexpr double kRoom = 2;
  constexpr double kWorthwhile = 0.5;
  std::vector<double> peaks = seen.peaks;
  std::ranges::sort(peaks);
  const double share = peaks.empty() ? 1 : kRoom * peaks[peaks.size() * 3 / 4] / peaks.back();
  return share > 0 && share < kWorthwhile ? share : 1;
}

/// Drops the ends of an input range over which the table's output does not visibly change.
Interval without_flat_ends(const Interval& range, const TableLayer& table, double tolerance) {
  const auto trimmed = [&](double end) {
    constexpr int kSteps = 256;
    const float outermost = table(static_cast<float>(end));
    int step = kSteps;
    while (step > 1 &&
           std::abs(table(static_cast<float>(end * (step - 1) / kSteps)) - outermost) < tolerance) {
      --step;
    }
    return end * step / kSteps;
  };
  return {trimmed(range.low), trimmed(range.high)};
}

/// What a layer's output cannot pass, even on new samples.
Interval output_limits(const Layer& layer) {
  Interval limits;
  if (const Finish* finish = layer.finish()) {
    limits.include({finish->clip.min, finish->clip.max});
  } else if (const auto* table = std::get_if<TableLayer>(&layer.op)) {
    constexpr float kFar = 1e15F;
    limits.include({(*table)(-kFar), (*table)(kFar)});
  } else {
    limits = {-kInfinity, kInfinity};
  }
  return limits;
}

Encoding encoding_for(const Interval& range, double least_scale) {
  double scale = std::max(range.width() / kLevels, least_scale);
  const double below = std::clamp(std::round(-range.low / scale), range.low < 0 ? 1.0 : 0.0,
                                  range.high > 0 ? kLevels - 1 : kLevels);
  // Rounding the zero point takes up to half a step from one end, which this gives back.
  if (below > 0 && below < kLevels) {
    scale = std::max(
        {scale, std::min(-range.low / below, scale * 1.01), range.high / (kLevels - below)});
  }
  // A step that was forced up leaves spare levels, which go to both ends.
  const double spare = range.low < 0 ? std::floor((kLevels - below - range.high / scale) / 2) : 0;
  return {static_cast<float>(scale), static_cast<int32_t>(below + std::max(0.0, spare)) - 128};
}

/// Tensors that have one scale and zero point.
struct Group {
  Interval range;
  /// The narrowest range of any member whose values are used rather than just moved.
  double narrowest = kInfinity;
  double least_scale = kLeastScale;
};

class ScaleChooser {
 public:
  ScaleChooser(LayerGraph& graph, const Statistics& statistics, Coverage coverage)
      : graph_(graph),
        statistics_(statistics),
        coverage_(coverage),
        uses_(graph.uses()),
        leaves_(graph.leaves()),
        used_(graph.tensors.size()),
        takes_offsets_(graph.tensors.size()),
        ranges_(graph.tensors.size()),
        groups_(graph.tensors.size()),
        sharing_(std::ssize(graph.tensors)),
        encodings_(graph.tensors.size()) {}

  std::vector<Encoding> choose(const InputLimits& limits) && {
    note_uses();
    for (const Layer& layer : graph_.layers) {
      if (const auto* normalize = std::get_if<NormalizeLayer>(&layer.op)) {
        centre(layer.inputs[0], normalize->groups);
      }
    }
    equalize(graph_, statistics_, encodings_);
    for (size_t index = 0; index < limits.size(); ++index) {
      ranges_[graph_.inputs[index].port.tensor] = input_range(graph_.inputs[index], limits[index]);
    }
    for (const Layer& layer : graph_.layers) {
      choose_range(layer);
    }
    for (const QuantizedOutput& output : graph_.outputs) {
      if (!output.port.is_state) {
        sharpen_scores(output.port.tensor);
      }
    }
    form_groups();
    meet_engine_limits();
    return std::move(encodings_);
  }

 private:
  const TensorStatistics& seen(TensorId tensor) const {
    return statistics_[graph_.tensors[tensor].source];
  }
  double gain(TensorId tensor) const { return encodings_[tensor].gains[encodings_[tensor].anchor]; }
  Group& group(TensorId tensor) { return groups_[sharing_.root(tensor)]; }

  void note_uses() {
    for (const QuantizedOutput& output : graph_.outputs) {
      used_[output.port.tensor] = true;
    }
    for (const Layer& layer : graph_.layers) {
      for (const TensorId input : layer.inputs) {
        used_[input] = used_[input] || !layer.shares_scale();
      }
      takes_offsets_[layer.output] = std::holds_alternative<ConvLayer>(layer.op) &&
                                     layer.is_linear() && uses_[layer.output] == 1;
    }
  }

  /// A norm ignores the mean of each group, so storing it would only waste levels.
  void centre(TensorId tensor, int64_t groups) {
    if (!takes_offsets_[tensor]) {
      return;
    }
    const std::vector<double>& sums = seen(tensor).sums;
    const int64_t width = std::ssize(sums) / groups;
    const auto count = static_cast<double>(width * seen(tensor).observations);
    std::vector<float>& offsets = encodings_[tensor].offsets;
    for (auto first = sums.begin(); first != sums.end(); first += width) {
      const double mean = std::accumulate(first, first + width, 0.0) / count;
      offsets.insert(offsets.end(), width, static_cast<float>(mean));
    }
  }

  Interval seen_range(TensorId tensor) const {
    return best_range(seen(tensor), encodings_[tensor], false);
  }

  Interval covered_range(TensorId tensor, bool may_clip) const {
    const Interval range = best_range(seen(tensor), encodings_[tensor],
                                      may_clip && coverage_ != Coverage::kEverything);
    if (coverage_ != Coverage::kUsualSamples) {
      return range;
    }
    const double reach = seen_range(tensor).magnitude() * usual_share(seen(tensor));
    return range.within({-reach, reach});
  }

  Interval calibrated_range(TensorId tensor) const {
    const Interval range = covered_range(tensor, !leaves_[tensor]);
    const double room = coverage_ == Coverage::kUsualSamples && usual_share(seen(tensor)) < 1
                            ? 1
                            : headroom(seen(tensor));
    return range.times(room);
  }

  /// Whole numbers that fit 8 bits get a range on whose steps they all lie.
  Interval input_range(const LayerInput& input, const std::vector<Clip>& limits) const {
    const TensorId tensor = input.port.tensor;
    const Interval whole = seen(tensor).range();
    const std::vector<float>& gains = encodings_[tensor].gains;
    if (seen(tensor).whole_numbers && whole.width() <= kLevels && all_are(gains, gains[0])) {
      // Wide data may use the rest of its 8-bit type. Narrow data, such as a mask, is done.
      constexpr double kNarrow = 15;
      const double steps =
          whole.width() <= kNarrow ? std::floor(kLevels / std::max(1.0, whole.width())) : 1;
      const double spare = whole.low < 0 ? std::ceil(kLevels / 2 - whole.width() * steps / 2) : 0;
      const double low = whole.low - spare / steps;
      return Interval{low, low + kLevels / steps}.times(1.0 / gains[0]);
    }
    // Data that fills its range to the end, such as pixels, is bounded and needs no headroom.
    const Interval clipped = best_range(seen(tensor), encodings_[tensor], true);
    if (clipped.width() > 0.99 * seen_range(tensor).width() && headroom(seen(tensor)) < 1.1) {
      return seen_range(tensor);
    }
    Interval useful;
    for (size_t channel = 0; channel < limits.size(); ++channel) {
      for (const double end : {limits[channel].min, limits[channel].max}) {
        const double stored =
            (end * input.affine.scale[channel] + input.affine.shift[channel]) / gains[channel];
        useful.include({stored, stored});
      }
    }
    return calibrated_range(tensor).within(useful);
  }

  void choose_range(const Layer& layer) {
    Interval& range = ranges_[layer.output];
    if (layer.shares_scale()) {
      // A maximum favours the values that clipping its input would cut. An input is left alone,
      // since it may be exact.
      if (std::holds_alternative<MaxPool>(layer.op) &&
          layer.inputs[0] >= std::ssize(graph_.inputs)) {
        range = covered_range(layer.output, true);
      }
      for (const TensorId input : layer.inputs) {
        range.include(ranges_[input]);
      }
      if (const auto* pad = std::get_if<Pad>(&layer.op)) {
        range.include(Interval{pad->value, pad->value}.times(1 / gain(layer.output)));
      }
      return;
    }
    Interval limits = output_limits(layer).times(1 / gain(layer.output));
    limits.include(seen_range(layer.output));
    range = calibrated_range(layer.output).within(limits);
    const auto* table = std::get_if<TableLayer>(&layer.op);
    if (table != nullptr && uses_[layer.inputs[0]] == 1 &&
        layer.inputs[0] >= std::ssize(graph_.inputs)) {
      Interval& input = ranges_[layer.inputs[0]];
      const double tolerance = range.width() * gain(layer.output) / kLevels / 4;
      input = without_flat_ends(input.times(gain(layer.inputs[0])), *table, tolerance)
                  .times(1 / gain(layer.inputs[0]));
    }
  }

  /// Close scores that round to one level tie, which costs a classifier more than all its other
  /// rounding. So each class gets a finer grid of its own, by dropping the low scores that it never
  /// has. It keeps the top of the range, because calibration may not have seen that class.
  void sharpen_scores(TensorId tensor) {
    constexpr int64_t kLeastSamples = 16;
    constexpr double kLeastGain = 0.25;
    constexpr double kMostGain = 3;
    const TensorStatistics& scores = seen(tensor);
    const Interval shared = ranges_[tensor];
    if (!takes_offsets_[tensor] || scores.ranges.size() < 2 || scores.samples < kLeastSamples ||
        shared.low == 0) {
      return;
    }
    Encoding& encoding = encodings_[tensor];
    const double top =
        shared.high > 0 ? shared.high * scores.range().high / seen_range(tensor).high : 0;
    for (size_t channel = 0; channel < scores.ranges.size(); ++channel) {
      float& gain = encoding.gains[channel];
      Interval own;
      own.include(scores.ranges[channel]);
      const double low = own.low - 2 * own.width() / std::sqrt(scores.samples);
      const double wanted = (top - std::max(low, shared.low * gain)) / shared.width();
      // A channel of a much smaller size is no rival of the one that reaches the top.
      const bool is_rival = wanted <= kMostGain * gain;
      gain = is_rival ? static_cast<float>(std::max(wanted, kLeastGain * gain)) : gain;
      encoding.offsets.push_back(is_rival ? static_cast<float>(top - shared.high * gain) : 0);
    }
  }

  /// Appends a copy of `tensor` that is free to take another scale.
  TensorId rescaled(TensorId tensor, const std::string& reader) {
    graph_.layers.push_back(graph_.copy_of(tensor, reader + "/rescale"));
    encodings_.push_back(Encoding(encodings_[tensor]));
    groups_.push_back({ranges_[tensor]});
    sharing_.grow();
    return graph_.layers.back().output;
  }

  void join(TensorId input, TensorId output) {
    const Group joining = group(input);
    sharing_.join(input, output);
    group(input).range.include(joining.range);
    group(input).narrowest = std::min(group(input).narrowest, joining.narrowest);
  }

  void share_scale(Layer& layer) {
    Interval joint = group(layer.output).range;
    for (const TensorId input : layer.inputs) {
      joint.include(group(input).range);
    }
    for (TensorId& input : layer.inputs) {
      const bool widened = joint.width() > 1.001 * group(input).range.width();
      if (widened && joint.width() > kMostWidening * group(input).narrowest) {
        input = rescaled(input, layer.name);
      }
      join(input, layer.output);
    }
  }

  void form_groups() {
    for (size_t tensor = 0; tensor < groups_.size(); ++tensor) {
      groups_[tensor].range = ranges_[tensor];
      if (used_[tensor]) {
        groups_[tensor].narrowest = ranges_[tensor].width();
      }
    }
    for (const auto& [input, output] : graph_.states()) {
      join(input, output);
    }
    for (Layer& layer : std::exchange(graph_.layers, {})) {
      if (layer.shares_scale()) {
        share_scale(layer);
      }
      graph_.layers.push_back(std::move(layer));
    }
  }

  void refresh(TensorId tensor) {
    const Encoding shared = encoding_for(group(tensor).range, group(tensor).least_scale);
    encodings_[tensor].scale = shared.scale;
    encodings_[tensor].zero_point = shared.zero_point;
  }

  /// As FilterQuantizer::overload, for products and means.
  double vector_overload(const Layer& layer) const {
    constexpr double kLargestFactor = (1 << (isa::kVectorWeightBits - 1)) - 1;
    const auto* pool = std::get_if<AveragePool>(&layer.op);
    if (pool == nullptr && !std::holds_alternative<Multiply>(layer.op)) {
      return 0;
    }
    const Shape& input = graph_.tensors[layer.inputs[0]].shape;
    const bool is_mean = pool != nullptr && is_summed_mean(*pool, input);
    return vector_factor(layer, encodings_) /
           (is_mean ? largest_mean_rescale(input.positions()) : kLargestFactor);
  }

  /// Coarsens the outputs whose factors are too large. Through a shared scale that can reach back
  /// to earlier layers, hence the passes.
  void meet_engine_limits() {
    std::vector<std::optional<FilterQuantizer>> filters(graph_.layers.size());
    for (size_t index = 0; index < filters.size(); ++index) {
      if (std::holds_alternative<ConvLayer>(graph_.layers[index].op)) {
        filters[index].emplace(graph_, graph_.layers[index], encodings_);
      }
    }
    const Layer* overloaded = nullptr;
    for (int pass = 0; pass < kMostCoarseningPasses; ++pass) {
      for (TensorId tensor = 0; tensor < std::ssize(encodings_); ++tensor) {
        refresh(tensor);
      }
      overloaded = nullptr;
      for (size_t index = 0; index < filters.size(); ++index) {
        const Layer& layer = graph_.layers[index];
        refresh(layer.output);
        const double overload =
            filters[index] ? filters[index]->overload() : vector_overload(layer);
        if (overload > 1) {
          overloaded = &layer;
          group(layer.output).least_scale =
              std::min(encodings_[layer.output].scale * overload * 1.01, 1 / kLeastScale);
          refresh(layer.output);
        }
      }
      if (overloaded == nullptr) {
        return;
      }
    }
    throw InputError(fmt::format("node '{}'", overloaded->name),
                     "its weights are too large for the range of its output",
                     "Calibrate on data like that which the model was trained on");
  }

  LayerGraph& graph_;
  const Statistics& statistics_;
  Coverage coverage_;
  std::vector<int> uses_;
  std::vector<bool> leaves_;  ///< These are not clipped.
  std::vector<bool> used_;    ///< By a layer that computes, or by the host.
  /// Whether a convolution can take any offset from the tensor, and only one reader would notice.
  std::vector<bool> takes_offsets_;
  std::vector<Interval> ranges_;  ///< Of the stored values, which are divided by their gains.
  std::vector<Group> groups_;
  DisjointSets sharing_;
  std::vector<Encoding> encodings_;
};

}  // namespace

bool has_unusual_samples(const Statistics& statistics) {
  return std::ranges::any_of(statistics,
                             [](const TensorStatistics& seen) { return usual_share(seen) < 1; });
}

std::vector<Encoding> choose_encodings(LayerGraph& graph, const Statistics& statistics,
                                       const InputLimits& limits, Coverage coverage) {
  return ScaleChooser(graph, statistics, coverage).choose(limits);
}

}  // namespace voxsmith::calibrate
