#include "optimize/quantize/equalization.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <ranges>
#include <span>

#include "base/disjoint_sets.hpp"
#include "base/overloaded.hpp"
#include "optimize/quantize/channel_sizes.hpp"

namespace voxsmith::calibrate {
namespace {

/// An input or output whose channels are within this factor keeps one step for all. That leaves
/// whole numbers exact, and every class the same top score.
constexpr double kAlike = 3;
/// A channel is clear of a clip if it stays this many times below it.
constexpr double kClear = 2;
constexpr double kLeastImportance = 1e-6;

/// What is known of channels that must have one gain. Sizes are over their tensors' references.
struct Demands {
  double usual = 0;
  double roomy = 0;
  /// The most that the channel gives to any reader, over the most that any channel gives to it.
  double importance = 0;
  double least_gain = 0;

  /// Where channels are mixed, a smaller gain sharpens the activations but blunts the weights. So a
  /// channel that matters little gets a coarser step. A square root would split the difference
  /// (Nagel et al. 2019, "Data-Free Quantization"), and the cube root favours the activations.
  double gain() const {
    const double wanted =
        roomy == 0 ? 1 : roomy / std::cbrt(std::max(importance, kLeastImportance));
    return std::max(wanted, least_gain);
  }
};

std::vector<int64_t> first_channels(const LayerGraph& graph) {
  std::vector<int64_t> firsts{0};
  for (const LayerTensor& tensor : graph.tensors) {
    firsts.push_back(firsts.back() + tensor.shape.channels);
  }
  return firsts;
}

/// How much of the way to the clip's ends a channel goes. Zero is the same at every gain, so it
/// does not count as an end.
double share_of_clip(const Interval& range, const Clip& clip) {
  if (clip.min > 0 || clip.max < 0) {
    return 1;
  }
  return std::max(clip.min != 0 ? range.low / clip.min : 0,
                  clip.max != 0 ? range.high / clip.max : 0);
}

class Equalizer {
 public:
  Equalizer(const LayerGraph& graph, const Statistics& statistics, std::vector<Encoding>& encodings)
      : graph_(graph),
        statistics_(statistics),
        encodings_(encodings),
        sizes_(channel_sizes(graph, statistics, encodings)),
        firsts_(first_channels(graph)),
        tied_(firsts_.back()),
        links_(graph.tensors.size()),
        demands_(firsts_.back()) {}

  void run() {
    for (const Layer& layer : graph_.layers) {
      tie_channels(layer);
    }
    for (const LayerInput& input : graph_.inputs) {
      tie_if_alike(input.port.tensor);
    }
    for (const QuantizedOutput& output : graph_.outputs) {
      tie_if_alike(output.port.tensor);
    }
    for (const auto& [input, output] : graph_.states()) {
      // As if a layer had moved the input's values there.
      tie_through({.op = Concat{}, .output = output}, input);
    }
    note_sizes();
    for (const Layer& layer : graph_.layers) {
      note_importance(layer);
    }
    for (const QuantizedOutput& output : graph_.outputs) {
      note_full_importance(output.port.tensor);
    }
    for (const Layer& layer : graph_.layers) {
      keep_clear_of_clip(layer);
    }
    for (TensorId tensor = 0; tensor < std::ssize(encodings_); ++tensor) {
      for (int64_t channel = 0; channel < channels(tensor); ++channel) {
        encodings_[tensor].gains.push_back(static_cast<float>(demands(tensor, channel).gain()));
      }
    }
  }

 private:
  /// Two tensors have tied gains, and the other's scale should be about `ratio` times this one's.
  struct Link {
    TensorId other = 0;
    double ratio = 1;
  };

  int64_t channels(TensorId tensor) const { return graph_.tensors[tensor].shape.channels; }
  Demands& demands(TensorId tensor, int64_t channel) {
    return demands_[tied_.root(firsts_[tensor] + channel)];
  }
  double share_of_clip(const Layer& layer, int64_t channel) const {
    const TensorStatistics& seen = statistics_[graph_.tensors[layer.output].source];
    return calibrate::share_of_clip(seen.ranges[channel], layer.finish()->clip);
  }

  /// Gives one gain to each of `groups` equal runs of channels.
  void tie_within(TensorId tensor, int64_t groups = 1) {
    const int64_t width = channels(tensor) / groups;
    for (int64_t channel = 0; channel < channels(tensor); ++channel) {
      tied_.join(firsts_[tensor] + channel, firsts_[tensor] + channel / width * width);
    }
  }

