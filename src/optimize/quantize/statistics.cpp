#include "optimize/quantize/statistics.hpp"

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "base/error.hpp"
#include "base/integers.hpp"
#include "base/parallel.hpp"
#include "ir/cpu/float_executor.hpp"

namespace voxsmith::calibrate {
namespace {

/// A histogram sees at most about this many values of a channel in one sample.
constexpr int64_t kMostCounted = 1 << 17;

/// Returns the largest magnitude.
double observe_channel(TensorStatistics& statistics, int64_t channel,
                       std::span<const float> values) {
  // Independent lanes, so that the loop vectorises.
  constexpr size_t kLanes = 8;
  std::array<float, kLanes> low{};
  std::array<float, kLanes> high{};
  std::array<double, kLanes> sum{};
  low.fill(values[0]);
  high.fill(values[0]);
  const auto take = [&](size_t lane, float value) {
    low[lane] = value < low[lane] ? value : low[lane];
    high[lane] = value > high[lane] ? value : high[lane];
    sum[lane] += value;
  };
  size_t index = 0;
  for (; index + kLanes <= values.size(); index += kLanes) {
    for (size_t lane = 0; lane < kLanes; ++lane) {
      take(lane, values[index + lane]);
    }
  }
  for (; index < values.size(); ++index) {
    take(0, values[index]);
  }
  for (size_t lane = 0; lane < kLanes; ++lane) {
    statistics.ranges[channel].include({low[lane], high[lane]});
    statistics.sums[channel] += sum[lane];
  }
  if (!statistics.histograms.empty() && std::isfinite(statistics.sums[channel])) {
    // Odd, so that it does not keep to a few columns of a map whose width is a power of two.
    const int64_t stride = (std::ssize(values) / kMostCounted) | 1;
    statistics.histograms[channel].add(values, stride, statistics.ranges[channel].magnitude());
  }
  return std::max(-std::ranges::min(low), std::ranges::max(high));
}

void observe(TensorStatistics& statistics, const FloatMap& map) {
  const int64_t positions = map.shape.positions();
  std::vector<double> peaks(map.shape.channels);
  constexpr int64_t kCyclesForAValue = 2;
  share_out(map.shape.channels, kCyclesForAValue * map.shape.elements(), [&](int64_t channel) {
    peaks[channel] = observe_channel(statistics, channel,
                                     std::span(map.values).subspan(channel * positions, positions));
    statistics.channel_peaks[channel].add(peaks[channel]);
  });
  for (auto& [reader, moments] : statistics.moments) {
    moments.observe(map);
  }
  statistics.whole_numbers =
      statistics.whole_numbers &&
      std::ranges::all_of(map.values, [](float value) { return value == std::trunc(value); });
  statistics.peaks.push_back(std::ranges::max(peaks));
  ++statistics.samples;
  statistics.observations += positions;
}

Statistics empty_statistics(const Graph& graph, const LayerGraph& layers) {
  Statistics statistics(graph.tensors.size());
  const auto watch = [&](TensorId source, bool with_histograms) {
    const int64_t channels = graph.tensors[source].channels;
    statistics[source].ranges.assign(channels, {kInfinity, -kInfinity});
    statistics[source].sums.resize(channels);
    statistics[source].channel_peaks.resize(channels);
    if (with_histograms) {
      statistics[source].histograms.resize(channels);
    }
  };
  for (const LayerInput& input : layers.inputs) {
    watch(layers.tensors[input.port.tensor].source, true);
    statistics[layers.tensors[input.port.tensor].source].whole_numbers = true;
  }
  for (const Layer& layer : layers.layers) {
    watch(layers.tensors[layer.output].source,
          !layer.shares_scale() || std::holds_alternative<MaxPool>(layer.op));
  }
  return statistics;
}

void watch_moments(Statistics& statistics, const LayerGraph& layers, int64_t samples) {
  for (const Layer& layer : layers.layers) {
    if (const auto* conv = std::get_if<ConvLayer>(&layer.op)) {
      const LayerTensor& input = layers.tensors[layer.inputs[0]];
      InputMoments moments(conv->geometry, input.shape, layers.tensors[layer.output].shape,
                           samples);
      if (moments.useful()) {
        statistics[input.source].moments.emplace(layer.output, std::move(moments));
      }
    }
  }
}

[[noreturn]] void refuse_infinite(const Graph& graph, TensorId tensor, int64_t sample) {
  const auto node = std::ranges::find(graph.nodes, tensor, &Node::output);
  throw InputError(node != graph.nodes.end() ? fmt::format("node '{}'", node->name) : "the input",
                   fmt::format("it holds a NaN or an infinity for calibration sample {}", sample),
                   "Check the model's weights, and that the data is scaled as the model expects");
}

/// One sign's share of a tensor's histogram, as the values are stored.
class Tail {
 public:
  static constexpr int kBins = 256;

