#include "optimize/train/loss.hpp"

#include <ATen/ops/mse_loss.h>

#include <map>

#include "optimize/prune/distillation.hpp"

namespace voxsmith::train {
namespace {

using pruning::kFeatureWeight;
using pruning::kTemperature;

constexpr double kLabelWeight = 1;

/// Kullback-Leibler, averaged over samples and positions.
at::Tensor divergence(const at::Tensor& expected, const at::Tensor& actual) {
  const at::Tensor target = (class_logits(expected) / kTemperature).log_softmax(1);
  const at::Tensor given = (class_logits(actual) / kTemperature).log_softmax(1);
  return (target.exp() * (target - given)).sum(1).mean() * (kTemperature * kTemperature);
}

/// Has the gradient of the mean squared error, in one pass over memory, and twice its value.
at::Tensor squared_error(const at::Tensor& actual, const at::Tensor& wanted) {
  const at::Tensor error = (actual - wanted).flatten();
  return error.dot(error.detach()) * (2.0 / error.numel());
}

/// The same values, but their gradient cannot raise or lower a class across the whole batch.
at::Tensor with_mean_held(const at::Tensor& logits) {
  if (logits.numel() == logits.size(1)) {
    return logits;
  }
  const at::Tensor mean = logits.mean({0, 2, 3, 4}, true);
  return logits - (mean - mean.detach());
}

/// Labels teach which samples are which. How readily a class is given stays the dense model's
/// choice, as it may have been trained to favour a rare one.
at::Tensor cross_entropy(const at::Tensor& logits, const at::Tensor& labels) {
  const at::Tensor given = class_logits(with_mean_held(logits)).log_softmax(1);
  const at::Tensor classes = labels.to(logits.device()).unsqueeze(1);
  const at::Tensor known = classes.ge(0).logical_and(classes.lt(given.size(1)));
  return -(given.gather(1, classes * known) * known).mean();
}

}  // namespace

at::Tensor logit_error(const Teacher& teacher, const Activations& expected,
                       const Activations& student) {
  const Network& network = teacher.network;
  at::Tensor sum = network.logits(expected).new_zeros({});
  for (size_t output = 0; output < network.graph().outputs.size(); ++output) {
    sum = sum + at::mse_loss(network.logits(student, output), network.logits(expected, output)) /
                    teacher.statistics.logit_variances[output];
  }
  return sum;
}

at::Tensor distillation_loss(const Teacher& teacher, const Activations& expected,
                             const Activations& student, const at::Tensor& labels) {
  const Graph& graph = teacher.network.graph();
  at::Tensor loss = logit_error(teacher, expected, student);
  for (size_t output = 0; output < graph.outputs.size(); ++output) {
    loss = loss + divergence(teacher.network.logits(expected, output),
                             teacher.network.logits(student, output));
  }
  if (labels.defined()) {
    loss = loss + kLabelWeight * cross_entropy(teacher.network.logits(student), labels);
  }
  std::map<TensorId, at::Tensor> feature_powers;
  for (const int index : conv_nodes(graph)) {
    const TensorId input = graph.nodes[index].inputs[0];
    if (student[input].requires_grad()) {
      feature_powers[input] = teacher.statistics.layers[index].input_power.mean() + 1e-12;
    }
  }
  for (const auto& [tensor, power] : feature_powers) {
    const at::Tensor wanted = teacher.kept_of(by_position(expected[tensor]), tensor);
    loss = loss + squared_error(by_position(student[tensor]), wanted) / power *
                      (kFeatureWeight / std::ssize(feature_powers));
  }
  return loss;
}

}  // namespace voxsmith::train
