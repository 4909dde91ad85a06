#include "optimize/quantize/quantizer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "evaluate/fidelity.hpp"
#include "ir/float/bounds.hpp"
#include "optimize/quantize/blank_windows.hpp"
#include "optimize/quantize/calibration_set.hpp"
#include "optimize/quantize/drift.hpp"
#include "optimize/quantize/expansion.hpp"
#include "optimize/quantize/operators.hpp"
#include "optimize/quantize/scales.hpp"
#include "optimize/quantize/separation.hpp"
#include "optimize/quantize/window_copies.hpp"

namespace voxsmith {
namespace {

using namespace calibrate;

/// The multiplies of one trial on the witnesses.
constexpr double kTrialBudget = 20e9;
/// Other ranges are tried once an error passes this share of its limit, or a class loses this much.
constexpr double kDoubtfulShare = 0.4;
constexpr double kDoubtfulClassLoss = 0.005;
/// More layers are tried once an error passes this share of its limit.
constexpr double kAlarmingShare = 0.6;
/// What another attempt must bring the cost down to, so that chance does not decide. More layers,
/// and copies of an input, also take more time.
constexpr double kCostForOtherRanges = 0.9;
constexpr double kCostForMoreLayers = 0.5;

/// It points into the graph that it was made from.
struct Calibrated {
  LayerGraph layers;
  Statistics statistics;

  Calibrated(const Graph& graph, const Samples& samples, const QuantizeOptions& options)
      : layers(fuse_layers(graph)),
        statistics(gather_statistics(graph, layers, samples, options)) {}
};

Quantization encode(const Graph& original, const Calibrated& model, const InputLimits& limits,
                    Coverage coverage) {
  LayerGraph layers = model.layers;
  const std::vector<Encoding> encodings =
      choose_encodings(layers, model.statistics, limits, coverage);
  Quantization result{integer_graph(layers, encodings, model.statistics)};
  result.graph.threshold = decision_threshold(output_bounds(original).at(0));
  verify(result.graph);
  for (size_t index = 0; index < layers.tensors.size(); ++index) {
    std::optional<TensorOrigin>& origin = result.origins.emplace_back();
    if (const TensorId source = layers.tensors[index].source;
        source < std::ssize(original.tensors)) {
      origin = {source, encodings[index].gains, encodings[index].offsets};
    }
  }
  return result;
}

/// The calibration samples on which ranges are judged: extremes of the set, those that drive some
/// tensor furthest beyond its usual peak, and ordinary ones.
std::set<int64_t> choose_witnesses(const Graph& graph, const Statistics& statistics,
                                   int64_t chosen) {
  const int64_t count = std::min(chosen, runs_within(graph, kTrialBudget, 6, 64));
  std::vector<double> surprises(chosen);
  for (const TensorStatistics& seen : statistics) {
    const double total = std::reduce(seen.peaks.begin(), seen.peaks.end());
    for (int64_t turn = 0; total > 0 && turn < chosen; ++turn) {
      surprises[turn] = std::max(surprises[turn], seen.peaks[turn] / total);
    }
  }
  std::vector<int64_t> turns(chosen);
  std::iota(turns.begin(), turns.end(), 0);
  std::set<int64_t> witnesses(turns.begin(), turns.begin() + count / 3);
  std::ranges::stable_sort(turns, std::greater(), [&](int64_t turn) { return surprises[turn]; });
  witnesses.insert(turns.begin(), turns.begin() + count / 3);
  for (int64_t turn = chosen - 1; std::ssize(witnesses) < count; --turn) {
    witnesses.insert(turn);
  }
  return witnesses;
}

/// Tries ways of quantising one model, and judges each by the outputs that it gives.
class Trials {
 public:
  struct Attempt {
    Quantization quantization;
    Fidelity fidelity;
  };

  Trials(const Graph& graph, const CalibrationSet& samples, const Statistics& statistics)
      : graph_(graph), limits_(samples.limits()) {
    for (const int64_t turn : choose_witnesses(graph, statistics, samples.size())) {
      witnesses_.push_back(run_witness(graph, samples.at(turn).inputs));
    }
  }

  const std::vector<Witness>& witnesses() const { return witnesses_; }

  /// Of the limit on INT8's error, by the worst sample or output channel.
  double share_of_limit(const Attempt& attempt) const {
    return std::max(std::ranges::max(attempt.fidelity.sample_errors()),
                    attempt.fidelity.worst_channel().error) /
           int8_error_limit(graph_);
  }

