#include "data/sets/frames.hpp"

#include <fmt/format.h>
#include <frames.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/suggest.hpp"
#include "data/formats/text.hpp"

namespace voxsmith {
namespace {

void require_inputs_named(const std::string& list, const Signature& model) {
  std::vector<std::string> names;
  for (const ShapedPort& input : model.inputs) {
    names.push_back(lower_case(input.port.name));
  }
  for (const std::string_view name : text::split(list, ",")) {
    if (std::ranges::count(names, name) == 0) {
      throw InputError("--pictures", fmt::format("the model has no input '{}'", name),
                       suggest_name(name, names));
    }
  }
}

bool changes_values(const Preprocessing& settings) {
  return settings.scale != 1 || !settings.mean.empty() || !settings.deviation.empty() ||
         settings.intensity != Preprocessing::Intensity::kAsStored;
}

/// A second stream has the first's channels. State has others, or comes out as it goes in.
void require_one_kind(const std::vector<ShapedPort>& maps, const Signature& model) {
  for (size_t index = 1; index < maps.size(); ++index) {
    const ShapedPort& other = maps[index];
    if (other.shape.channels != maps[0].shape.channels ||
        std::ranges::count(model.outputs, other.shape, &ShapedPort::shape) > 0 ||
        std::ranges::count(model.outputs, maps[0].shape, &ShapedPort::shape) > 0) {
      throw InputError(
          "preprocessing",
          fmt::format("it would change both '{}' and '{}', of which one may be no picture, but "
                      "for instance the model's state",
                      maps[0].port.name, other.port.name),
          "Name any state with --state INPUT=OUTPUT, or the pictures with --pictures NAME,... "
          "or --pictures all");
    }
  }
}

}  // namespace

FramePicker::FramePicker(const Signature& model, const Preprocessing& preprocessing)
    : settings_(runtime_settings(preprocessing)), has_state_(!model.states.empty()) {
  if (has_state_ && preprocessing.stride > 0) {
    throw InputError("--stride", "a model with state sees each frame once",
                     "Leave it out. --frame-step skips frames");
  }

  std::vector<ShapedPort> pictures;
  for (const ShapedPort& input : model.inputs) {
    const bool is_picture = voxsmith_is_picture(settings_.get(), input.port.name.c_str(),
                                                model.inputs.size(), input.shape.extent.data());
    counts_.push_back(is_picture ? voxsmith_clip_frames(settings_.get(), input.shape.extent[0])
                                 : 0);
    longest_ = std::max(longest_, counts_.back());
    if (is_picture) {
      pictures.push_back(input);
    }
  }
  if (preprocessing.pictures.empty()) {
    if (changes_values(preprocessing) || !preprocessing.resize.empty()) {
      require_one_kind(pictures, model);
    }
  } else if (preprocessing.pictures != "all") {
    require_inputs_named(preprocessing.pictures, model);
  }
}

bool FramePicker::picks_from_arrays(bool model_slides) const {
  return voxsmith_picks_frames(settings_.get(), model_slides);
}

std::vector<int64_t> FramePicker::frames(size_t input, FrameRange window) const {
  std::vector<int64_t> frames(count(input));
  for (int64_t index = 0; index < count(input); ++index) {
    frames[index] = window.first + voxsmith_pick_frame(settings_.get(), window.end - window.first,
                                                       longest_, count(input), index);
  }
  return frames;
}

FloatMap FramePicker::picked(size_t input, FloatMap video) const {
  const auto [total, height, width] = video.shape.extent;
  if (total == count(input)) {
    return video;
  }
  const Shape shape{video.shape.channels, {count(input), height, width}};
  FloatMap clip{shape, std::vector<float>(shape.elements())};
  int64_t index = 0;
  for (const int64_t frame : frames(input, {0, total})) {
    copy_frame(video, frame, clip, index++);
  }
  return clip;
}

voxsmith_cutter FramePicker::cutter() const {
  return voxsmith_cutter_for(settings_.get(), longest_, has_state_);
}

std::vector<FrameRange> FramePicker::windows(const std::vector<double>& times) const {
  voxsmith_cutter rule = cutter();
  const voxsmith_timeline seen{{0, std::ssize(times) - 1}, times.data()};
  std::vector<FrameRange> windows;
  while (voxsmith_cut_next(&rule, seen) || voxsmith_cut_last(&rule, seen)) {
    windows.push_back({rule.latest.first, rule.latest.end});
  }
  return windows;
}

void copy_frame(const FloatMap& source, int64_t from, FloatMap& target, int64_t to) {
  const int64_t area = source.shape.extent[1] * source.shape.extent[2];
  for (int64_t channel = 0; channel < source.shape.channels; ++channel) {
    std::copy_n(&source.values[channel * source.shape.positions() + from * area], area,
                &target.values[channel * target.shape.positions() + to * area]);
  }
}

}  // namespace voxsmith
