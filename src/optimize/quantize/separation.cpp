#include "optimize/quantize/separation.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "ir/cpu/float_executor.hpp"
#include "optimize/quantize/channel_sizes.hpp"
#include "optimize/quantize/rewriter.hpp"

namespace voxsmith::calibrate {
namespace {

/// Channels within this factor of each other may share a step.
constexpr double kBandWidth = 5;
constexpr int kMostBands = 7;

using Sizes = std::vector<double>;
/// Channels of like size.
using Band = std::vector<int64_t>;

std::vector<Band> bands_of(const Sizes& sizes) {
  const double largest = std::ranges::max(sizes);
  std::map<int, Band> by_rank;
  for (int64_t channel = 0; channel < std::ssize(sizes); ++channel) {
    const double below = sizes[channel] > 0 ? std::log(largest / sizes[channel]) : 0;
    by_rank[std::min<double>(below / std::log(kBandWidth), kMostBands - 1)].push_back(channel);
  }
  std::vector<Band> bands;
  for (auto& [rank, band] : by_rank) {
    bands.push_back(std::move(band));
  }
  return bands;
}

/// Passes the band's channels, and sets the others to `filler`.
Affine only(const Band& band, int64_t channels, float filler = 0) {
  Affine mask{std::vector<float>(channels), std::vector<float>(channels, filler)};
  for (const int64_t channel : band) {
    mask.scale[channel] = 1;
    mask.shift[channel] = 0;
  }
  return mask;
}

/// For a node that computes x * gate(x).
std::optional<Curve> gate_of(const Node& node) {
  const auto* curve = std::get_if<Curve>(&node.op);
  if (curve != nullptr && curve->kind == Curve::kSwish) {
    return Curve{Curve::kSigmoid};
  }
  if (curve != nullptr && curve->kind == Curve::kHardSwish) {
    return Curve{Curve::kHardSigmoid, 1.F / 6, 0.5F};
  }
  return std::nullopt;
}

/// The same values, which are free to take other steps.
TensorId add_copy(Rewriter& rewriter, TensorId tensor) {
  const int64_t channels = rewriter.shape(tensor).channels;
  const Affine same{std::vector<float>(channels, 1), std::vector<float>(channels)};
  return rewriter.add("rescale", same, {tensor});
}

class Separator {
 public:
  Separator(const Graph& graph, const std::vector<Witness>& samples)
      : graph_(graph), peaks_(graph.tensors.size()) {
    for (const Witness& sample : samples) {
      run_float(graph, sample.inputs, [&](TensorId tensor, const FloatMap& map) {
        peaks_[tensor].resize(map.shape.channels);
        auto value = map.values.begin();
        for (float& peak : peaks_[tensor]) {
          for (const auto end = value + map.shape.positions(); value != end; ++value) {
            peak = std::abs(*value) > std::abs(peak) ? *value : peak;
          }
        }
      });
    }
  }

  bool ties_unlike_sizes(const Node& node) const {
    return bands_for(node).size() > 1 || std::ranges::any_of(node.inputs, [&](TensorId input) {
             return needs_copy(node, input);
           });
  }

  void separate(Rewriter& rewriter, const Node& node) const {
    if (const std::optional<Curve> gate = gate_of(node)) {
      // Only the gate needs a table, and one step suits it: it is flat where channels are large.
      const TensorId x = node.inputs[0];
      rewriter.add("product", Multiply{},
                   {x, rewriter.add("gate", *gate, {add_copy(rewriter, x)})});
      return;
    }
    if (const std::vector<Band> bands = bands_for(node); bands.size() > 1) {
      run_in_bands(rewriter, node, bands);
      return;
    }
    std::vector<TensorId> inputs = node.inputs;
    for (TensorId& input : inputs) {
      if (needs_copy(node, input)) {
        input = add_copy(rewriter, input);
      }
    }
    rewriter.add("whole", node.op, inputs);
  }

 private:
  Sizes sizes(TensorId tensor) const {
    Sizes result;
    for (const float peak : peaks_[tensor]) {
      result.push_back(std::abs(peak));
    }
    return result;
  }

  /// The input whose channels must all have one step.
  size_t even_side(const Node& node) const {
    return unevenness(sizes(node.inputs.back())) <= unevenness(sizes(node.inputs[0]))
               ? node.inputs.size() - 1
               : 0;
  }

  std::vector<Band> bands_for(const Node& node) const {
    if (std::holds_alternative<Curve>(node.op)) {
      return bands_of(sizes(node.output));
    }
    if (std::holds_alternative<Multiply>(node.op)) {
      return bands_of(sizes(node.inputs[even_side(node)]));
    }
    const auto* normalize = std::get_if<Normalize>(&node.op);
    if (normalize == nullptr) {
      return {};
    }
    Sizes groups = sizes(node.inputs[0]);
    const int64_t width = std::ssize(groups) / normalize->groups;
    for (auto first = groups.begin(); first != groups.end(); first += width) {
      const double largest = *std::max_element(first, first + width);
      std::fill_n(first, width, std::min(largest, least_size_for_own_step(normalize->epsilon)));
    }
    return bands_of(groups);
  }

  bool needs_copy(const Node& node, TensorId input) const {
    Sizes own = sizes(input);
    if (std::holds_alternative<Add>(node.op)) {
      const Sizes sums = sizes(node.output);
      std::ranges::transform(own, sums, own.begin(),
                             [](double part, double sum) { return sum > 0 ? part / sum : 0; });
      // A part that is small throughout suffers too, if a Concat then gives it the sum's scale.
      own.push_back(1);
    } else if (!std::holds_alternative<Curve>(node.op)) {
      return false;
    }
    return unevenness(own) > kBandWidth;
  }

  void run_in_bands(Rewriter& rewriter, const Node& node, const std::vector<Band>& bands) const {
    const size_t side = even_side(node);
    const int64_t channels = graph_.tensors[node.output].channels;
    std::optional<TensorId> total;
    for (const Band& band : bands) {
      // Zero may lie far from a band's values, as for a sigmoid that stays in its tail.
      const float filler =
          std::holds_alternative<Curve>(node.op) ? peaks_[node.inputs[0]][band[0]] : 0;
      std::vector<TensorId> inputs = node.inputs;
      inputs[side] = rewriter.add("band", only(band, channels, filler), {inputs[side]});
      const TensorId whole = rewriter.add("part", node.op, inputs);
      const TensorId part = rewriter.add("kept", only(band, channels), {whole});
      total = total ? rewriter.add("sum", Add{}, {part, *total}) : part;
    }
  }

  const Graph& graph_;
  std::vector<std::vector<float>> peaks_;  ///< Each channel's value that lay furthest from zero.
};

}  // namespace

std::optional<Graph> with_sizes_separated(const Graph& graph, const std::vector<Witness>& samples,
                                          Separation separation) {
  const auto is_candidate = [&](const Node& node) {
    return separation == Separation::kEverything || gate_of(node).has_value();
  };
  if (std::ranges::none_of(graph.nodes, is_candidate)) {
    return std::nullopt;
  }
  const Separator separator(graph, samples);
  return rewrite(
      graph,
      [&](const Node& node) { return is_candidate(node) && separator.ties_unlike_sizes(node); },
      [&](Rewriter& rewriter, const Node& node) { separator.separate(rewriter, node); });
}

}  // namespace voxsmith::calibrate