  Tail(const TensorStatistics& statistics, const Encoding& encoding, int side, double limit)
      : limit_(limit) {
    std::array<double, kBins> counts{};
    for (size_t channel = 0; channel < encoding.gains.size() && limit > 0; ++channel) {
      const Histogram& histogram = statistics.histograms[channel];
      const Interval& seen = statistics.ranges[channel];
      const double offset = encoding.offset(channel);
      // An offset can leave few bins across the range, so then each counts at its outer edge.
      const double edge = offset != 0 ? histogram.bin_width() / 2 : 0;
      const auto add = [&](double value, double count) {
        if (const double size = side * (std::clamp(value, seen.low, seen.high) - offset);
            size > 0) {
          const double target = (size + edge) / encoding.gains[channel] / limit * kBins;
          counts[static_cast<int>(std::min<double>(target, kBins - 1))] += count;
          total_ += count;
        }
      };
      add(0, histogram.zeros());
      for (int bin = 0; bin < Histogram::kSideBins; ++bin) {
        add((bin + 0.5) * histogram.bin_width(), histogram.count(1, bin));
        add((bin + 0.5) * -histogram.bin_width(), histogram.count(-1, bin));
      }
    }
    for (int kept = 1; kept < kBins; ++kept) {
      for (int bin = kept; bin < kBins; ++bin) {
        const double excess = (bin + 0.5 - kept) * limit / kBins;
        clipping_errors_[kept] += counts[bin] * excess * excess;
      }
    }
  }

  double total() const { return total_; }

  /// The best end for this side, when the other side spans `other` and `count` values are rounded.
  double best_end(double other, double count) const {
    const auto error = [&](int kept) {
      const double step = (other + limit_ * kept / kBins) / 255;
      return clipping_errors_[kept] + count * step * step / 12;
    };
    int best = kBins;
    for (int kept = kBins - 1; kept > 0; --kept) {
      best = error(kept) < error(best) ? kept : best;
    }
    return limit_ * best / kBins;
  }

 private:
  double limit_;
  double total_ = 0;
  std::array<double, kBins + 1> clipping_errors_{};
};

}  // namespace

void Histogram::add(std::span<const float> values, int64_t stride, double magnitude) {
  zeros_ += static_cast<double>(ceil_div(std::ssize(values), stride));
  if (magnitude == 0) {
    return;
  }
  if (bin_width_ == 0) {
    bin_width_ = magnitude / kSideBins;
  }
  for (; bin_width_ * kSideBins < magnitude; bin_width_ *= 2) {
    for (int bin = 1; bin < kSideBins; ++bin) {
      counts_[bin / 2] += std::exchange(counts_[bin], 0);
      counts_[kSideBins + bin / 2] += std::exchange(counts_[kSideBins + bin], 0);
    }
  }
  std::array<int32_t, 2 * kSideBins> added{};
  const double bins_per_unit = 1 / bin_width_;
  for (size_t index = 0; index < values.size(); index += stride) {
    const float value = values[index];
    const int bin = std::min(static_cast<int>(std::abs(value) * bins_per_unit), kSideBins - 1);
    added[(std::signbit(value) ? kSideBins : 0) + bin] += value != 0 ? 1 : 0;
  }
  for (size_t bin = 0; bin < counts_.size(); ++bin) {
    counts_[bin] += static_cast<float>(added[bin]);
    zeros_ -= added[bin];
  }
}

void Dispersion::add(double value) {
  ++count_;
  sum_ += value;
  squares_ += value * value;
}

std::optional<double> Dispersion::variation() const {
  if (sum_ == 0) {
    return std::nullopt;
  }
  return std::sqrt(std::max(0.0, count_ * squares_ / (sum_ * sum_) - 1));
}

Interval TensorStatistics::range() const {
  Interval whole;
  for (const Interval& range : ranges) {
    whole.include(range);
  }
  return whole;
}

Statistics gather_statistics(const Graph& graph, const LayerGraph& layers, const Samples& samples,
                             const QuantizeOptions& options) {
  const int64_t count = samples.size();
  Statistics statistics = empty_statistics(graph, layers);
  if (options.compensate_rounding) {
    watch_moments(statistics, layers, count);
  }
  for (int64_t turn = 0; turn < count; ++turn) {
    run_float(graph, samples.at(turn).inputs, [&](TensorId tensor, const FloatMap& map) {
      TensorStatistics& seen = statistics[tensor];
      if (!seen.ranges.empty()) {
        observe(seen, map);
      }
      if (!std::ranges::all_of(seen.sums, [](double sum) { return std::isfinite(sum); })) {
        refuse_infinite(graph, tensor, samples.case_of(turn));
      }
    });
    options.progress(turn + 1, count);
  }
  return statistics;
}

Interval best_range(const TensorStatistics& statistics, const Encoding& encoding, bool clip) {
  Interval range;
  for (size_t channel = 0; channel < encoding.gains.size(); ++channel) {
    const Interval& seen = statistics.ranges[channel];
    const double offset = encoding.offset(channel);
    const double gain = encoding.gains[channel];
    range.include({(seen.low - offset) / gain, (seen.high - offset) / gain});
  }
  if (!clip || statistics.histograms.empty()) {
    return range;
  }
  const Tail negative(statistics, encoding, -1, -range.low);
  const Tail positive(statistics, encoding, 1, range.high);
  const double count = negative.total() + positive.total();
  for (int round = 0; round < 2; ++round) {
    range.high = positive.best_end(-range.low, count);
    range.low = -negative.best_end(range.high, count);
  }
  return range;
}

}  // namespace voxsmith::calibrate