  bool has_one_gain(TensorId tensor) {
    return std::ranges::all_of(
        std::views::iota(int64_t{0}, channels(tensor)),
        [&](int64_t channel) { return &demands(tensor, channel) == &demands(tensor, 0); });
  }

  /// How far apart the channels lie that one gain for the whole tensor would newly join.
  double cost_of_one_gain(TensorId tensor) {
    return has_one_gain(tensor) ? 0 : unevenness(sizes_[tensor].usual);
  }

  void tie_if_alike(TensorId tensor) {
    if (unevenness(sizes_[tensor].usual) <= kAlike) {
      tie_within(tensor);
    }
  }

  /// The input's channels go on with their gains, from that channel of the output.
  void tie_through(const Layer& layer, TensorId input, int64_t first = 0) {
    std::vector<double> ratios;
    for (int64_t channel = 0; channel < channels(input); ++channel) {
      tied_.join(firsts_[layer.output] + first + channel, firsts_[input] + channel);
      const double ratio =
          sizes_[layer.output].usual[first + channel] / sizes_[input].usual[channel];
      if (std::isnormal(ratio)) {
        ratios.push_back(ratio);
      }
    }
    std::ranges::sort(ratios);
    const double ratio = layer.shares_scale() || ratios.empty() ? 1 : ratios[ratios.size() / 2];
    links_[input].push_back({layer.output, ratio});
    links_[layer.output].push_back({input, 1 / ratio});
  }

  /// The engine clips every channel at one level, so those that come near it need one gain.
  void tie_at_clip(const Layer& layer) {
    int64_t& anchor = encodings_[layer.output].anchor;
    for (int64_t channel = 0; channel < channels(layer.output); ++channel) {
      anchor = share_of_clip(layer, channel) > share_of_clip(layer, anchor) ? channel : anchor;
    }
    for (int64_t channel = 0; channel < channels(layer.output); ++channel) {
      if (kClear * share_of_clip(layer, channel) >= 1) {
        tied_.join(firsts_[layer.output] + channel, firsts_[layer.output] + anchor);
      }
    }
  }

  void keep_clear_of_clip(const Layer& layer) {
    const double anchor_gain = demands(layer.output, encodings_[layer.output].anchor).gain();
    for (int64_t channel = 0; layer.finish() && channel < channels(layer.output); ++channel) {
      double& least = demands(layer.output, channel).least_gain;
      least = std::max(least, anchor_gain * std::min(1.0, kClear * share_of_clip(layer, channel)));
    }
  }

  void tie_channels(const Layer& layer) {
    const TensorId first = layer.inputs.front();
    const TensorId last = layer.inputs.back();
    std::visit(Overloaded{[&](const ConvLayer&) {
                            if (layer.adds_residual()) {
                              tie_through(layer, last);
                            }
                            tie_at_clip(layer);
                          },
                          [&](const NormalizeLayer& norm) {
                            tie_within(first, norm.groups);
                            leave_epsilon_small(first, norm.epsilon);
                            tie_at_clip(layer);
                          },
                          [&](const TableLayer&) {
                            tie_within(first);
                            tie_within(layer.output);
                          },
                          [&](const Multiply&) {
                            const bool last_is_even =
                                cost_of_one_gain(last) <= cost_of_one_gain(first);
                            tie_within(last_is_even ? last : first);
                            tie_through(layer, last_is_even ? first : last);
                          },
                          [&](const auto&) {
                            int64_t channel = 0;
                            for (const TensorId input : layer.inputs) {
                              tie_through(layer, input, channel);
                              channel += channels(input);
                            }
                          }},
               layer.op);
    if (const auto* pad = std::get_if<Pad>(&layer.op); pad != nullptr && pad->value != 0) {
      tie_within(layer.output);
    }
  }

  /// A norm has one epsilon, in steps. So steps may differ only where they all dwarf it.
  void leave_epsilon_small(TensorId tensor, double epsilon) {
    std::vector<double>& sizes = sizes_[tensor].roomy;
    const double least = least_size_for_own_step(epsilon);
    if (std::ranges::max(sizes) <= least) {
      tie_within(tensor);
      return;
    }
    for (double& size : sizes) {
      size = std::max(size, least);
    }
  }

