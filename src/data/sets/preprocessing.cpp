#include "data/sets/preprocessing.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/error.hpp"
#include "sample.h"

namespace voxsmith {
namespace {

/// The runtime reads all settings, so that a board takes them as the desk does.
Preprocessing from_runtime(const voxsmith_settings& settings) {
  const auto list = [](voxsmith_channel_values from) {
    return std::vector<float>(from.values, from.values + from.count);
  };
  return {.axes = settings.axes,
          .orientation = settings.orientation,
          .frame_step = settings.frame_step,
          .resize = {settings.resize, settings.resize + settings.resize_count},
          .crop = settings.crop,
          .intensity = static_cast<Preprocessing::Intensity>(settings.intensity),
          .scale = settings.scale,
          .mean = list(settings.mean),
          .deviation = list(settings.deviation),
          .overlap = settings.overlap,
          .pictures = settings.pictures,
          .depth_is_time = settings.depth_is_time,
          .frame_sampling = static_cast<Preprocessing::Sampling>(settings.frame_sampling),
          .antialias = static_cast<Preprocessing::Antialias>(settings.antialias),
          .crop_rounds_down = settings.crop_rounds_down,
          .smooth_chroma = settings.smooth_chroma,
          .clip_seconds = settings.clip_seconds,
          .stride = settings.stride,
          .keep_spacing = settings.keep_spacing,
          .spacing = list(settings.spacing),
          .clip = list(settings.clip),
          .clip_percentiles = list(settings.clip_percentiles),
          .threshold = settings.threshold.count > 0 ? std::optional(*settings.threshold.values)
                                                    : std::nullopt,
          .labels = list(settings.labels),
          .trained_window = settings.trained_window[0] > 0
                                ? std::optional(std::to_array(settings.trained_window))
                                : std::nullopt,
          .trim = static_cast<Preprocessing::Trim>(settings.trim),
          .resampling = static_cast<Preprocessing::Resampling>(settings.resampling),
          .steps = voxsmith_steps_names[settings.steps],
          .windows = static_cast<Preprocessing::Windows>(settings.windows),
          .blend = static_cast<Preprocessing::Blend>(settings.blend),
          .restore = static_cast<Preprocessing::Restore>(settings.restore),
          .mask = static_cast<Preprocessing::Mask>(settings.mask)};
}

std::shared_ptr<voxsmith_settings> parse(
    std::string_view text, const std::string& subject,
    decltype(&voxsmith_parse_settings) read = voxsmith_parse_settings) {
  std::shared_ptr<voxsmith_settings> settings(new voxsmith_settings{},
                                              [](voxsmith_settings* owned) {
                                                voxsmith_free_settings(owned);
                                                delete owned;
                                              });
  voxsmith_refusal refusal{};
  if (!read(text.data(), text.size(), settings.get(), &refusal)) {
    throw InputError(subject, refusal.cause, refusal.remedy);
  }
  return settings;
}

/// In the order of voxsmith_options.
std::array<std::string, VOXSMITH_OPTIONS> spell(const Preprocessing& settings) {
  const auto list = [](const std::vector<float>& values) {
    return fmt::format("{}", fmt::join(values, ","));
  };
  return {
      settings.axes,
      settings.orientation,
      fmt::format("{}", settings.frame_step),
      fmt::format("{}", fmt::join(settings.resize, "x")),
      settings.crop ? "center" : "none",
      voxsmith_intensity_names[static_cast<size_t>(settings.intensity)],
      fmt::format("{}", settings.scale),
      list(settings.mean),
      list(settings.deviation),
      fmt::format("{}", settings.overlap),
      settings.pictures.empty() ? "auto" : settings.pictures,
      settings.depth_is_time ? "time" : "space",
      voxsmith_sampling_names[static_cast<size_t>(settings.frame_sampling)],
      voxsmith_antialias_names[static_cast<size_t>(settings.antialias)],
      settings.crop_rounds_down ? "down" : "even",
      settings.smooth_chroma ? "smooth" : "ffmpeg",
      fmt::format("{}", settings.clip_seconds),
      fmt::format("{}", settings.stride),
      settings.keep_spacing ? "keep" : list(settings.spacing),
      list(settings.clip),
      list(settings.clip_percentiles),
      settings.threshold ? list({*settings.threshold}) : "",
      list(settings.labels),
      settings.trained_window ? fmt::format("{}", fmt::join(*settings.trained_window, "x")) : "",
      voxsmith_trim_names[static_cast<size_t>(settings.trim)],
      voxsmith_resampling_names[static_cast<size_t>(settings.resampling)],
      settings.steps,
      voxsmith_windows_names[static_cast<size_t>(settings.windows)],
      voxsmith_blend_names[static_cast<size_t>(settings.blend)],
      voxsmith_restore_names[static_cast<size_t>(settings.restore)],
      voxsmith_mask_names[static_cast<size_t>(settings.mask)]};
}

std::string format_changes(const Preprocessing& preprocessing, const Preprocessing& from) {
  const auto values = spell(preprocessing);
  const auto defaults = spell(from);
  std::string lines;
  for (size_t index = 0; index < values.size(); ++index) {
    if (values[index] != defaults[index]) {
      lines += fmt::format("{} = {}\n", voxsmith_options[index].name, values[index]);
    }
  }
  return lines;
}

}  // namespace

void set_preprocessing(Preprocessing& preprocessing, std::string_view name,
                       std::string_view value) {
  const auto settings = parse(format_preprocessing(preprocessing), "preprocessing");
  voxsmith_refusal refusal{};
  if (!voxsmith_change_setting(settings.get(), std::string(name).c_str(),
                               std::string(value).c_str(), &refusal)) {
    // The cause starts with the setting's name.
    const std::string cause = refusal.cause;
    const size_t split = cause.find(": ");
    throw InputError(cause.substr(0, split), cause.substr(split + 2), refusal.remedy);
  }
  preprocessing = from_runtime(*settings);
}

std::shared_ptr<const voxsmith_settings> runtime_settings(const Preprocessing& preprocessing) {
  return parse(format_preprocessing(preprocessing), "preprocessing");
}

std::string format_preprocessing(const Preprocessing& preprocessing) {
  return format_changes(preprocessing, {});
}

std::string format_stored_preprocessing(const Preprocessing& preprocessing) {
  return format_changes(preprocessing, parse_stored_preprocessing("", "preprocessing"));
}

Preprocessing parse_stored_preprocessing(std::string_view text, const std::string& subject) {
  return from_runtime(*parse(text, subject, voxsmith_parse_stored_settings));
}

Preprocessing parse_preprocessing(std::string_view text, const std::string& subject) {
  return from_runtime(*parse(text, subject));
}

}  // namespace voxsmith
