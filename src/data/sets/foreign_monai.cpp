#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "data/formats/text.hpp"
#include "data/sets/foreign_formats.hpp"

namespace voxsmith {
namespace {

constexpr int kMostReferences = 16;

/// Follows "@name" and "@name#key", which stand for other entries of the file.
ForeignJson resolved(ForeignJson value, const ForeignJson& bundle) {
  for (int step = 0; step < kMostReferences && value.is_string(); ++step) {
    const std::string name = value;
    if (!name.starts_with('@')) {
      break;
    }
    std::string pointer;
    for (const std::string_view key : text::split(std::string_view(name).substr(1), "#:")) {
      pointer += key.empty() ? "" : fmt::format("/{}", key);
    }
    value = bundle.at(ForeignJson::json_pointer(pointer));
  }
  return value;
}

/// One transform or inferer. Any argument that nothing asks for is refused.
class Step {
 public:
  Step(const ForeignJson& entry, const ForeignJson& bundle, Path file)
      : entry_(resolved(entry, bundle)), bundle_(bundle), file_(std::move(file)) {
    const std::string target = entry_.at("_target_");
    name_ = target.substr(target.rfind('.') + 1);
    ignore({"_target_", "_desc_", "_requires_", "keys", "allow_missing_keys", "dtype", "lazy"});
  }

  /// Also under the names of its dictionary form.
  bool is(std::string_view name) const {
    return name_.starts_with(name) &&
           text::is_one_of(name_.substr(name.size()), {"", "d", "D", "Dict"});
  }

  /// Of a list with a value for each key, the first, which is the image's.
  template <class Value>
  Value get(const std::string& key, const Value& otherwise) {
    const ForeignJson value = any(key);
    return value.is_null() ? otherwise
                           : (value.is_array() ? value.at(0) : value).template get<Value>();
  }

  ForeignJson any(const std::string& key) {
    asked_.insert(key);
    ForeignJson value = resolved(entry_.value(key, ForeignJson()), bundle_);
    require(!value.is_string() || !value.get<std::string>().starts_with('$'),
            "with Python code as its " + key);
    return value;
  }

  void ignore(std::initializer_list<std::string> keys) { asked_.insert(keys); }

  void require(bool supported, const std::string& detail) const {
    if (!supported) {
      throw no_equal(file_, name_ + " " + detail);
    }
  }

  void finish() const {
    for (const auto& argument : entry_.items()) {
      require(asked_.contains(argument.key()), "with the argument " + argument.key());
    }
  }

 private:
  ForeignJson entry_;
  const ForeignJson& bundle_;
  Path file_;
  std::string name_;
  std::set<std::string> asked_;
};

class BundleReader {
 public:
  explicit BundleReader(const Path& file) : file_(file), bundle_(read_foreign_json(file)) {}

  SpelledSettings read() {
    read_steps(bundle_.at("preprocessing"), &BundleReader::read_preparing_step);
    for (const char* name : {"trim", "resample", "intensity"}) {
      if (std::ranges::count(order_, name) == 0) {
        order_.emplace_back(name);
      }
    }
    settings_["steps"] = fmt::format("{}", fmt::join(order_, ","));
    read_steps(bundle_.at("inferer"), &BundleReader::read_inferer);
    if (bundle_.contains("postprocessing")) {
      read_steps(bundle_["postprocessing"], &BundleReader::read_finishing_step);
    }
    return settings_;
  }

 private:
  void read_steps(const ForeignJson& entry, void (BundleReader::*read_step)(Step&)) {
    Step whole(entry, bundle_, file_);
    for (const ForeignJson& part :
         whole.is("Compose") ? whole.any("transforms") : ForeignJson::array({entry})) {
      Step step(part, bundle_, file_);
      if (!step.is("SaveImage") && !step.is("EnsureType") && !step.is("ToTensor") &&
          !step.get("_disabled_", false)) {
        (this->*read_step)(step);
        step.finish();
      }
    }
  }

  void read_preparing_step(Step& step) {
    if (step.is("LoadImage") || step.is("EnsureChannelFirst")) {
      step.ignore({"image_only", "ensure_channel_first", "channel_dim", "reader"});
    } else if (step.is("Orientation")) {
      step.require(settings_["spacing"] == "keep", "after Spacing");
      step.ignore({"labels"});
      settings_["orientation"] = step.get<std::string>("axcodes", "");
    } else if (step.is("Spacing")) {
      take_turn(step, "resample");
      step.require(
          text::is_one_of(step.get<std::string>("mode", "bilinear"), {"bilinear", "trilinear"}),
          "in a mode that is not linear");
      step.ignore({"align_corners"});
      settings_["spacing"] = spell_numbers(step.any("pixdim"));
    } else if (step.is("CropForeground")) {
      take_turn(step, "trim");
      step.require(step.get("margin", 0) == 0 && step.get("k_divisible", 1) == 1,
                   "with a margin or a divisor");
      step.ignore({"source_key", "allow_smaller", "start_coord_key", "end_coord_key"});
      settings_["trim"] = "non-positive";
    } else {
      read_intensity_step(step);
      take_turn(step, "intensity");
    }
  }

