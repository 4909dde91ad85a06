#include "optimize/quantize/channel_sizes.hpp"

#include <algorithm>
#include <cmath>

#include "base/overloaded.hpp"
#include "base/parallel.hpp"

namespace voxsmith::calibrate {
namespace {

using Sizes = std::vector<double>;

/// Fewer values than this say too little about one channel, so it is taken to be as lively as any.
constexpr int64_t kTrustedObservations = 256;
/// Otherwise a channel is taken to reach at least this share of what its weights let it reach. An
/// output gets more, since calibration may not have seen its class.
constexpr double kLeastLiveliness = 1.0 / 32;
constexpr double kLeastOutputLiveliness = 1.0 / 4;
/// An input's channel has no weights to go by.
constexpr double kInputRoom = 1.5;

/// How far new samples may take a quiet channel towards the liveliest: from 0 to 1, on a log scale.
/// A late layer's channels sleep until their pattern comes, which a few samples may not bring. That
/// shows as peaks that vary among the samples, so the share grows by their standard error.
double waking_share(const TensorStatistics& seen) {
  constexpr double kLeastWaking = 1.0 / 3;
  double variations = 0;
  double live_channels = 0;
  for (const Dispersion& peaks : seen.channel_peaks) {
    if (const std::optional<double> variation = peaks.variation()) {
      variations += *variation;
      ++live_channels;
    }
  }
  const double variation = variations / std::max(1.0, live_channels);
  return std::min(1.0, kLeastWaking + variation / std::sqrt(seen.samples));
}

class SizeEstimator {
 public:
  SizeEstimator(const LayerGraph& graph, const Statistics& statistics,
                const std::vector<Encoding>& encodings)
      : graph_(graph), statistics_(statistics), encodings_(encodings), sizes_(encodings.size()) {}

  std::vector<ChannelSizes> estimate() && {
    for (const LayerInput& input : graph_.inputs) {
      ChannelSizes& sizes = sizes_[input.port.tensor];
      sizes.usual = seen_sizes(input.port.tensor);
      const double largest = std::ranges::max(sizes.usual);
      for (const double size : sizes.usual) {
        sizes.roomy.push_back(std::min(largest, kInputRoom * size));
      }
    }
    const std::vector<bool> leaves = graph_.leaves();
    for (const Layer& layer : graph_.layers) {
      if (layer.shares_scale()) {
        pass_on(layer);
      } else {
        measure(layer, leaves[layer.output] ? kLeastOutputLiveliness : kLeastLiveliness);
      }
    }
    return std::move(sizes_);
  }

 private:
  const TensorStatistics& seen(TensorId tensor) const {
    return statistics_[graph_.tensors[tensor].source];
  }

  Sizes seen_sizes(TensorId tensor) const {
    Sizes sizes;
    for (const Interval& range : seen(tensor).ranges) {
      const double offset = encodings_[tensor].offset(std::ssize(sizes));
      sizes.push_back(std::max(offset - range.low, range.high - offset));
    }
    return sizes;
  }

  void pass_on(const Layer& layer) {
    const auto* pad = std::get_if<Pad>(&layer.op);
    const double filler = pad != nullptr ? std::abs(pad->value) : 0;
    for (const auto part : {&ChannelSizes::usual, &ChannelSizes::roomy}) {
      for (const TensorId input : layer.inputs) {
        for (const double size : sizes_[input].*part) {
          (sizes_[layer.output].*part).push_back(std::max(size, filler));
        }
      }
    }
  }

  /// What a channel would reach if the values that its weights meet were unrelated.
  Sizes reach_of(const ConvLayer& conv, const Layer& layer) const {
    const Sizes& input = sizes_[layer.inputs[0]].usual;
    Sizes reach(conv.finish.scale.size());
    const int64_t group_inputs = std::ssize(input) / conv.geometry.groups;
    parallel_for(std::ssize(reach), [&](int64_t channel) {
      const double* sizes = &input[conv.first_input(channel, group_inputs)];
      const int64_t taps = volume(conv.geometry.window.kernel);
      const float* weight = conv.filter(channel).data();
      double squares = 0;
      for (int64_t index = 0; index < group_inputs; ++index) {
        for (int64_t tap = 0; tap < taps; ++tap, ++weight) {
          squares += (*weight * sizes[index]) * (*weight * sizes[index]);
        }
      }
      const bool centred = !encodings_[layer.output].offsets.empty();
      reach[channel] = std::abs(conv.finish.scale[channel]) * std::sqrt(squares) +
                       (centred ? 0 : std::abs(conv.finish.shift[channel])) +
                       (layer.adds_residual() ? sizes_[layer.inputs[1]].usual[channel] : 0);
    });
    return reach;
  }

  /// Each channel's natural size, up to a factor that all share.
  Sizes reach_of(const Layer& layer) const {
    Sizes reach = sizes_[layer.inputs[0]].usual;
    std::visit(Overloaded{[&](const ConvLayer& conv) { reach = reach_of(conv, layer); },
                          [&](const NormalizeLayer& norm) {
                            for (size_t channel = 0; channel < reach.size(); ++channel) {
                              reach[channel] = std::abs(norm.finish.scale[channel]) +
                                               std::abs(norm.finish.shift[channel]);
                            }
                          },
                          [&](const Multiply&) {
                            std::ranges::transform(reach, sizes_[layer.inputs[1]].usual,
                                                   reach.begin(), std::multiplies());
                          },
                          [&](const TableLayer&) { reach = seen_sizes(layer.output); },
                          [](const auto&) {}},
               layer.op);
    return reach;
  }

  void measure(const Layer& layer, double least_liveliness) {
    const Sizes seen_size = seen_sizes(layer.output);
    const Sizes reach = reach_of(layer);
    Sizes shares{0};
    for (size_t channel = 0; channel < reach.size(); ++channel) {
      if (seen_size[channel] > 0 && reach[channel] > 0) {
        shares.push_back(seen_size[channel] / reach[channel]);
      }
    }
    std::ranges::sort(shares, std::greater());
    const bool trusted = seen(layer.output).observations >= kTrustedObservations;
    // A lively channel is one in the top quarter, so that one odd channel does not set the measure.
    const double lively_share = shares[trusted ? shares.size() / 4 : 0];
    const double waking = waking_share(seen(layer.output));
    ChannelSizes& sizes = sizes_[layer.output];
    for (size_t channel = 0; channel < reach.size(); ++channel) {
      const double lively = std::max(seen_size[channel], lively_share * reach[channel]);
      const double usual =
          trusted ? std::max(seen_size[channel], least_liveliness * lively) : lively;
      sizes.usual.push_back(usual);
      const double liveliest = std::max(usual, shares[0] * reach[channel]);
      sizes.roomy.push_back(std::pow(usual, 1 - waking) * std::pow(liveliest, waking));
    }
  }

  const LayerGraph& graph_;
  const Statistics& statistics_;
  const std::vector<Encoding>& encodings_;
  std::vector<ChannelSizes> sizes_;
};

}  // namespace

std::vector<ChannelSizes> channel_sizes(const LayerGraph& graph, const Statistics& statistics,
                                        const std::vector<Encoding>& encodings) {
  return SizeEstimator(graph, statistics, encodings).estimate();
}

double unevenness(const std::vector<double>& sizes) {
  const double largest = std::ranges::max(sizes);
  double ratio = 1;
  for (const double size : sizes) {
    ratio = size > 0 ? std::max(ratio, largest / size) : ratio;
  }
  return ratio;
}

double least_size_for_own_step(double epsilon) {
  return 127 * std::sqrt(epsilon);
}

}  // namespace voxsmith::calibrate
