#include "optimize/quantize/moments.hpp"

#include <algorithm>

#include "base/integers.hpp"
#include "base/parallel.hpp"
#include "ir/cpu/float_kernels.hpp"

namespace voxsmith::calibrate {
namespace {

constexpr int64_t kLongestRun = 160;
constexpr int64_t kLargestFilter = 1 << 16;
constexpr int64_t kFewestWindows = 8;
constexpr int64_t kUsualWindows = 1024;
constexpr int64_t kMostWindows = 32768;
/// A large map gets more than the usual windows, for this share of the layer's own multiplies.
constexpr double kCostShare = 0.05;
constexpr int64_t kWindowsAtOnce = 256;

/// Whole kernels where they fit, since a channel's taps are the most alike.
int64_t run_length_for(int64_t filter_size, int64_t taps) {
  return std::min(filter_size, taps <= kLongestRun ? kLongestRun / taps * taps : kLongestRun);
}

}  // namespace

InputMoments::InputMoments(const ConvGeometry& geometry, const Shape& input, const Shape& output,
                           int64_t samples)
    : geometry_(geometry),
      input_(input.extent),
      output_(output.extent),
      taps_(volume(geometry.window.kernel)),
      filter_size_(input.channels / geometry.groups * taps_),
      run_length_(run_length_for(filter_size_, taps_)),
      pitch_(round_up(run_length_, float_kernels::kPositionStep)) {
  const int64_t available = samples * output.positions();
  if (available < kFewestWindows || filter_size_ == 1 || filter_size_ > kLargestFilter) {
    return;
  }
  const int64_t filters = output.channels / geometry.groups;
  const double affordable = kCostShare * static_cast<double>(available) * filters / pitch_;
  const auto wanted =
      static_cast<int64_t>(std::clamp<double>(affordable, kUsualWindows, kMostWindows));
  windows_per_sample_ = std::min(output.positions(), ceil_div(wanted, samples));
  sums_.resize(runs() * run_length_ * pitch_);
}

int64_t InputMoments::group_runs() const {
  return ceil_div(filter_size_, run_length_);
}

InputMoments::Run InputMoments::run(int64_t index) const {
  const int64_t first = index % group_runs() * run_length_;
  return {index / group_runs(), first, std::min(run_length_, filter_size_ - first)};
}

void InputMoments::observe(const FloatMap& input) {
  const int64_t count = windows_per_sample_;
  for (int64_t start = 0; start < count; start += kWindowsAtOnce) {
    std::vector<int64_t> sources;
    for (int64_t window = start; window < std::min(start + kWindowsAtOnce, count); ++window) {
      const int64_t position = place_in_stretch(window, count, volume(output_), random_());
      for (int64_t tap = 0; tap < taps_; ++tap) {
        sources.push_back(source_position(geometry_, input_, output_, position, tap));
      }
    }
    parallel_for(runs(), [&](int64_t index) { add_windows(input, sources, index); });
  }
  windows_ += count;
}

void InputMoments::add_windows(const FloatMap& input, std::span<const int64_t> sources,
                               int64_t index) {
  const auto [group, first, length] = run(index);
  const int64_t windows = std::ssize(sources) / taps_;
  std::vector<float> by_weight(length * windows);
  std::vector<float> by_window(windows * pitch_);
  for (int64_t weight = 0; weight < length; ++weight) {
    const int64_t channel = (group * filter_size_ + first + weight) / taps_;
    const int64_t tap = (first + weight) % taps_;
    const float* values = &input.values[channel * volume(input_)];
    for (int64_t window = 0; window < windows; ++window) {
      const int64_t source = sources[window * taps_ + tap];
      by_weight[weight * windows + window] = by_window[window * pitch_ + weight] =
          source < 0 ? 0 : values[source];
    }
  }
  std::vector<int64_t> offsets(windows);
  for (int64_t window = 0; window < windows; ++window) {
    offsets[window] = window * pitch_;
  }
  float_kernels::accumulate({.weights = by_weight.data(),
                             .weight_pitch = windows,
                             .rows = length,
                             .input = by_window.data(),
                             .offsets = offsets,
                             .sums = &sums_[index * run_length_ * pitch_],
                             .positions = pitch_});
}

}  // namespace voxsmith::calibrate
