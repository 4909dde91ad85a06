#include "evaluate/fidelity.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "evaluate/metrics.hpp"
#include "ir/float/bounds.hpp"

namespace voxsmith {
namespace {

/// With fewer values, a channel may be near zero by chance, and its relative error says little.
constexpr int64_t kFewestChannelValues = 16;
/// An answer is clear if it wins by this share of the scores' usual size, or by this many times
/// their usual error. Any rounding changes some of the answers that are not clear.
constexpr double kClearShare = 0.1;
constexpr double kClearErrors = 3;

double bounded_square(double error) {
  return std::min(error * error, 1.0);
}

}  // namespace

double Fidelity::Sums::relative() const {
  // Against zeros, any error is total.
  return energy > 0 ? std::sqrt(error / energy) : static_cast<double>(error > 0);
}

Fidelity::Fidelity(const Graph& graph)
    : Fidelity(graph, decision_threshold(output_bounds(graph).at(0)), ends_in_regions(graph)) {}

Fidelity::Fidelity(const Graph& graph, float threshold, bool regions)
    : bounds_(output_bounds(graph)),
      threshold_(threshold),
      regions_(regions || graph.tensors[graph.outputs.at(0).tensor].channels == 1) {
  for (const Port& port : graph.outputs) {
    channels_.emplace_back(graph.tensors[port.tensor].channels);
    positions_.push_back(graph.tensors[port.tensor].positions());
  }
  classes_.resize(channels_[0].size() + (regions_ ? 1 : 0));
}

void Fidelity::add(const std::vector<FloatMap>& expected, const std::vector<FloatMap>& actual,
                   double weight) {
  SampleRecord& record = samples_.emplace_back(std::vector<Sums>(channels_.size()), weight);
  for (size_t output = 0; output < channels_.size(); ++output) {
    const float* exact = expected[output].values.data();
    const float* given = actual[output].values.data();
    for (Sums& channel : channels_[output]) {
      Sums sums;
      for (int64_t position = 0; position < positions_[output]; ++position, ++exact, ++given) {
        const double difference = static_cast<double>(*given) - *exact;
        sums.error += difference * difference;
        sums.energy += static_cast<double>(*exact) * *exact;
      }
      channel = channel + sums;
      record.outputs[output] = record.outputs[output] + sums;
    }
  }
  compare_answers(expected[0], actual[0], record);
}

void Fidelity::compare_answers(const FloatMap& expected, const FloatMap& actual,
                               SampleRecord& record) {
  const std::vector<int32_t> right = predicted_classes(expected, threshold_, regions_);
  const std::vector<int32_t> given = predicted_classes(actual, threshold_, regions_);
  record.agreement = voxsmith::agreement(right, given);

  const int64_t positions = positions_[0];
  const auto elements = static_cast<double>(expected.shape.elements());
  const double clear = std::min(kClearShare * std::sqrt(record.outputs[0].energy / elements),
                                kClearErrors * std::sqrt(record.outputs[0].error / elements));
  std::vector<ClassCounts> counts(classes_.size());
  for (int64_t position = 0; position < positions; ++position) {
    const int32_t own = right[position];
    const int32_t other = given[position];
    const auto score = [&](int32_t number) {
      return expected.values[number * positions + position];
    };
    // Of two regions, it is the later that has crossed the threshold.
    if (own == other) {
      counts[own].total += 2;
    } else if (std::abs(regions_ ? score(std::max(own, other) - 1) - threshold_
                                 : score(own) - score(other)) > clear) {
      for (const int32_t number : {own, other}) {
        ++counts[number].wrong;
        ++counts[number].total;
      }
    }
  }
  for (size_t number = 0; number < counts.size(); ++number) {
    record.answer_changed =
        record.answer_changed || 2 * counts[number].wrong > counts[number].total;
    classes_[number].wrong += record.weight * counts[number].wrong;
    classes_[number].total += record.weight * counts[number].total;
  }
}

std::vector<double> Fidelity::output_errors() const {
  std::vector<double> errors;
  for (const std::vector<Sums>& channels : channels_) {
    errors.push_back(std::reduce(channels.begin(), channels.end()).relative());
  }
  return errors;
}

std::vector<double> Fidelity::sample_errors() const {
  std::vector<double> errors(samples_.size());
  for (size_t output = 0; output < channels_.size() && !samples_.empty(); ++output) {
    std::vector<double> energies;
    for (const SampleRecord& sample : samples_) {
      energies.push_back(sample.outputs[output].energy);
    }
    std::ranges::sort(energies);
    // Probabilities are near zero in most scans, but no faulty sample can inflate their mean.
    const double usual = is_probability(bounds_[output])
                             ? std::reduce(energies.begin(), energies.end()) / std::ssize(energies)
                             : energies[(energies.size() - 1) / 2];
    for (size_t index = 0; index < errors.size(); ++index) {
      const Sums& own = samples_[index].outputs[output];
      errors[index] =
          std::max(errors[index], Sums{own.error, std::max(own.energy, usual)}.relative());
    }
  }
  return errors;
}

double Fidelity::agreement() const {
  double sum = 0;
  for (const SampleRecord& sample : samples_) {
    sum += sample.agreement;
  }
  return sum / static_cast<double>(samples());
}

std::vector<Fidelity::Channel> Fidelity::channel_errors() const {
  std::vector<Channel> errors;
  for (size_t output = 0; output < channels_.size(); ++output) {
    for (int64_t channel = 0; channel < std::ssize(channels_[output]); ++channel) {
      const Sums& sums = channels_[output][channel];
      if (samples() * positions_[output] >= kFewestChannelValues && sums.energy > 0) {
        errors.push_back({output, channel, sums.relative()});
      }
    }
  }
  return errors;
}

Fidelity::Channel Fidelity::worst_channel() const {
  const std::vector<Channel> errors = channel_errors();
  return errors.empty() ? Channel{} : std::ranges::max(errors, {}, &Channel::error);
}

Fidelity::Class Fidelity::worst_class() const {
  Class worst;
  for (int64_t number = 0; number < std::ssize(classes_); ++number) {
    if (const ClassCounts& counts = classes_[number]; counts.wrong > worst.loss * counts.total) {
      worst = {number, counts.wrong / counts.total};
    }
  }
  return worst;
}

double Fidelity::mean_squared_sample_error() const {
  const std::vector<double> errors = sample_errors();
  double sum = 0;
  double weights = 0;
  for (size_t index = 0; index < errors.size(); ++index) {
    sum += samples_[index].weight * bounded_square(errors[index]);
    weights += samples_[index].weight;
  }
  return sum / weights;
}

double Fidelity::mean_squared_channel_error() const {
  const std::vector<Channel> channels = channel_errors();
  double sum = 0;
  for (const Channel& channel : channels) {
    sum += bounded_square(channel.error) / std::ssize(channels);
  }
  return sum;
}

double Fidelity::sample_cost() const {
  return mean_squared_sample_error() + bounded_square(worst_class().loss);
}

bool Fidelity::beats(const Fidelity& other, double share) const {
  // One changed answer can lose a rare class whole. A loss that both have must not hide the rest.
  const double shared_loss = bounded_square(std::min(worst_class().loss, other.worst_class().loss));
  const auto cost = [&](const Fidelity& own) {
    return own.sample_cost() + own.mean_squared_channel_error() - shared_loss;
  };
  return cost(*this) < share * cost(other);
}

double int8_error_limit(const Graph& graph) {
  constexpr int64_t kDeep = 30;
  const auto is_layer = [](const Node& node) { return std::holds_alternative<Conv>(node.op); };
  return std::ranges::count_if(graph.nodes, is_layer) > kDeep ? 0.2 : 0.1;
}

}  // namespace voxsmith
