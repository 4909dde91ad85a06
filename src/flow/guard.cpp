#include "flow/guard.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "base/error.hpp"
#include "base/overloaded.hpp"
#include "data/sets/preparer.hpp"
#include "data/sets/splits.hpp"
#include "evaluate/fidelity.hpp"
#include "ir/cpu/float_executor.hpp"
#include "optimize/quantize/comparison.hpp"
#include "optimize/quantize/selection.hpp"
#include "report/wording.hpp"

namespace voxsmith::flow {
namespace {

/// A sample is spoiled past this many times the limit on INT8's error, even if its answer stands.
constexpr double kSpoilingLimits = 2.5;
/// Answers are ruined if this share of the samples is spoiled. One alone may be a faulty sample.
constexpr double kRuinousShare = 0.2;
/// A smaller loss than ruin is still named once it takes this much of a class.
constexpr double kNotableClassLoss = 0.25;
/// Pruning is ruinous if it loses this share of a score beyond doubt. Balanced accuracy has no
/// interval, and rests on the rarest class, so it takes more.
constexpr double kRuinousLoss = 0.1;
constexpr double kRuinousBalancedLoss = 0.25;
constexpr int64_t kFewestForBalance = 50;
/// Without labels: if it keeps less than this of the answers, or moves the outputs this far.
constexpr double kRuinousAgreement = 0.7;
constexpr double kRuinousError = 0.6;

Fidelity compare(const Graph& graph, const Preprocessing& preprocessing, const Predictor& changed,
                 const Samples& samples, const std::function<void(int64_t, int64_t)>& progress) {
  const Preparer masks(signature_of(graph), preprocessing);
  Fidelity fidelity(graph, masks.threshold(), masks.has_regions());
  for (int64_t index = 0; index < samples.size(); ++index) {
    const std::vector<FloatMap> inputs = samples.at(index).inputs;
    fidelity.add(run_float(graph, inputs), changed(inputs));
    progress(index + 1, samples.size());
  }
  return fidelity;
}

/// One comparison of INT8 with float. It keeps references to the two models.
class Int8Comparison {
 public:
  Int8Comparison(const Graph& graph, const Quantization& quantization, const NamedSplit& split,
                 const CompileJob& job, const Feedback& feedback)
      : graph_(graph),
        quantization_(quantization),
        samples_(random_subset(split.samples, calibrate::samples_for_a_check(graph), 0)),
        fidelity_(compare(graph, job.data.preprocessing, integer_predictor(quantization.graph),
                          *samples_, feedback.begin("Comparing INT8 with float"))),
        check_{split.name, samples_->size(), std::ranges::max(fidelity_.output_errors()),
               int8_error_limit(graph), fidelity_.agreement()} {}

  /// Indices among the samples that were compared.
  std::vector<int64_t> past_the_limit() const {
    const std::vector<double> errors = fidelity_.sample_errors();
    std::vector<int64_t> found;
    for (int64_t index = 0; index < std::ssize(errors); ++index) {
      if (!(errors[index] <= check_.limit)) {
        found.push_back(index);
      }
    }
    return found;
  }

  bool loses_a_class() const {
    return graph_.tensors[graph_.outputs[0].tensor].positions() > 1 &&
           fidelity_.worst_class().loss > kNotableClassLoss;
  }

  void add_to(Int8Findings& findings) const {
    findings.checks.push_back(check_);
    const int64_t count = spoiled_samples();
    const std::string where = report::samples_text(check_.samples, check_.split);
    const bool within_limit = check_.error <= check_.limit;
    if (!within_limit && count >= std::min<int64_t>(2, check_.samples) &&
        count >= kRuinousShare * check_.samples) {
      findings.ruin = fmt::format(
          "INT8 has ruined the model's answers, starting at {}: on {}, {} are far from float, and "
          "the error is {:.2f} where {} is allowed. Check that all data is scaled alike and that "
          "calibration sees every kind of sample; `voxsmith compare` gives each layer's error.",
          culprit(), where, count, check_.error, check_.limit);
    } else if (!within_limit) {
      findings.warnings.push_back(fmt::format(
          "on {}, INT8 is {:.2f} from float, where {} is usual at most. It starts at {}", where,
          check_.error, check_.limit, culprit()));
    } else if (loses_a_class()) {
      findings.warnings.push_back(fmt::format("on {}, INT8 keeps class {} at a Dice of only {:.2f}",
                                              where, fidelity_.worst_class().number,
                                              1 - fidelity_.worst_class().loss));
    } else if (const Fidelity::Channel worst = fidelity_.worst_channel();
               worst.error > kRuinousError) {
      findings.warnings.push_back(
          fmt::format("on {}, channel {} of output '{}' is {:.2f} from float", where, worst.channel,
                      graph_.outputs[worst.output].name, worst.error));
    }
  }

