#include "optimize/quantize/rounding.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/parallel.hpp"
#include "engine/isa/arithmetic.hpp"

namespace voxsmith::calibrate {
namespace {

/// Filters go in the groups in which they are pruned, so that they share their zeros.
constexpr int64_t kTogether = isa::kBlockOutputs;
using Together = std::array<float, kTogether>;

/// Shares of the mean power that each input is taken to have by itself, since new data never
/// cancels as well as the calibration did. The second is for each weight per window seen.
constexpr double kDamping = 0.003;
constexpr double kDampingOfFewWindows = 0.25;
/// In steps. It also keeps the accumulator within the room that the scales leave it.
constexpr float kLargestCorrection = 3;

/// Rounds one run of weights, in all the filters that have it.
class RunRounder {
 public:
  RunRounder(const ScaledFilters& filters, const InputMoments& moments, int64_t index)
      : filters_(filters), moments_(moments), index_(index), run_(moments.run(index)) {
    const int64_t first = run_.group * filters.filter_size() + run_.first;
    for (int64_t column = 0; column < run_.length; ++column) {
      gains_.push_back(filters.gains[(first + column) / filters.taps]);
      order_.push_back(column);
      damping_ += moment(column, column) / run_.length;
    }
    damping_ *= kDamping + kDampingOfFewWindows * run_.length / moments.windows();
    // Rounding goes from the last to the first, so the loudest inputs have the most helpers.
    std::ranges::stable_sort(order_, {}, [&](int64_t column) { return moment(column, column); });
  }

  void round(std::span<int8_t> rounded) {
    if (!std::isnormal(damping_)) {
      return;
    }
    const int64_t end = (run_.group + 1) * filters_.group_filters();
    for (int64_t first = end - filters_.group_filters(); first < end; first += kTogether) {
      const int64_t count = std::min(kTogether, end - first);
      if (std::vector<int64_t> columns = used_columns(first, count); columns != columns_) {
        columns_ = std::move(columns);
        factorise();
      }
      round_together(first, count, rounded);
    }
  }

 private:
  /// Of the inputs as they are stored.
  double moment(int64_t row, int64_t column) const {
    return moments_.sum(index_, row, column) / (gains_[row] * gains_[column]);
  }

  int64_t start_of(int64_t filter) const { return filter * filters_.filter_size() + run_.first; }

  std::vector<int64_t> used_columns(int64_t first, int64_t count) const {
    std::vector<uint8_t> used(run_.length);
    for (int64_t filter = first; filter < first + count; ++filter) {
      const float* weights = &filters_.weights[start_of(filter)];
      for (int64_t column = 0; column < run_.length; ++column) {
        used[column] |= weights[column] != 0 ? 1 : 0;
      }
    }
    std::vector<int64_t> columns = order_;
    std::erase_if(columns, [&](int64_t column) { return used[column] == 0; });
    return columns;
  }

  /// Cholesky. No pivot can be below the damping, except by rounding.
  void factorise() {
    const int64_t size = std::ssize(columns_);
    std::vector<double> lower(size * size);
    shares_.assign(lower.size(), 0);
    for (int64_t row = 0; row < size; ++row) {
      double* own = &lower[row * size];
      for (int64_t column = 0; column <= row; ++column) {
        const double* other = &lower[column * size];
        const double rest = moment(columns_[row], columns_[column]) -
                            std::inner_product(own, own + column, other, 0.0);
        own[column] =
            column < row ? rest / other[column] : std::sqrt(std::max(rest, 0.0) + damping_);
        shares_[row * size + column] = static_cast<float>(own[column] / other[column]);
      }
    }
  }

  void round_together(int64_t first, int64_t count, std::span<int8_t> rounded) const {
    // A filter with zeros of its own would count on help from weights that must not move.
    std::vector<int64_t> lanes(count);
    std::iota(lanes.begin(), lanes.end(), 0);
    std::erase_if(lanes, [&](int64_t lane) {
      const float* weights = &filters_.weights[start_of(first + lane)];
      return std::ranges::any_of(columns_, [&](int64_t column) { return weights[column] == 0; });
    });
    const int64_t size = std::ssize(columns_);
    std::vector<Together> corrections(size);
    for (int64_t row = size - 1; row >= 0; --row) {
      const int64_t column = columns_[row];
      Together errors{};
      for (const int64_t lane : lanes) {
        const int64_t at = start_of(first + lane) + column;
        const double wanted = filters_.weights[at] * filters_.scales[first + lane] * gains_[column];
        const double aim = std::clamp<double>(
            wanted + std::clamp(corrections[row][lane], -kLargestCorrection, kLargestCorrection),
            -isa::kMaxWeight, isa::kMaxWeight);
        rounded[at] = static_cast<int8_t>(aim + std::copysign(0.5, aim));
        errors[lane] = static_cast<float>(wanted - rounded[at]);
      }
      for (int64_t later = 0; later < row; ++later) {
        const float share = shares_[row * size + later];
        for (int64_t lane = 0; lane < kTogether; ++lane) {
          corrections[later][lane] += share * errors[lane];
        }
      }
    }
  }

  const ScaledFilters& filters_;
  const InputMoments& moments_;
  int64_t index_;
  InputMoments::Run run_;
  std::vector<double> gains_;
  std::vector<int64_t> order_;
  double damping_ = 0;
  std::vector<int64_t> columns_;  ///< Those that the filters at hand use, in `order_`.
  std::vector<float> shares_;     ///< How much of a row's error each earlier column takes up.
};

}  // namespace

void compensate_rounding(const ScaledFilters& filters, const InputMoments& moments,
                         std::span<int8_t> rounded) {
  parallel_for(moments.runs(),
               [&](int64_t index) { RunRounder(filters, moments, index).round(rounded); });
}

}  // namespace voxsmith::calibrate
