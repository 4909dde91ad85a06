#include "report/stored_report.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.hpp"

namespace voxsmith::report {
namespace {

// Unlike the ordered kind, it never copies what it has parsed, which would recurse.
using Stored = nlohmann::json;

constexpr int64_t kLongestSide = 1 << 20;

InputError unreadable() {
  return {"report.json", "it is not a report as Voxsmith writes them",
          "Restore the one that came with the bundle"};
}

void require(bool holds) {
  if (!holds) {
    throw unreadable();
  }
}

/// An empty list if the key is absent, as it is in the reports of earlier releases.
const Stored& stored_list(const Stored& object, const char* key) {
  static const Stored kEmpty = Stored::array();
  return object.contains(key) ? object.at(key) : kEmpty;
}

std::optional<double> stored_figure(const Stored& object, const std::string& key) {
  return object.contains(key) ? std::optional(object.at(key).get<double>()) : std::nullopt;
}

std::optional<PairedInterval> stored_interval(const Stored& object, const std::string& key) {
  if (!object.contains(key)) {
    return std::nullopt;
  }
  return PairedInterval{object.at(key), object.at(key + "_half_width")};
}

Work work_of(const Stored& object) {
  const Stored& weights = object.at("weights");
  const Stored& macs = object.at("macs");
  const Work work{weights.at("total"), weights.at("kept"), macs.at("dense"), macs.at("kept"),
                  macs.at("executed")};
  require(std::min({work.weights, work.kept_weights, work.macs, work.kept_macs,
                    work.executed_macs}) >= 0);
  return work;
}

Scores scores_of(const Stored& object) {
  Scores scores{.accuracy = stored_figure(object, "accuracy"),
                .balanced_accuracy = stored_figure(object, "balanced_accuracy"),
                .area_under_curve = stored_figure(object, "auc"),
                .top_five_accuracy = stored_figure(object, "top5_accuracy")};
  if (object.contains("dice")) {
    const Stored& dice = object.at("dice");
    scores.dice = {{}, dice.at("mean"), dice.at("worst"), dice.at("worst_case")};
    for (const Stored& each : dice.at("per_class")) {
      scores.dice->per_class.push_back(each.is_null() ? std::nullopt
                                                      : std::optional(each.get<double>()));
    }
  }
  return scores;
}

Accuracy accuracy_of(const Stored& object) {
  Accuracy accuracy{object.at("split"), object.at("samples")};
  for (const char* name : {"float", "dense_float", "pruned_float", "int8"}) {
    if (!object.contains(name)) {
      continue;
    }
    const Stored& stage = object.at(name);
    accuracy.stages.push_back({.name = name,
                               .scores = scores_of(stage),
                               .hd95_mm = stage.contains("hd95_mm")
                                              ? stored_figure(stage.at("hd95_mm"), "mean")
                                              : std::nullopt,
                               .agreement = stored_figure(stage, "agreement"),
                               .dice_agreement = stored_figure(stage, "dice_agreement"),
                               .change = stored_interval(stage, "change"),
                               .dice_change = stored_interval(stage, "dice_change"),
                               .auc_change = stored_interval(stage, "auc_change")});
  }
  require(!accuracy.stages.empty());
  const Scores& first = accuracy.stages.front().scores;
  const Scores& last = accuracy.stages.back().scores;
  require(first.dice.has_value() == last.dice.has_value() &&
          first.accuracy.has_value() == last.accuracy.has_value());
  return accuracy;
}

Report report_of(const Stored& object) {
  Report report{.model = object.at("model"), .schedule = object.at("schedule")};
  report.deployment.work = work_of(object);
  for (const Stored& layer : object.at("layers")) {
    report.deployment.layers.push_back({.name = layer.at("name"), .work = work_of(layer)});
  }
  if (const Stored& predicted = object.at("predicted"); predicted.contains("processor")) {
    const Dims size = predicted.at("processor").at("stored_size");
    require(std::ranges::min(size) > 0 && std::ranges::max(size) <= kLongestSide);
    report.deployment.processor.stored.extent = size;
  }
  if (object.contains("accuracy")) {
    report.accuracy = accuracy_of(object.at("accuracy"));
  }
  report.calibration.samples = object.at("calibration_samples");
  report.calibration.added_layers = object.value("added_layers", 0);
  report.calibration.window_copies = object.value("window_copies", 0);
  for (const Stored& check : stored_list(object, "int8_checks")) {
    report.calibration.checks.push_back({check.at("split"), check.at("samples"), check.at("error"),
                                         check.at("limit"), check.at("agreement")});
  }
  for (const Stored& baseline : stored_list(object, "baselines")) {
    report.baselines.push_back({baseline.at("device"), baseline.at("latency_ms")});
  }
  if (object.contains("ruin") && !object.at("ruin").is_null()) {
    report.ruin = object.at("ruin");
  }
  stored_list(object, "warnings").get_to(report.warnings);
  return report;
}

}  // namespace

Report parse_stored_report(std::string_view text) {
  try {
    return report_of(Stored::parse(text));
  } catch (const Stored::exception&) {
    throw unreadable();
  }
}

}  // namespace voxsmith::report
