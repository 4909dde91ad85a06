#include "data/sets/windows.hpp"

#include <list>
#include <mutex>

#include "data/sets/transforms.hpp"
#include "scan.h"

namespace voxsmith {
namespace {

/// Windows are read in shuffled order, so the volumes that were used last stay, up to this much.
constexpr int64_t kVolumeCacheBytes = int64_t{2} << 30;

/// Along one axis.
std::vector<int64_t> window_starts(const voxsmith_settings& settings, int64_t whole,
                                   int64_t window) {
  std::vector<int64_t> starts(voxsmith_window_count(&settings, whole, window));
  for (int64_t index = 0; index < std::ssize(starts); ++index) {
    starts[index] = voxsmith_window_start(&settings, whole, window, index);
  }
  return starts;
}

class Windows final : public Samples {
 public:
  Windows(std::shared_ptr<const Cases> cases, const Dims& window, const voxsmith_settings& settings)
      : cases_(std::move(cases)), window_(window), cached_(cases_->size()) {
    for (int64_t index = 0; index < cases_->size(); ++index) {
      const Dims whole = cases_->extent(index);
      for (const int64_t d : window_starts(settings, whole[0], window[0])) {
        for (const int64_t h : window_starts(settings, whole[1], window[1])) {
          for (const int64_t w : window_starts(settings, whole[2], window[2])) {
            places_.emplace_back(index, Dims{d, h, w});
          }
        }
      }
    }
  }

  int64_t size() const override { return std::ssize(places_); }
  bool labelled() const override { return cases_->labelled(); }
  int64_t case_of(int64_t index) const override { return places_.at(index).first; }

  Sample at(int64_t index) const override {
    const auto& [number, origin] = places_.at(index);
    const std::shared_ptr<const Volume> whole = load(number);
    Sample sample;
    for (const FloatMap& input : whole->inputs) {
      sample.inputs.push_back(cut(input, origin, window_));
    }
    if (labelled()) {
      sample.labels = cut(whole->mask, origin, window_).values;
    }
    return sample;
  }

 private:
  struct Volume {
    int64_t number = 0;
    int64_t bytes = 0;
    std::vector<FloatMap> inputs;
    FeatureMap<int32_t> mask;
  };

  using Volumes = std::list<std::shared_ptr<const Volume>>;

  std::shared_ptr<const Volume> load(int64_t number) const {
    const std::scoped_lock lock(mutex_);
    if (const auto& place = cached_.at(number)) {
      recent_.splice(recent_.begin(), recent_, *place);
      return recent_.front();
    }
    Sample sample = cases_->at(number);
    const int64_t bytes = sample_bytes(sample);
    for (cached_bytes_ += bytes; cached_bytes_ > kVolumeCacheBytes && !recent_.empty();
         recent_.pop_back()) {
      cached_bytes_ -= recent_.back()->bytes;
      cached_[recent_.back()->number].reset();
    }
    recent_.emplace_front(
        std::make_shared<Volume>(Volume{number,
                                        bytes,
                                        std::move(sample.inputs),
                                        {{1, cases_->extent(number)}, std::move(sample.labels)}}));
    cached_[number] = recent_.begin();
    return recent_.front();
  }

  std::shared_ptr<const Cases> cases_;
  Dims window_;
  std::vector<std::pair<int64_t, Dims>> places_;
  mutable std::mutex mutex_;
  mutable Volumes recent_;
  /// For each case, its place in `recent_`.
  mutable std::vector<std::optional<Volumes::iterator>> cached_;
  mutable int64_t cached_bytes_ = 0;
};

}  // namespace

bool needs_windows(const Cases& cases, const Dims& window) {
  for (int64_t index = 0; index < cases.size(); ++index) {
    if (cases.extent(index) != window) {
      return true;
    }
  }
  return false;
}

std::shared_ptr<const Samples> windows_of(std::shared_ptr<const Cases> cases, const Dims& window,
                                          const Preprocessing& preprocessing) {
  if (needs_windows(*cases, window)) {
    return std::make_shared<Windows>(std::move(cases), window, *runtime_settings(preprocessing));
  }
  return cases;
}

}  // namespace voxsmith