  void take_turn(const Step& step, const std::string& kind) {
    step.require(std::ranges::count(order_, kind) == 0, "after another step of its kind");
    order_.push_back(kind);
  }

  void read_intensity_step(Step& step) {
    if (step.is("ScaleIntensityRange")) {
      const double low = step.any("a_min");
      const double high = step.any("a_max");
      if (step.get("clip", false)) {
        settings_["clip"] = fmt::format("{},{}", low, high);
      }
      map_range(low, high, step.get("b_min", 0.0), step.get("b_max", 1.0));
    } else if (step.is("ScaleIntensityRangePercentiles")) {
      step.require(step.get("clip", false) && !step.get("relative", false),
                   "without clip, or relative,");
      settings_["clip-percentiles"] =
          fmt::format("{},{}", step.get("lower", 0.0), step.get("upper", 100.0));
      use_statistics(step, "min-max");
      map_range(0, 1, step.get("b_min", 0.0), step.get("b_max", 1.0));
    } else if (step.is("ScaleIntensity")) {
      use_statistics(step, "min-max");
      map_range(0, 1, step.get("minv", 0.0), step.get("maxv", 1.0));
    } else if (step.is("NormalizeIntensity") && step.any("subtrahend").is_null()) {
      use_statistics(step, step.get("nonzero", false) ? "z-score-nonzero" : "z-score");
    } else {
      step.require(step.is("NormalizeIntensity"), "as a step of preprocessing");
      step.require(!step.get("nonzero", false), "with both nonzero and a subtrahend");
      step.ignore({"channel_wise"});
      settings_["mean"] = spell_numbers(step.any("subtrahend"));
      settings_["deviation"] = spell_numbers(step.any("divisor"));
    }
  }

  void use_statistics(Step& step, const std::string& intensity) {
    const ForeignJson channels = resolved(
        bundle_.value(ForeignJson::json_pointer("/network_def/in_channels"), ForeignJson(1)),
        bundle_);
    step.require(step.get("channel_wise", false) || channels == 1, "over several channels at once");
    settings_["intensity"] = intensity;
  }

  void map_range(double low, double high, double new_low, double new_high) {
    const double deviation = (high - low) / (new_high - new_low);
    settings_["mean"] = fmt::format("{}", low - new_low * deviation);
    settings_["deviation"] = fmt::format("{}", deviation);
  }

  void read_inferer(Step& step) {
    step.require(step.is("SlidingWindowInferer") || step.is("SimpleInferer"), "as the inferer");
    step.require(step.get<std::string>("padding_mode", "constant") == "constant",
                 "with padding that is not zeros");
    step.ignore({"sw_batch_size", "sw_device", "device", "progress", "cache_roi_weight_map"});
    if (const ForeignJson size = step.any("roi_size"); size.size() == 3) {
      settings_["trained-window"] = spell_numbers(size);
    }
    settings_["windows"] = "monai";
    settings_["overlap"] = fmt::format("{}", step.get("overlap", 0.25));
    settings_["blend"] = step.get<std::string>("mode", "constant");
  }

  void read_finishing_step(Step& step) {
    if (step.is("Activations")) {
      has_sigmoid_ = step.get("sigmoid", false);
      has_activation_ = step.get("softmax", false) || has_sigmoid_;
      settings_["mask"] = has_sigmoid_ ? "regions" : "classes";
    } else if (step.is("AsDiscrete")) {
      step.ignore({"to_onehot"});
      is_discrete_ = true;
      const double threshold = step.get("threshold", double{NAN});
      if (step.get("argmax", false)) {
        settings_["mask"] = "classes";
      } else if (!std::isnan(threshold) && !(has_sigmoid_ && threshold == 0.5)) {
        // The model ends before the bundle's sigmoid.
        settings_["threshold"] =
            fmt::format("{}", has_sigmoid_ ? std::log(threshold / (1 - threshold)) : threshold);
      }
    } else {
      step.require(step.is("Invert"), "as a step of postprocessing");
      step.ignore({"transform", "orig_keys", "meta_keys", "orig_meta_keys", "meta_key_postfix",
                   "to_tensor", "device"});
      const bool nearest = step.get("nearest_interp", true);
      step.require(nearest || !is_discrete_, "that interpolates between labels");
      settings_["restore"] = nearest ? "nearest" : has_activation_ ? "probabilities" : "scores";
    }
  }

  Path file_;
  ForeignJson bundle_;
  SpelledSettings settings_{{"orientation", "keep"}, {"spacing", "keep"}, {"resampling", "monai"}};
  std::vector<std::string> order_;  ///< Of the preparing steps so far.
  bool has_activation_ = false;
  bool is_discrete_ = false;
  bool has_sigmoid_ = false;
};

}  // namespace

SpelledSettings monai_settings(const Path& inference_file) {
  return BundleReader(inference_file).read();
}

}  // namespace voxsmith
