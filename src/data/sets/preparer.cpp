#include "data/sets/preparer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "data/formats/stored_array.hpp"
#include "data/formats/text.hpp"
#include "data/sets/transforms.hpp"

namespace voxsmith {
namespace {

std::string describe(const Shape& shape) {
  return fmt::format("{} channel{} of {}", shape.channels, shape.channels == 1 ? "" : "s",
                     format_dims(shape.extent));
}

bool covers(const Dims& larger, const Dims& smaller) {
  return std::ranges::equal(larger, smaller, std::greater_equal());
}

}  // namespace

Preparer::Preparer(Signature model, Preprocessing preprocessing)
    : model_(std::move(model)),
      preprocessing_(std::move(preprocessing)),
      picker_(model_, preprocessing_) {
  for (size_t input = 0; input < model_.inputs.size(); ++input) {
    const int64_t channels = model_.inputs[input].shape.channels;
    for (const auto& [flag, count] : {std::pair{"--mean", preprocessing_.mean.size()},
                                      std::pair{"--deviation", preprocessing_.deviation.size()}}) {
      if (count > 1 && count != channels && picker_.is_picture(input)) {
        throw InputError(flag, fmt::format("has {} values for {} channels", count, channels),
                         "Give one value, or one for each channel");
      }
    }
  }
  if (const int64_t count = std::ssize(preprocessing_.labels);
      count > 0 && (count != classes() || !model_.segments())) {
    throw InputError("--labels",
                     model_.segments()
                         ? fmt::format("has {} values for {} classes", count, classes())
                         : "the model makes no mask",
                     "Give a value for each class of a mask, starting with the background's");
  }
}

bool Preparer::slides() const {
  const Dims& window = model_.inputs.at(0).shape.extent;
  const auto fits = [&](const ShapedPort& port) {
    return port.shape.extent == window && !port_axes(port).empty();
  };
  return model_.states.empty() && volume(window) > 1 && std::ranges::all_of(model_.inputs, fits) &&
         std::ranges::all_of(model_.outputs, fits);
}

int64_t Preparer::classes() const {
  return std::max<int64_t>(2, model_.outputs.at(0).shape.channels + (has_regions() ? 1 : 0));
}

bool Preparer::picks_frames(size_t input) const {
  return picker_.is_picture(input) && picker_.picks_from_arrays(slides());
}

InputError Preparer::misfit(size_t input, const std::string& found,
                            const std::string& subject) const {
  const ShapedPort& port = model_.inputs[input];
  const std::string axes = port_axes(port);
  return {subject,
          fmt::format("wrong shape: a sample is {}, and the model's input '{}' takes {}{}", found,
                      port.port.name, format_dims(port.port.dims),
                      axes.empty() ? "" : " (" + axes + ")"),
          "Store samples in that shape, or state how to convert them with --axes, --resize or "
          "--crop (for a bundle, when compiling it)"};
}

Layout Preparer::input_layout(size_t input, const std::vector<int64_t>& dims,
                              const std::string& subject) const {
  const ShapedPort& port = model_.inputs[input];
  if (element_count(dims) == 0) {
    throw misfit(input, format_dims(dims), subject);
  }
  const auto layout =
      layout_for_port(dims, port, picker_.is_picture(input) ? preprocessing_.axes : "");
  const bool reshapes =
      !preprocessing_.resize.empty() || preprocessing_.crop || slides() || picks_frames(input);
  if (!layout || layout->shape.channels != port.shape.channels ||
      (layout->shape != port.shape && !reshapes)) {
    throw misfit(input, format_dims(dims), subject);
  }
  return *layout;
}

Layout Preparer::label_layout(const std::vector<int64_t>& dims, const Dims& input_extent,
                              const std::string& subject) const {
  if (!model_.segments()) {
    if (element_count(dims) != 1) {
      throw LabelError(
          subject, fmt::format("wrong shape: a label is {}, not one number", format_dims(dims)),
          "Store a class number for each sample; for one-hot labels, take their argmax");
    }
    return {.shape = {.channels = 1}};
  }
  const ShapedPort& output = model_.outputs[0];
  std::string axes = preprocessing_.axes.empty() ? port_axes(output) : preprocessing_.axes;
  std::erase(axes, 'C');
  const auto layout = layout_by_axes(dims, axes);
  const bool fits = layout && (layout->shape.extent == input_extent ||
                               (layout->shape.extent == output.shape.extent &&
                                output.shape.extent != model_.inputs[0].shape.extent));
  if (!fits) {
    throw LabelError(subject,
                     fmt::format("wrong shape: a mask is {}, for an image of {}", format_dims(dims),
                                 format_dims(input_extent)),
                     "This model segments: store a class number for each position");
  }
  return *layout;
}

Dims Preparer::prepared_extent(size_t input, const Shape& stored,
                               const std::string& subject) const {
  const Shape& wanted = model_.inputs[input].shape;
  if (!model_.states.empty() && stored.extent[0] != wanted.extent[0]) {
    throw InputError(subject,
                     fmt::format("a sample has {} frames, and a step takes {}", stored.extent[0],
                                 wanted.extent[0]),
                     "With state, each sample is one step: store a sequence's steps along the "
                     "first axis, and each sequence in a file of its own");
  }
  Shape shape = stored;
  if (picks_frames(input)) {
    shape.extent[0] = picker_.count(input);
  }
  if (picker_.is_picture(input)) {
    shape.extent = resized_extent(picker_.settings(), shape.extent);
  }
  const int64_t elements = element_count(std::array{shape.channels, element_count(shape.extent)});
  if (elements > kMostSampleElements || stored.elements() > kMostSampleElements) {
    throw InputError(
        subject,
        fmt::format("a sample of {} is more than the limit of {} values",
                    describe(elements > kMostSampleElements ? shape : stored), kMostSampleElements),
        "Split it into smaller samples");
  }
  if (shape.channels == wanted.channels) {
    if (shape.extent == wanted.extent || (preprocessing_.crop && picker_.is_picture(input))) {
      return wanted.extent;
    }
    if (slides() && covers(shape.extent, wanted.extent)) {
      return shape.extent;
    }
  }
  throw misfit(input, describe(shape) + (shape == stored ? "" : " once resized"), subject);
}

void Preparer::check_labels(const std::vector<float>& values, const std::string& subject) const {
  const auto limit = static_cast<float>(classes());
  const std::vector<float>& labels = preprocessing_.labels;
  for (const float value : values) {
    if (!labels.empty() && std::ranges::find(labels, value) == labels.end()) {
      throw LabelError(subject,
                       fmt::format("the label {} is not one of {}", value, fmt::join(labels, ", ")),
                       "Correct the mask, or give each class's value with --labels");
    }
    if (labels.empty() && !(value >= 0 && value < limit && value == std::floor(value))) {
      throw LabelError(
          subject, fmt::format("the label {} is not one of the model's {} classes", value, limit),
          fmt::format("Number the classes from 0 to {}{}", limit - 1,
                      model_.segments() ? ", or give each one's value with --labels" : ""));
    }
  }
}

void Preparer::require_label_extent(const Dims& labels, const Dims& input,
                                    const std::string& subject) const {
  const Dims wanted = slides() ? input : model_.outputs[0].shape.extent;
  if (labels != wanted) {
    throw LabelError(subject, "its labels do not have the size of the model's output",
                     "Store a class number for each position of " + format_dims(wanted));
  }
}

Sample Preparer::prepare(StoredCase stored) const {
  if (stored.grid) {
    return prepare_scan(std::move(stored), false).sample;
  }
  if (std::exchange(stored.is_resized, false)) {
    Preprocessing rest = preprocessing_;
    rest.resize.clear();
    rest.frame_step = 0;
    rest.depth_is_time = false;
    return Preparer(model_, rest).prepare(std::move(stored));
  }
  const Dims stored_extent = stored.inputs.at(0).shape.extent;
  Sample sample;
  for (size_t input = 0; input < model_.inputs.size(); ++input) {
    FloatMap map = std::move(stored.inputs.at(input));
    const Dims extent = prepared_extent(input, map.shape, stored.subject);
    if (picks_frames(input)) {
      map = picker_.picked(input, std::move(map));
    }
    if (picker_.is_picture(input)) {
      map = fitted(picker_.settings(), std::move(map), extent, Interpolation::kLinear);
      normalize_values(picker_.settings(), map);
    }
    require_finite(map.values, stored.subject);
    if (slides() && input > 0 && extent != sample.inputs[0].shape.extent) {
      throw InputError(stored.subject, "its inputs differ in size", "Store them at one size");
    }
    sample.inputs.push_back(std::move(map));
  }
  if (stored.labels) {
    FloatMap labels = std::move(*stored.labels);
    check_labels(labels.values, stored.subject);
    if (model_.segments() && labels.shape.extent == stored_extent) {
      if (picks_frames(0)) {
        labels = picker_.picked(0, std::move(labels));
      }
      labels = fitted(picker_.settings(), std::move(labels), sample.inputs[0].shape.extent,
                      Interpolation::kNearest);
    }
    require_label_extent(labels.shape.extent, sample.inputs[0].shape.extent, stored.subject);
    sample.labels = classes_of(labels.values);
  }
  return sample;
}

int64_t sample_bytes(const Sample& sample) {
  size_t bytes = sample.labels.size() * sizeof(int32_t);
  for (const FloatMap& map : sample.inputs) {
    bytes += map.values.size() * sizeof(float);
  }
  return static_cast<int64_t>(bytes);
}

std::optional<Split> split_named(std::string_view name) {
  const std::string word = lower_case(name);
  if (text::is_one_of(word, {"train", "training"})) {
    return kTrain;
  }
  if (text::is_one_of(word, {"val", "valid", "validation"})) {
    return kValidation;
  }
  return text::is_one_of(word, {"test", "testing"}) ? std::optional(kTest) : std::nullopt;
}

}  // namespace voxsmith
