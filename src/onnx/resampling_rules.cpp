// Pad and Resize.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/integers.hpp"
#include "onnx/limits.hpp"
#include "onnx/resize.hpp"
#include "onnx/rules.hpp"

namespace voxsmith::onnx_io {
namespace {

template <class Choices>
std::string_view choose(const Site& site, std::string_view attribute, std::string fallback,
                        const Choices& choices) {
  const std::string given = site.text(attribute, std::move(fallback));
  const auto found = std::ranges::find(choices, given);
  if (found == choices.end()) {
    throw Refusal(fmt::format("its {} '{}' is not supported", attribute, given),
                  fmt::format("Use one of: {}", fmt::join(choices, ", ")));
  }
  return *found;
}

std::vector<int> given_or_all_axes(const std::optional<Sizes>& given, int64_t rank) {
  return checked_axes(given.value_or(sequence(0, rank)), rank);
}

/// Applies each logical axis's Resample in turn. The last node keeps the plain name.
void define_resampled(Site& site, const std::map<int, Resample>& resamples) {
  View view = site.view(0);
  for (const auto& [axis, resample] : resamples) {
    const bool last = axis == resamples.rbegin()->first;
    view = apply_resample(site, view, axis, resample, last ? "" : fmt::format("/axis{}", axis));
  }
  site.define(view);
}

bool changes_nothing(const Resample& resample, int64_t size) {
  int64_t index = 0;
  return std::ssize(resample.taps) == size &&
         std::ranges::all_of(resample.taps,
                             [&](const auto& tap) { return tap == Resample::Tap{index++}; });
}

/// By logical axis, leaving out those that are not padded.
std::map<int, Margin> margins_of(const Site& site) {
  const Sizes pads = site.has_input(1) ? site.integers(1) : site.required<Sizes>("pads");
  const std::vector<int> axes = given_or_all_axes(site.integers("axes", 3), site.dims(0).size());
  const auto too_wide = [](int64_t pad) { return pad < -kMaxAxisSize || pad > kMaxAxisSize; };
  if (pads.size() != 2 * axes.size() || std::ranges::any_of(pads, too_wide)) {
    refuse_malformed(
        fmt::format("its pads {} do not suit its input {}", to_text(pads), to_text(site.dims(0))));
  }
  std::map<int, Margin> margins;
  for (size_t index = 0; index < axes.size(); ++index) {
    if (pads[index] != 0 || pads[index + axes.size()] != 0) {
      margins[axes[index]] = {pads[index], pads[index + axes.size()]};
    }
  }
  return margins;
}

void pad_with_constant(Site& site, std::map<int, Margin> margins) {
  View view = site.view(0);
  const bool has_value = site.has_input(2) && site.constant(2).size() > 0;
  const float value = has_value ? site.weights(2).reals[0] : site.real("value", 0);
  const auto channels = std::ranges::find_if(
      margins, [&](const auto& entry) { return view.is_channel_axis(entry.first); });
  if (channels != margins.end() && value == 0) {
    const auto [begin, end] = channels->second;
    std::vector<Sizes> sources;
    for (int64_t index = -begin; index < view.shape.channels + end; ++index) {
      sources.push_back(index >= 0 && index < view.shape.channels ? Sizes{index} : Sizes{});
    }
    view = mix_channels(site, view, channels->first, sources);
    margins.erase(channels);
  }
  site.define(apply_pad(site, view, margins, value));
}

int64_t padded_source(std::string_view mode, int64_t index, int64_t size) {
  if (mode == "edge" || size == 1) {
    return std::clamp<int64_t>(index, 0, size - 1);
  }
  const int64_t period = mode == "wrap" ? size : 2 * (size - 1);
  const int64_t phase = index - floor_div(index, period) * period;
  return phase < size ? phase : period - phase;
}

void pad(Site& site) {
  constexpr std::array<std::string_view, 4> kModes{"constant", "edge", "reflect", "wrap"};
  const std::string_view mode = choose(site, "mode", "constant", kModes);
  const std::map<int, Margin> margins = margins_of(site);
  if (mode == "constant" && !margins.empty()) {
    pad_with_constant(site, margins);
    return;
  }
  std::map<int, Resample> resamples;
  for (const auto& [axis, margin] : margins) {
    if (margin.begin < 0 || margin.end < 0) {
      throw Refusal(fmt::format("it crops in {} mode", mode), "Crop with Slice, and then pad");
    }
    const int64_t size = site.dims(0)[axis];
    site.reserve({size + margin.begin + margin.end, kElementsPerTap});
    for (int64_t index = -margin.begin; index < size + margin.end; ++index) {
      resamples[axis].taps.push_back({padded_source(mode, index, size)});
    }
  }
  define_resampled(site, resamples);
}

/// Upsample, and Resize in opset 10.
bool is_early_resize(const Site& site) {
  return site.type() == "Upsample" || site.opset() < 11;
}

ResizeMode resize_mode(const Site& site) {
  constexpr std::array<std::string_view, 2> kModes{"nearest", "linear"};
  constexpr std::array<std::string_view, 1> kPolicies{"stretch"};
  const bool linear = choose(site, "mode", "nearest", kModes) == "linear";
  choose(site, "keep_aspect_ratio_policy", "stretch", kPolicies);
  if (is_early_resize(site)) {
    return {"asymmetric", linear ? "linear" : "floor"};
  }
  const auto roundings = std::span(kInterpolations).first(4);
  return {choose(site, "coordinate_transformation_mode", "half_pixel", kCoordinateModes),
          linear ? "linear" : choose(site, "nearest_mode", "round_prefer_floor", roundings)};
}

struct Target {
  int64_t size;
  float scale;  ///< 0 where the model gives sizes.
};

/// By logical axis.
std::map<int, Target> resize_targets(const Site& site) {
  const Sizes dims = site.dims(0);
  const std::vector<int> axes = given_or_all_axes(site.attribute<Sizes>("axes"), dims.size());
  const bool by_sizes = site.has_input(3) && site.constant(3).size() > 0;
  const Constant& given = by_sizes ? site.constant(3) : site.weights(is_early_resize(site) ? 1 : 2);
  if (given.size() != std::ssize(axes)) {
    refuse_malformed(
        fmt::format("it has {} scales or sizes for {} axes", given.size(), axes.size()));
  }
  std::map<int, Target> targets;
  for (size_t index = 0; index < axes.size(); ++index) {
    const auto value = static_cast<float>(given.at(index));
    const float size = by_sizes ? value : value * static_cast<float>(dims[axes[index]]);
    if (!(size >= 1 && size <= kMaxAxisSize)) {
      throw Refusal(
          fmt::format("it resizes axis {} to {}, outside 1 to {}", axes[index], size, kMaxAxisSize),
          "Check its scales or sizes");
    }
    targets[axes[index]] = {static_cast<int64_t>(size), by_sizes ? 0 : value};
  }
  return targets;
}

void resize(Site& site) {
  const ResizeMode given_mode = resize_mode(site);
  std::map<int, Resample> resamples;
  for (const auto& [axis, target] : resize_targets(site)) {
    const int64_t size = site.dims(0)[axis];
    ResizeMode mode = given_mode;
    const bool shrinks = target.size < size;
    if (shrinks && site.integer("antialias", 0) != 0) {
      throw Refusal("its attribute 'antialias' is not supported", "Turn it off, or pool instead");
    }
    if (mode.coordinates == "align_corners" && target.scale != 0 &&
        target.scale * static_cast<float>(size) != static_cast<float>(target.size)) {
      throw Refusal("runtimes disagree on align_corners with a scale that gives no whole size",
                    "Resize by sizes instead of scales");
    }
    if (shrinks && is_early_resize(site) && mode.interpolation == "floor") {
      mode.interpolation = "ceil";
    }
    if (target.size != size || (target.scale != 0 && target.scale != 1)) {
      site.reserve({target.size, kElementsPerTap});
      resamples[axis] = {0, resize_taps(mode, size, target.size, target.scale), target.scale};
    }
  }
  std::erase_if(resamples, [&](const auto& entry) {
    return changes_nothing(entry.second, site.dims(0)[entry.first]);
  });
  define_resampled(site, resamples);
}

}  // namespace

// cubic_coeff_a, exclude_outside and extrapolation_value matter only in modes that are refused.
const std::vector<Rule> kResamplingRules{
    {"Pad", "mode pads value", pad},
    {"Resize",
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
     "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
     resize},
    {"Upsample", "mode", resize},
};

View apply_pad(Site& site, const View& input, const std::map<int, Margin>& margins, float value,
               std::string_view suffix) {
  if (margins.empty()) {
    return input;
  }
  Pad pad{.value = value};
  AxisGroups groups = input.groups();
  Shape shape = input.shape;
  for (const auto& [logical_axis, margin] : margins) {
    const int axis = claim_spatial_axis(groups, logical_axis);
    pad.begin[axis] = margin.begin;
    pad.end[axis] = margin.end;
    shape.extent[axis] += margin.begin + margin.end;
  }
  return input.regrouped(site.emit(pad, {input.tensor}, shape, suffix), shape, groups);
}

View apply_resample(Site& site, const View& input, int logical_axis, Resample resample,
                    std::string_view suffix) {
  if (changes_nothing(resample, input.dims[logical_axis])) {
    return input;
  }
  AxisGroups groups = input.groups();
  resample.axis = claim_spatial_axis(groups, logical_axis);
  Shape shape = input.shape;
  shape.extent[resample.axis] = std::ssize(resample.taps);
  const TensorId output = site.emit(std::move(resample), {input.tensor}, shape, suffix);
  return input.regrouped(output, shape, groups);
}

}  // namespace voxsmith::onnx_io