 private:
  int64_t spoiled_samples() const {
    const std::vector<double> errors = fidelity_.sample_errors();
    return std::ranges::count_if(past_the_limit(), [&](int64_t index) {
      return fidelity_.answer_changed(index) || !(errors[index] <= kSpoilingLimits * check_.limit);
    });
  }

  std::string culprit() const {
    const auto worst = [](const std::vector<double>& errors) {
      return std::ranges::max_element(errors) - errors.begin();
    };
    return layer_at_fault(graph_, quantization_,
                          samples_->at(worst(fidelity_.sample_errors())).inputs,
                          worst(fidelity_.output_errors()));
  }

  const Graph& graph_;
  const Quantization& quantization_;
  std::shared_ptr<const Samples> samples_;
  Fidelity fidelity_;
  report::Int8Check check_;
};

/// Constant samples say nothing of the ranges of real ones, and would pass every comparison.
void require_varied_data(const QuantizedGraph& graph, const CompileJob& job,
                         Int8Findings& findings) {
  const auto is_constant = [](const QuantizedInput& input) {
    return input.seen_min == input.seen_max;
  };
  for (const QuantizedInput& input : graph.inputs | std::views::filter(is_constant)) {
    const std::string cause = fmt::format(
        "every calibration value of input '{}' is {}, so the range of real data is unknown",
        input.port.name, input.seen_min);
    if (std::ranges::all_of(graph.inputs, is_constant) && !job.accept_loss) {
      throw InputError(job.data.name(), cause,
                       "Give real samples, or --accept-loss for a bundle that is only to be timed");
    }
    findings.warnings.push_back(cause);
  }
}

/// Samples with faults are left out: INT8 is meant to differ from float on those. If
/// most samples have them, they are no faults.
std::vector<int64_t> sound_samples(const std::vector<int64_t>& indices,
                                   const Quantization& quantization) {
  std::vector<int64_t> sound = indices;
  std::erase_if(
      sound, [&](int64_t index) { return std::ranges::binary_search(quantization.faulty, index); });
  return 2 * sound.size() >= indices.size() ? sound : indices;
}

std::string labelled_loss(const report::Stage& dense, const report::Stage& pruned, int64_t samples,
                          double allowed_points) {
  const auto falls = [&](double before, double after, double share, double points_per_unit,
                         const std::optional<PairedInterval>& change) {
    return before - after > std::max(share * before, 2 * allowed_points / points_per_unit) &&
           (!change || change->difference + change->half_width < 0);
  };
  const report::Scores& before = dense.scores;
  const report::Scores& after = pruned.scores;
  if (before.dice) {
    return falls(before.dice->mean, after.dice->mean, kRuinousLoss, 100, pruned.dice_change)
               ? fmt::format("Dice falls from {:.3f} to {:.3f}", before.dice->mean,
                             after.dice->mean)
               : "";
  }
  if (falls(*before.accuracy, *after.accuracy, kRuinousLoss, 1, pruned.change)) {
    return fmt::format("accuracy falls from {:.1f}% to {:.1f}%", *before.accuracy, *after.accuracy);
  }
  if (before.balanced_accuracy && samples >= kFewestForBalance &&
      falls(*before.balanced_accuracy, *after.balanced_accuracy, kRuinousBalancedLoss, 1, {})) {
    return fmt::format("balanced accuracy falls from {:.1f}% to {:.1f}%", *before.balanced_accuracy,
                       *after.balanced_accuracy);
  }
  return "";
}

std::string unlabelled_loss(const report::Stage& pruned, double error, double allowed_points) {
  const double kept = std::min(*pruned.agreement / 100, pruned.dice_agreement.value_or(1));
  if (kept < std::min(kRuinousAgreement, 1 - 2 * allowed_points / 100)) {
    return fmt::format("it keeps {:.0f}% of the dense model's answers", 100 * kept);
  }
  return error > kRuinousError && allowed_points == 0
             ? fmt::format("its output is {:.2f} from the dense model's", error)
             : "";
}

}  // namespace

Guarded quantize_and_check(const Graph& graph, const Dataset& data, const CompileJob& job,
                           const Feedback& feedback) {
  const auto samples = calibration_split(data, job.data.name());
  QuantizeOptions options{job.calibration_samples, feedback.begin("Calibrating")};
  Guarded result{quantize(graph, *samples, options)};
  Quantization& quantization = result.quantization;
  require_varied_data(quantization.graph, job, result.findings);

  std::optional<Int8Comparison> comparison;
  const auto compare_on = [&](const char* name, const std::vector<int64_t>& indices) {
    const NamedSplit split{name, subset(samples, indices)};
    comparison.emplace(graph, quantization, split, job, feedback);
  };
  std::vector<int64_t> unseen = sound_samples(quantization.held_out, quantization);
  if (!unseen.empty()) {
    compare_on("held-out", unseen);
    // What calibration missed, it can learn from.
    options.required = comparison->loses_a_class() ? unseen : std::vector<int64_t>();
    for (const int64_t index : comparison->past_the_limit()) {
      options.required.push_back(unseen[index]);
    }
    if (!options.required.empty() && job.calibration_samples == 0) {
      comparison.reset();
      quantization = quantize(graph, *samples, options);
      unseen = sound_samples(quantization.held_out, quantization);
    }
  }
  const bool has_validation = data.train && data.validation;
  if (!comparison && !unseen.empty()) {
    compare_on("held-out", unseen);
  } else if (!comparison && !has_validation) {
    compare_on("calibration", sound_samples(quantization.calibrated, quantization));
  }
  if (comparison) {
    comparison->add_to(result.findings);
  }
  for (const NamedSplit& split :
       {NamedSplit{"validation", has_validation ? data.validation : nullptr},
        NamedSplit{"test", data.test}}) {
    if (split.samples) {
      Int8Comparison(graph, quantization, split, job, feedback).add_to(result.findings);
    }
  }
  return result;
}

Guarded quantize_roughly(const Graph& graph, const Dataset& data, const CompileJob& job,
                         const Feedback& feedback) {
  constexpr int64_t kSamples = 2;
  Guarded result{quantize(graph, *calibration_split(data, job.data.name()),
                          {.samples = kSamples,
                           .progress = feedback.begin("Calibrating"),
                           .compensate_rounding = false})};
  // Now, so that no training is wasted on such data.
  require_varied_data(result.quantization.graph, job, result.findings);
  return result;
}

std::string empty_layers_warning(const Graph& graph) {
  std::vector<std::string> names;
  for (const Node& node : graph.nodes) {
    const std::vector<float>* factors =
        std::visit(Overloaded{[](const Conv& conv) { return &conv.weights; },
                              [](const Affine& affine) { return &affine.scale; },
                              [](const Normalize& normalize) { return &normalize.scale; },
                              [](const auto&) -> const std::vector<float>* { return nullptr; }},
                   node.op);
    if (factors != nullptr &&
        std::ranges::all_of(*factors, [](float factor) { return factor == 0; })) {
      names.push_back(fmt::format("'{}'", node.name));
    }
  }
  if (names.empty()) {
    return "";
  }
  return fmt::format(
      "the weights of {} are all zero, so work in their branches is skipped and not in the "
      "latency. If the model is untrained, it will be slower once it is trained",
      fmt::join(names, ", "));
}

std::string pruning_ruin(const Graph& dense, const Graph& pruned, const Dataset& data,
                         const report::Accuracy& accuracy, double allowed_points) {
  const Fidelity fidelity = compare(
      dense, {}, float_predictor(pruned),
      *random_subset(reported_split(data).samples, calibrate::samples_for_a_check(dense), 0),
      [](int64_t, int64_t) {});
  const double error = std::ranges::max(fidelity.output_errors());
  if (error <= int8_error_limit(dense)) {
    return "";
  }
  const report::Stage& before = accuracy.stages.at(0);
  const report::Stage& after = accuracy.stages.at(1);
  const std::string loss = before.scores.accuracy
                               ? labelled_loss(before, after, accuracy.samples, allowed_points)
                               : unlabelled_loss(after, error, allowed_points);
  if (loss.empty()) {
    return "";
  }
  return fmt::format(
      "pruning has ruined the model's answers: on {}, {}. Ask for less, fine-tune for more "
      "--epochs, or give --max-drop as the goal.",
      report::samples_text(accuracy.samples, accuracy.split), loss);
}

}  // namespace voxsmith::flow
