#include "data/metrics.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "base/error.hpp"

namespace voxsmith {
namespace {

constexpr double kNormalQuantile = 1.959964;

bool is_distribution(const std::vector<float>& row) {
  return std::ranges::min(row) >= 0 &&
         std::abs(std::accumulate(row.begin(), row.end(), 0.0) - 1) < 1e-3;
}

/// Rises with the probability of `label`.
double rank_key(const std::vector<float>& row, int32_t label, bool probabilities) {
  if (row.size() == 1) {
    return label == 1 ? row[0] : -row[0];
  }
  if (probabilities) {
    return row.at(label);
  }
  // The log-odds, which keep their order where the probability itself would round to 1.
  double largest = -HUGE_VAL;
  for (int32_t other = 0; other < std::ssize(row); ++other) {
    largest = other == label ? largest : std::max<double>(largest, row[other]);
  }
  double sum = 0;
  for (int32_t other = 0; other < std::ssize(row); ++other) {
    sum += other == label ? 0 : std::exp(row[other] - largest);
  }
  return row.at(label) - largest - std::log(sum);
}

/// The chance that a positive outranks a negative, a tie counting half.
double rank_statistic(std::vector<std::pair<double, bool>> keys) {
  std::ranges::sort(keys);
  double wins = 0;
  double negatives = 0;
  double positives = 0;
  for (size_t first = 0; first < keys.size();) {
    std::array<double, 2> tied{};
    size_t end = first;
    do {
      ++tied[keys[end].second ? 1 : 0];
      ++end;
    } while (end < keys.size() && keys[end].first == keys[first].first);
    wins += tied[1] * (negatives + tied[0] / 2);
    negatives += tied[0];
    positives += tied[1];
    first = end;
  }
  return wins / (positives * negatives);
}

std::optional<double> mean_of_present(std::span<const std::optional<double>> values) {
  double sum = 0;
  double count = 0;
  for (const auto& value : values) {
    sum += value.value_or(0);
    count += value ? 1 : 0;
  }
  return count > 0 ? std::optional(sum / count) : std::nullopt;
}

/// With no foreground in either map, they agree fully.
double foreground_mean(const CaseDice& dice) {
  return mean_of_present(std::span(dice).subspan(1)).value_or(1);
}

}  // namespace

std::vector<int32_t> predicted_classes(const FloatMap& scores, float threshold) {
  const int64_t positions = scores.shape.positions();
  std::vector<int32_t> classes(positions);
  if (scores.shape.channels == 1) {
    std::ranges::transform(scores.values, classes.begin(), [&](float x) { return x > threshold; });
    return classes;
  }
  std::vector<float> best(scores.values.begin(), scores.values.begin() + positions);
  for (int32_t channel = 1; channel < scores.shape.channels; ++channel) {
    for (int64_t position = 0; position < positions; ++position) {
      const float score = scores.values[channel * positions + position];
      if (score > best[position]) {
        best[position] = score;
        classes[position] = channel;
      }
    }
  }
  return classes;
}

double agreement(std::span<const int32_t> first, std::span<const int32_t> second) {
  ensure(first.size() == second.size() && !first.empty(), "answers come in pairs");
  const int64_t equal = std::inner_product(first.begin(), first.end(), second.begin(), int64_t{0},
                                           std::plus(), std::equal_to());
  return 100.0 * static_cast<double>(equal) / static_cast<double>(first.size());
}

double balanced_accuracy(std::span<const int32_t> predicted, std::span<const int32_t> labels) {
  ensure(predicted.size() == labels.size() && !labels.empty(), "answers come in pairs");
  struct Tally {
    double right = 0;
    double total = 0;
  };
  std::map<int32_t, Tally> classes;
  for (size_t index = 0; index < labels.size(); ++index) {
    Tally& tally = classes[labels[index]];
    tally.right += predicted[index] == labels[index] ? 1 : 0;
    tally.total += 1;
  }
  double sum = 0;
  for (const auto& [label, tally] : classes) {
    sum += tally.right / tally.total;
  }
  return 100 * sum / static_cast<double>(classes.size());
}

std::optional<double> area_under_curve(const std::vector<std::vector<float>>& scores,
                                       std::span<const int32_t> labels) {
  ensure(scores.size() == labels.size(), "each sample has scores and a label");
  const std::set<int32_t> classes(labels.begin(), labels.end());
  if (classes.size() < 2) {
    return std::nullopt;
  }
  const bool probabilities = std::ranges::all_of(scores, is_distribution);
  double sum = 0;
  for (const int32_t label : classes) {
    std::vector<std::pair<double, bool>> keys;
    for (size_t index = 0; index < labels.size(); ++index) {
      const double key = rank_key(scores[index], label, probabilities);
      keys.emplace_back(std::isnan(key) ? -HUGE_VAL : key, labels[index] == label);
    }
    sum += rank_statistic(std::move(keys));
  }
  return sum / static_cast<double>(classes.size());
}

PairedInterval paired_interval(std::span<const int32_t> first, std::span<const int32_t> second,
                               std::span<const int32_t> labels) {
  ensure(first.size() == labels.size() && second.size() == labels.size() && !labels.empty(),
         "answers come in pairs");
  double gained = 0;
  double lost = 0;
  for (size_t index = 0; index < labels.size(); ++index) {
    gained += first[index] != labels[index] && second[index] == labels[index] ? 1 : 0;
    lost += first[index] == labels[index] && second[index] != labels[index] ? 1 : 0;
  }
  const auto count = static_cast<double>(labels.size());
  const double mean = (gained - lost) / count;
  const double variance = (gained + lost) / count - mean * mean;
  return {100 * mean, 100 * kNormalQuantile * std::sqrt(variance / count)};
}

CaseDice case_dice(std::span<const int32_t> predicted, std::span<const int32_t> labels,
                   int64_t classes) {
  ensure(predicted.size() == labels.size(), "a mask and its prediction have one size");
  std::vector<int64_t> shared(classes);
  std::vector<int64_t> sizes(classes);
  for (size_t index = 0; index < labels.size(); ++index) {
    ++sizes.at(labels[index]);
    ++sizes.at(predicted[index]);
    shared[labels[index]] += predicted[index] == labels[index] ? 1 : 0;
  }
  CaseDice dice(classes);
  for (int64_t label = 0; label < classes; ++label) {
    if (sizes[label] > 0) {
      dice[label] = 2 * static_cast<double>(shared[label]) / static_cast<double>(sizes[label]);
    }
  }
  return dice;
}

DiceSummary summarize_dice(const std::vector<CaseDice>& cases) {
  ensure(!cases.empty() && !cases[0].empty(), "Dice needs a case and a class");
  DiceSummary summary;
  for (size_t label = 0; label < cases[0].size(); ++label) {
    CaseDice column;
    for (const CaseDice& dice : cases) {
      column.push_back(dice.at(label));
    }
    summary.per_class.push_back(mean_of_present(column));
  }
  summary.mean = foreground_mean(summary.per_class);
  const auto worst = std::ranges::min_element(cases, {}, foreground_mean);
  summary.worst = foreground_mean(*worst);
  summary.worst_case = worst - cases.begin();
  return summary;
}

}  // namespace voxsmith
