#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "data/sets/dataset.hpp"
#include "ir/float/graph.hpp"

/// A cheap look at every sample, without the model. It tells which are worth running.
namespace voxsmith::calibrate {

/// Channels of one input that are looked at together: one channel, unless the input has many.
struct Column {
  size_t input = 0;
  int64_t first_channel = 0;
  int64_t channels = 1;
};

std::span<float> values_of(std::vector<FloatMap>& inputs, const Column& column);

/// A column's values in one sample.
struct Spread {
  Clip whole;
  /// Without the outermost few per cent, zeros, and the ends themselves, which may mark "no data".
  Clip bulk;
};

struct SampleProfile {
  std::vector<Spread> columns;
  double mean = 0;  ///< Of the first input, like the deviation.
  double deviation = 0;
  std::map<int32_t, int64_t> classes;  ///< Those in its labels, and how often.
};

struct Survey {
  std::vector<Column> columns;
  std::vector<SampleProfile> samples;
};

Survey survey_samples(const Graph& graph, const Samples& samples,
                      const std::function<void(int64_t done, int64_t total)>& progress);

/// For each input and channel, the values beyond which the input may as well saturate.
using InputLimits = std::vector<std::vector<Clip>>;

std::vector<FloatMap> limited(std::vector<FloatMap> inputs, const InputLimits& limits);

/// The widest of the limits of a column's channels.
Clip limits_of(const InputLimits& limits, const Column& column);

}  // namespace voxsmith::calibrate
