#include "prune/quality.hpp"

#include <algorithm>
#include <cmath>

#include "base/parallel.hpp"
#include "cpu/float_executor.hpp"
#include "data/metrics.hpp"

namespace voxsmith::pruning {
namespace {

FloatMap logits(const Graph& graph, const Sample& sample) {
  const TensorId wanted = logits_of(graph, graph.outputs[0]);
  FloatMap result;
  run_float(graph, sample.inputs, [&](TensorId tensor, const FloatMap& map) {
    if (tensor == wanted) {
      result = map;
    }
  });
  // One logit stands for two classes.
  if (result.shape.channels == 1) {
    result.values.insert(result.values.begin(), result.values.size(), 0);
    result.shape.channels = 2;
  }
  return result;
}

std::vector<double> log_probabilities(const FloatMap& map, int64_t position) {
  std::vector<double> values(map.shape.channels);
  for (int64_t channel = 0; channel < map.shape.channels; ++channel) {
    values[channel] = map.values[channel * map.shape.positions() + position];
  }
  const double largest = std::ranges::max(values);
  double sum = 0;
  for (const double value : values) {
    sum += std::exp(value - largest);
  }
  for (double& value : values) {
    value -= largest + std::log(sum);
  }
  return values;
}

double mean_divergence(const FloatMap& dense, const FloatMap& pruned) {
  double sum = 0;
  for (int64_t position = 0; position < dense.shape.positions(); ++position) {
    const std::vector<double> expected = log_probabilities(dense, position);
    const std::vector<double> actual = log_probabilities(pruned, position);
    for (size_t channel = 0; channel < expected.size(); ++channel) {
      sum += std::exp(expected[channel]) * (expected[channel] - actual[channel]);
    }
  }
  return sum / dense.shape.positions();
}

struct SampleQuality {
  bool labelled = false;
  double agreement = 0;
  double divergence = 0;
  std::array<double, 2> accuracy{};  ///< Dense, then pruned, like `dice`.
  std::array<CaseDice, 2> dice;
};

SampleQuality compare(const Graph& dense, const Graph& pruned, const Sample& sample) {
  const std::array maps{logits(dense, sample), logits(pruned, sample)};
  const std::array classes{predicted_classes(maps[0]), predicted_classes(maps[1])};
  SampleQuality quality{.labelled = sample.labels.size() == classes[0].size(),
                        .agreement = agreement(classes[0], classes[1]),
                        .divergence = mean_divergence(maps[0], maps[1])};
  const std::vector<int32_t>& truth = quality.labelled ? sample.labels : classes[0];
  for (size_t model = 0; model < maps.size(); ++model) {
    quality.accuracy[model] = agreement(classes[model], truth);
    if (truth.size() > 1) {
      quality.dice[model] = case_dice(classes[model], truth, maps[0].shape.channels);
    }
  }
  return quality;
}

}  // namespace

TensorId logits_of(const Graph& graph, const Port& output) {
  for (const Node& node : graph.nodes) {
    const auto* curve = std::get_if<Curve>(&node.op);
    if (node.output == output.tensor && (std::holds_alternative<Softmax>(node.op) ||
                                         (curve != nullptr && curve->kind == Curve::kSigmoid))) {
      return node.inputs[0];
    }
  }
  return output.tensor;
}

PruneQuality measure_quality(const Graph& dense, const Graph& pruned, const Samples& validation) {
  std::vector<SampleQuality> samples(validation.size());
  parallel_for(validation.size(), [&](int64_t index) {
    samples[index] = compare(dense, pruned, validation.at(index));
  });

  PruneQuality quality{.metric = samples[0].labelled ? "accuracy" : "agreement",
                       .samples = validation.size()};
  std::array<std::vector<CaseDice>, 2> cases;
  for (const SampleQuality& sample : samples) {
    quality.dense_score += sample.accuracy[0];
    quality.score += sample.accuracy[1];
    quality.agreement += sample.agreement;
    quality.divergence += sample.divergence;
    cases[0].push_back(sample.dice[0]);
    cases[1].push_back(sample.dice[1]);
  }
  for (double* sum :
       {&quality.dense_score, &quality.score, &quality.agreement, &quality.divergence}) {
    *sum /= quality.samples;
  }
  if (!samples[0].dice[0].empty()) {
    quality.metric = "dice";
    quality.dense_score = 100 * summarize_dice(cases[0]).mean;
    quality.score = 100 * summarize_dice(cases[1]).mean;
  }
  return quality;
}

}  // namespace voxsmith::pruning
