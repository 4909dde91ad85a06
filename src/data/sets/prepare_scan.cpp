/// The part of Preparer that is about scans and the labels of masks.

#include <fmt/format.h>

#include <algorithm>

#include "data/formats/elements.hpp"
#include "data/formats/stored_array.hpp"
#include "data/sets/preparer.hpp"

namespace voxsmith {

bool Preparer::has_regions() const {
  return preprocessing_.mask == Preprocessing::Mask::kRegions && model_.segments();
}

float Preparer::label_of(int64_t number) const {
  return preprocessing_.labels.empty() ? static_cast<float>(number)
                                       : preprocessing_.labels.at(number);
}

std::vector<int32_t> Preparer::classes_of(const std::vector<float>& labels) const {
  const std::vector<float>& values = preprocessing_.labels;
  std::vector<int32_t> numbers(labels.size());
  std::ranges::transform(labels, numbers.begin(), [&](float label) {
    // The one value that may be missing from a checked mask is the zero of a crop's padding.
    const auto found = std::ranges::find(values, label);
    return found != values.end() ? static_cast<int32_t>(found - values.begin())
                                 : static_cast<int32_t>(label);
  });
  return numbers;
}

WholeCase Preparer::prepare_whole(StoredCase stored) const {
  return stored.grid ? prepare_scan(std::move(stored), slides())
                     : WholeCase{prepare(std::move(stored))};
}

WholeCase Preparer::prepare_scan(StoredCase stored, bool keeps_own_labels) const {
  const Shape& wanted = model_.inputs.at(0).shape;
  const Shape own = stored.inputs.at(0).shape;
  if (own.channels != wanted.channels) {
    throw misfit(0, fmt::format("{} channel(s)", own.channels), stored.subject);
  }
  auto [image, placement] = place_scan(stored.inputs[0], stored.grid.value(), preprocessing_,
                                       wanted.extent, slides(), stored.subject);
  stored.inputs.clear();
  const Dims extent = image.shape.extent;
  if (extent != wanted.extent && !slides()) {
    throw misfit(
        0,
        format_dims(extent) + (extent == own.extent ? "" : " once trimmed, resampled or resized"),
        stored.subject);
  }
  require_finite(image.values, stored.subject);
  WholeCase whole{.placement = keeps_own_labels ? std::optional(placement) : std::nullopt};
  whole.sample.inputs.push_back(std::move(image));
  if (!stored.labels) {
    return whole;
  }
  FloatMap& labels = *stored.labels;
  check_labels(labels.values, stored.subject);
  if (model_.segments() && labels.shape.extent == own.extent && !keeps_own_labels) {
    labels = placed_labels(labels, placement);
  }
  whole.sample.labels = classes_of(labels.values);
  require_label_extent(labels.shape.extent, keeps_own_labels ? own.extent : extent, stored.subject);
  return whole;
}

WholeCase whole_case(const Samples& samples, int64_t index) {
  const auto* whole = dynamic_cast<const WholeSamples*>(&samples);
  return whole != nullptr ? whole->whole(index) : WholeCase{samples.at(index)};
}

}  // namespace voxsmith
