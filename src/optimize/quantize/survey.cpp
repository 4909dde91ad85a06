#include "optimize/quantize/survey.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/parallel.hpp"

namespace voxsmith::calibrate {
namespace {

constexpr int64_t kMostColumns = 16;
/// The bulk is found from about this many values.
constexpr int64_t kProbes = 256;
constexpr double kTailShare = 0.02;
constexpr int64_t kSamplesAtOnce = 64;

std::vector<Column> columns_of(const Graph& graph) {
  std::vector<Column> columns;
  for (size_t input = 0; input < graph.inputs.size(); ++input) {
    const int64_t channels = graph.tensors[graph.inputs[input].tensor].channels;
    const int64_t width = channels > kMostColumns ? channels : 1;
    for (int64_t channel = 0; channel < channels; channel += width) {
      columns.push_back({input, channel, width});
    }
  }
  return columns;
}

/// Odd, so that it does not keep to a few columns of a map whose width is a power of two.
int64_t probe_stride(std::span<const float> values) {
  return (std::ssize(values) / kProbes) | 1;
}

Spread spread_of(std::span<const float> values) {
  Clip whole{values[0], values[0]};
  for (const float value : values) {
    whole = {std::min(whole.min, value), std::max(whole.max, value)};
  }
  std::vector<float> probes;
  for (size_t index = 0; index < values.size(); index += probe_stride(values)) {
    if (const float value = values[index]; value != 0 && value > whole.min && value < whole.max) {
      probes.push_back(value);
    }
  }
  if (probes.empty()) {
    return {whole, whole};
  }
  const auto ranked = [&](int64_t rank) {
    std::ranges::nth_element(probes, probes.begin() + rank);
    return probes[rank];
  };
  const auto tail = static_cast<int64_t>(kTailShare * static_cast<double>(probes.size()));
  return {whole, {ranked(tail), ranked(std::ssize(probes) - 1 - tail)}};
}

SampleProfile profile_of(Sample sample, const std::vector<Column>& columns) {
  SampleProfile profile;
  for (const Column& column : columns) {
    profile.columns.push_back(spread_of(values_of(sample.inputs, column)));
  }
  const std::vector<float>& values = sample.inputs[0].values;
  double squares = 0;
  for (const double value : values) {
    profile.mean += value;
    squares += value * value;
  }
  profile.mean /= static_cast<double>(values.size());
  const double variance =
      squares / static_cast<double>(values.size()) - profile.mean * profile.mean;
  profile.deviation = std::sqrt(std::max(variance, 0.0));

  for (auto run = sample.labels.begin(); run != sample.labels.end();) {
    const auto end =
        std::find_if(run, sample.labels.end(), [&](int32_t label) { return label != *run; });
    profile.classes[*run] += end - run;
    run = end;
  }
  return profile;
}

}  // namespace

std::span<float> values_of(std::vector<FloatMap>& inputs, const Column& column) {
  FloatMap& map = inputs[column.input];
  const int64_t positions = map.shape.positions();
  return std::span(map.values)
      .subspan(column.first_channel * positions, column.channels * positions);
}

Survey survey_samples(const Graph& graph, const Samples& samples,
                      const std::function<void(int64_t, int64_t)>& progress) {
  Survey survey{columns_of(graph), std::vector<SampleProfile>(samples.size())};
  for (int64_t first = 0; first < samples.size(); first += kSamplesAtOnce) {
    const int64_t count = std::min(kSamplesAtOnce, samples.size() - first);
    parallel_for(count, [&](int64_t index) {
      survey.samples[first + index] = profile_of(samples.at(first + index), survey.columns);
    });
    progress(first + count, samples.size());
  }
  return survey;
}

std::vector<FloatMap> limited(std::vector<FloatMap> inputs, const InputLimits& limits) {
  for (size_t input = 0; input < inputs.size(); ++input) {
    const int64_t positions = inputs[input].shape.positions();
    auto value = inputs[input].values.begin();
    for (const Clip& limit : limits[input]) {
      value = std::transform(value, value + positions, value,
                             [limit](float x) { return std::clamp(x, limit.min, limit.max); });
    }
  }
  return inputs;
}

Clip limits_of(const InputLimits& limits, const Column& column) {
  const auto own = std::span(limits[column.input]).subspan(column.first_channel, column.channels);
  return {std::ranges::min(own, {}, &Clip::min).min, std::ranges::max(own, {}, &Clip::max).max};
}

}  // namespace voxsmith::calibrate