  /// For each tensor, the size that a gain of 1 stands for. Tensors that share a scale are settled
  /// together, before any link that only suggests a ratio.
  std::vector<double> references() const {
    std::vector<double> references(links_.size());
    for (TensorId start = std::ssize(links_) - 1; start >= 0; --start) {
      const double largest = std::ranges::max(sizes_[start].roomy);
      std::deque<Link> pending{{start, largest > 0 ? largest : 1}};
      while (!pending.empty()) {
        const auto [tensor, reference] = pending.front();
        pending.pop_front();
        if (references[tensor] != 0) {
          continue;
        }
        references[tensor] = reference;
        for (const Link& link : links_[tensor]) {
          pending.insert(link.ratio == 1 ? pending.begin() : pending.end(),
                         {link.other, reference * link.ratio});
        }
      }
    }
    return references;
  }

  void note_sizes() {
    // A residual that nothing else reads can take whatever steps suit its sum.
    std::vector<bool> needs_steps(links_.size(), true);
    const std::vector<int> uses = graph_.uses();
    for (const Layer& layer : graph_.layers) {
      if (layer.adds_residual()) {
        needs_steps[layer.inputs[1]] = uses[layer.inputs[1]] > 1;
      }
    }
    const std::vector<double> reference = references();
    for (TensorId tensor = 0; tensor < std::ssize(links_); ++tensor) {
      for (int64_t channel = 0; needs_steps[tensor] && channel < channels(tensor); ++channel) {
        Demands& known = demands(tensor, channel);
        known.usual = std::max(known.usual, sizes_[tensor].usual[channel] / reference[tensor]);
        known.roomy = std::max(known.roomy, sizes_[tensor].roomy[channel] / reference[tensor]);
      }
    }
  }

  void note_full_importance(TensorId tensor) {
    for (int64_t channel = 0; channel < channels(tensor); ++channel) {
      demands(tensor, channel).importance = 1;
    }
  }

  void note_importance(const ConvLayer& conv, TensorId input) {
    const int64_t group_inputs = channels(input) / conv.geometry.groups;
    const int64_t taps = volume(conv.geometry.window.kernel);
    std::vector<Demands*> known;
    for (int64_t channel = 0; channel < channels(input); ++channel) {
      known.push_back(&demands(input, channel));
    }
    std::vector<double> given(group_inputs);
    for (int64_t output = 0; output < std::ssize(conv.finish.scale); ++output) {
      const auto own = std::span(known).subspan(conv.first_input(output, group_inputs));
      const float* weight = conv.filter(output).data();
      for (int64_t index = 0; index < group_inputs; ++index) {
        float largest = 0;
        for (int64_t tap = 0; tap < taps; ++tap) {
          largest = std::max(largest, std::abs(*weight++));
        }
        given[index] = largest * own[index]->usual;
      }
      const double most = std::ranges::max(given);
      for (int64_t index = 0; most > 0 && index < group_inputs; ++index) {
        own[index]->importance = std::max(own[index]->importance, given[index] / most);
      }
    }
  }

  void note_importance(const Layer& layer) {
    if (const auto* conv = std::get_if<ConvLayer>(&layer.op)) {
      note_importance(*conv, layer.inputs[0]);
    } else if (std::holds_alternative<Multiply>(layer.op)) {
      // The other side's channels go on to the product's readers.
      for (const TensorId input : layer.inputs) {
        if (&demands(input, 0) != &demands(layer.output, 0)) {
          note_full_importance(input);
        }
      }
    } else if (!layer.shares_scale() && !std::holds_alternative<AveragePool>(layer.op)) {
      note_full_importance(layer.inputs[0]);
    }
  }

  const LayerGraph& graph_;
  const Statistics& statistics_;
  std::vector<Encoding>& encodings_;
  std::vector<ChannelSizes> sizes_;
  std::vector<int64_t> firsts_;  ///< Channels are numbered across all tensors.
  DisjointSets tied_;
  std::vector<std::vector<Link>> links_;
  std::vector<Demands> demands_;
};

}  // namespace

void equalize(const LayerGraph& graph, const Statistics& statistics,
              std::vector<Encoding>& encodings) {
  Equalizer(graph, statistics, encodings).run();
}

}  // namespace voxsmith::calibrate
