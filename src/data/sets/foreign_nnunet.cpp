#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "data/sets/dataset_json.hpp"
#include "data/sets/foreign_formats.hpp"

namespace voxsmith {
namespace {

/// The one that the folder is named after, as in nnUNetTrainer__nnUNetPlans__3d_fullres, with all
/// that it inherits.
ForeignJson find_configuration(const ForeignJson& all, const Path& file) {
  const std::string folder =
      std::filesystem::absolute(file).lexically_normal().parent_path().filename().string();
  std::string name = all.size() == 1 ? all.begin().key() : "";
  for (const auto& entry : all.items()) {
    name = folder.ends_with("__" + entry.key()) ? entry.key() : name;
  }
  if (name.empty()) {
    throw InputError(
        file.string(), "its folder's name does not say which configuration was trained",
        "Keep the name that nnU-Net gave, such as nnUNetTrainer__nnUNetPlans__3d_fullres");
  }
  ForeignJson merged = all.at(name);
  for (size_t step = 0; step < all.size() && merged.contains("inherits_from"); ++step) {
    ForeignJson parent = all.at(merged["inherits_from"].get<std::string>());
    merged.erase("inherits_from");
    parent.update(merged);
    merged = parent;
  }
  return merged;
}

void read_geometry(const ForeignJson& plans, const ForeignJson& configuration, const Path& file,
                   SpelledSettings& settings) {
  const std::string reader = plans.value("image_reader_writer", "SimpleITKIO");
  if (!reader.starts_with("SimpleITKIO") && !reader.starts_with("NibabelIO")) {
    throw no_equal(file, "the reader " + reader);
  }
  if (configuration.at("spacing").size() != 3 || configuration.contains("previous_stage")) {
    throw no_equal(file, "a 2D or cascaded configuration");
  }
  for (const auto& [key, order] :
       {std::pair{"resampling_fn_data", 3}, {"resampling_fn_probabilities", 1}}) {
    const std::string function = configuration.value(key, "resample_data_or_seg_to_shape");
    const ForeignJson arguments =
        configuration.value(key + std::string("_kwargs"), ForeignJson::object());
    if (function != "resample_data_or_seg_to_shape" || arguments.value("order", order) != order ||
        arguments.value("order_z", 0) != 0 ||
        !arguments.value("force_separate_z", ForeignJson()).is_null()) {
      throw no_equal(file, fmt::format("{} with {}", function, arguments.dump()));
    }
  }
  // Its readers give z, y, x, and the plans may reorder those.
  std::string axes = "???";
  for (size_t axis = 0; axis < 3; ++axis) {
    axes[2 - plans.at("transpose_forward").at(axis).get<size_t>() % 3] = "DHW"[axis];
  }
  settings["axes"] = axes;
  settings["spacing"] = spell_numbers(configuration["spacing"]);
  settings["trained-window"] = spell_numbers(configuration.at("patch_size"));
  if (reader.ends_with("WithReorient")) {
    settings["orientation"] = "RAS";
  }
}

void read_intensities(const ForeignJson& plans, const ForeignJson& configuration, const Path& file,
                      SpelledSettings& settings) {
  const auto common = [&](const ForeignJson& channels) {
    if (std::ranges::any_of(channels, [&](const auto& other) { return other != channels.at(0); })) {
      throw no_equal(file, "a different normalisation for each channel, " + channels.dump() + ",");
    }
    return channels.at(0);
  };
  const ForeignJson& schemes = configuration.at("normalization_schemes");
  const std::string scheme = common(schemes);
  if (scheme == "ZScoreNormalization") {
    settings["intensity"] =
        common(configuration.at("use_mask_for_norm")).get<bool>() ? "z-score-nonzero" : "z-score";
  } else if (scheme == "CTNormalization") {
    ForeignJson windows;
    ForeignJson means;
    ForeignJson deviations;
    for (size_t channel = 0; channel < schemes.size(); ++channel) {
      const ForeignJson& found =
          plans.at("foreground_intensity_properties_per_channel").at(std::to_string(channel));
      windows.push_back(
          ForeignJson::array({found.at("percentile_00_5"), found.at("percentile_99_5")}));
      means.push_back(found.at("mean"));
      deviations.push_back(found.at("std"));
    }
    settings["clip"] = spell_numbers(common(windows));
    settings["mean"] = spell_numbers(means);
    settings["deviation"] = spell_numbers(deviations);
  } else if (scheme == "RescaleTo01Normalization") {
    settings["intensity"] = "min-max";
  } else if (scheme != "NoNormalization") {
    throw no_equal(file, scheme);
  }
}

void read_label_settings(const Path& folder, SpelledSettings& settings) {
  const auto description = read_dataset_json(folder);
  if (!description) {
    throw InputError(folder.string(), "it has no dataset.json with channel names and labels",
                     "Give the folder as nnU-Net's training left it");
  }
  settings["mask"] = description->has_regions ? "regions" : "classes";
  if (description->has_regions) {
    settings["labels"] = spell_numbers(description->labels);
  }
}

}  // namespace

SpelledSettings nnunet_settings(const Path& plans_file) {
  const ForeignJson plans = read_foreign_json(plans_file);
  const ForeignJson configuration = find_configuration(plans.at("configurations"), plans_file);
  if (const std::string name = configuration.value("preprocessor_name", "DefaultPreprocessor");
      name != "DefaultPreprocessor") {
    throw no_equal(plans_file, "the preprocessor " + name);
  }
  SpelledSettings settings{{"trim", "zeros"},         {"steps", "trim,intensity,resample"},
                           {"resampling", "nnu-net"}, {"overlap", "0.5"},
                           {"windows", "nnu-net"},    {"blend", "gaussian"}};
  read_geometry(plans, configuration, plans_file, settings);
  read_intensities(plans, configuration, plans_file, settings);
  read_label_settings(plans_file.parent_path(), settings);
  return settings;
}

}  // namespace voxsmith
