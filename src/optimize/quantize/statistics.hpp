#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "optimize/quantize/encoding.hpp"
#include "optimize/quantize/layers.hpp"
#include "optimize/quantize/moments.hpp"
#include "optimize/quantize/quantizer.hpp"

namespace voxsmith::calibrate {

/// Calibration takes no more, and widens its ranges when it has fewer.
constexpr int64_t kEnoughSamples = 256;

/// It starts as zero alone, which a tensor's range must hold exactly for the sake of padding.
struct Interval {
  double low = 0;
  double high = 0;

  double width() const { return high - low; }
  double magnitude() const { return std::max(-low, high); }
  Interval times(double positive) const { return {low * positive, high * positive}; }
  Interval within(const Interval& other) const {
    return {std::max(low, other.low), std::min(high, other.high)};
  }
  void include(const Interval& other) {
    low = std::min(low, other.low);
    high = std::max(high, other.high);
  }
};

/// Counts of one channel's values, with zeros apart. Its bins double in width when a value outgrows
/// them, so one pass over the data is enough.
class Histogram {
 public:
  static constexpr int kSideBins = 64;

  /// No value is larger in size than `magnitude`.
  void add(std::span<const float> values, int64_t stride, double magnitude);

  /// Of the bin'th bin from zero, on the side of that sign.
  float count(int sign, int bin) const { return counts_[(sign < 0 ? kSideBins : 0) + bin]; }
  double zeros() const { return zeros_; }
  double bin_width() const { return bin_width_; }

 private:
  std::array<float, 2 * kSideBins> counts_{};
  double zeros_ = 0;
  double bin_width_ = 0;
};

/// How much some numbers differ, none of which is negative.
class Dispersion {
 public:
  void add(double value);
  /// Their deviation over their mean, unless they are all zero.
  std::optional<double> variation() const;

 private:
  double count_ = 0;
  double sum_ = 0;
  double squares_ = 0;
};

struct TensorStatistics {
  int64_t samples = 0;
  int64_t observations = 0;      ///< Of each channel.
  std::vector<Interval> ranges;  ///< From the least value to the greatest, with or without zero.
  std::vector<double> sums;
  std::vector<Histogram> histograms;      ///< Empty where a layer only moves values about.
  std::vector<double> peaks;              ///< The largest magnitude in each sample.
  std::vector<Dispersion> channel_peaks;  ///< The same, within each channel.
  /// For convolutions that read the tensor, by their Layer::output.
  std::map<TensorId, InputMoments> moments;
  bool whole_numbers = false;  ///< Only looked at for inputs.

  Interval range() const;
};

/// Indexed by float tensor. It is filled for those that `layers` mentions.
using Statistics = std::vector<TensorStatistics>;

/// Runs every sample. An error names a sample by its case_of().
Statistics gather_statistics(const Graph& graph, const LayerGraph& layers, const Samples& samples,
                             const QuantizeOptions& options);

/// The range that minimises the squared error of rounding and clipping the tensor to 8 bits, after
/// the encoding's offsets and gains. Without `clip`, the range of all that was seen.
Interval best_range(const TensorStatistics& statistics, const Encoding& encoding, bool clip);

}  // namespace voxsmith::calibrate