  Attempt with_best_ranges(const Calibrated& model) const {
    Attempt best = attempt(model, Coverage::kLeastError);
    for (const Coverage coverage : {Coverage::kEverything, Coverage::kUsualSamples}) {
      const bool doubtful = share_of_limit(best) > kDoubtfulShare ||
                            best.fidelity.worst_class().loss > kDoubtfulClassLoss;
      if (!doubtful ||
          (coverage == Coverage::kUsualSamples && !has_unusual_samples(model.statistics))) {
        break;
      }
      Attempt other = attempt(model, coverage);
      if (other.fidelity.beats(best.fidelity, kCostForOtherRanges)) {
        best = std::move(other);
      }
    }
    return best;
  }

 private:
  Attempt attempt(const Calibrated& model, Coverage coverage) const {
    Attempt attempt{encode(graph_, model, limits_, coverage), Fidelity(graph_)};
    const auto outputs = cancel_drift(attempt.quantization, witnesses_);
    for (size_t index = 0; index < outputs.size(); ++index) {
      attempt.fidelity.add(witnesses_[index].outputs, outputs[index]);
    }
    return attempt;
  }

  const Graph& graph_;
  const InputLimits& limits_;
  std::vector<Witness> witnesses_;
};

std::vector<std::string> silent_layers(const Calibrated& model) {
  const auto is_zero = [&](TensorId tensor) {
    return model.statistics[model.layers.tensors[tensor].source].range().width() == 0;
  };
  std::vector<std::string> warnings;
  for (const Layer& layer : model.layers.layers) {
    if (is_zero(layer.output) && !is_zero(layer.inputs[0])) {
      warnings.push_back(fmt::format(
          "node '{}': its output is zero for every calibration sample, so its range is unknown",
          layer.name));
    }
  }
  return warnings;
}

Trials::Attempt quantize_as_given(const Graph& graph, const Samples& calibration,
                                  const QuantizeOptions& options) {
  const CalibrationSet samples(graph, calibration, options);
  const std::optional<Graph> expanded = expand_for_integers(graph);
  const Graph& source = expanded ? *expanded : graph;
  const Calibrated model(source, samples, options);
  const Trials trials(graph, samples, model.statistics);
  Trials::Attempt best = trials.with_best_ranges(model);
  const int64_t plain_layers = std::ssize(best.quantization.graph.nodes);
  for (const Separation separation : {Separation::kSwishes, Separation::kEverything}) {
    if (trials.share_of_limit(best) <= kAlarmingShare) {
      break;
    }
    if (const auto separated = with_sizes_separated(source, trials.witnesses(), separation)) {
      Trials::Attempt other = trials.with_best_ranges(Calibrated(*separated, samples, options));
      if (other.fidelity.beats(best.fidelity, kCostForMoreLayers)) {
        best = std::move(other);
      }
    }
  }

  Quantization& result = best.quantization;
  result.added_layers = std::ssize(result.graph.nodes) - plain_layers;
  result.warnings = silent_layers(model);
  if (!samples.faulty().empty()) {
    result.warnings.push_back(fmt::format(
        "{} of the samples, first number {}, hold values so far from the rest that they would cost "
        "more accuracy than they give. Such values will saturate",
        samples.faulty().size(), samples.faulty()[0]));
  }
  // What a step answers depends on its state too, which the host does not see.
  if (!graph.inputs.back().is_state) {
    result.graph.blanks = blank_answers(graph, result.graph, samples.background());
  }
  result.faulty = samples.faulty();
  result.held_out = samples.held_out();
  result.calibrated = samples.calibrated();
  for (size_t index = 0; index < graph.inputs.size(); ++index) {
    result.graph.inputs[index].seen_min = samples.seen()[index].min;
    result.graph.inputs[index].seen_max = samples.seen()[index].max;
  }
  return best;
}

/// Makes a quantisation of `copies` one of the `original`, whose host writes the copies.
void take_original_inputs(Quantization& quantization, const Graph& original,
                          const WindowCopies& copies) {
  for (size_t index = 0; index < original.inputs.size(); ++index) {
    QuantizedInput& input = quantization.graph.inputs[index];
    const TensorId tensor = input.port.tensor;
    input.port = original.inputs[index];
    input.port.tensor = tensor;
    input.sources = copies.sources[index];
  }
  for (std::optional<TensorOrigin>& origin : quantization.origins) {
    if (origin && origin->tensor >= std::ssize(original.tensors)) {
      origin.reset();
    }
  }
  verify(quantization.graph);
}

}  // namespace

Quantization quantize(const Graph& graph, const Samples& calibration,
                      const QuantizeOptions& options) {
  Trials::Attempt best = quantize_as_given(graph, calibration, options);
  if (const std::optional<WindowCopies> copies = with_window_copies(graph)) {
    Trials::Attempt other =
        quantize_as_given(copies->graph, CopiedSamples(calibration, *copies), options);
    if (other.fidelity.beats(best.fidelity, kCostForMoreLayers)) {
      take_original_inputs(other.quantization, graph, *copies);
      best = std::move(other);
    }
  }
  return std::move(best.quantization);
}

}  // namespace voxsmith
