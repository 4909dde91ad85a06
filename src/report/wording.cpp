#include "report/wording.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace voxsmith::report {
namespace {

std::string with_unit(double value, const std::vector<std::string_view>& units) {
  size_t unit = 0;
  while (std::abs(value) >= 1000 && unit + 1 < units.size()) {
    value /= 1000;
    ++unit;
  }
  return fmt::format("{}{}", unit == 0 ? grouped(std::llround(value)) : rounded(value),
                     units[unit]);
}

std::string decimal(const std::optional<double>& value, int digits, std::string_view unit = "") {
  return value ? fmt::format("{:.{}f}{}", *value, digits, unit) : "";
}

std::string interval(const std::optional<PairedInterval>& change, int digits) {
  return change ? fmt::format("{0:+.{2}f} +/- {1:.{2}f}", change->difference, change->half_width,
                              digits)
                : "";
}

std::string stage_label(const std::string& name) {
  if (name == "int8") {
    return "INT8, as on the engine";
  }
  if (name == "float") {
    return "Float";
  }
  return name == "dense_float" ? "Dense float" : "Pruned float";
}

struct Figure {
  std::string heading;
  std::string text;  ///< Empty if the stage lacks it.
};

std::vector<Figure> figures_of(const Stage& stage) {
  const Scores& scores = stage.scores;
  return {{"Model", stage_label(stage.name)},
          {"Accuracy", decimal(scores.accuracy, 2, "%")},
          {"Change (95% interval)", interval(stage.change, 2)},
          {"Top-5", decimal(scores.top_five_accuracy, 2, "%")},
          {"Balanced", decimal(scores.balanced_accuracy, 2, "%")},
          {"AUC", decimal(scores.area_under_curve, 4)},
          {"AUC change", interval(stage.auc_change, 4)},
          {"Mean Dice", scores.dice ? decimal(scores.dice->mean, 4) : ""},
          {"Change (95% interval)", interval(stage.dice_change, 4)},
          {"Worst case", scores.dice ? decimal(scores.dice->worst, 4) : ""},
          {"HD95", decimal(stage.hd95_mm, 2, " mm")},
          {"Agreement", decimal(stage.agreement, 2, "%")},
          {"Dice with float", decimal(stage.dice_agreement, 4)}};
}

}  // namespace

std::string grouped(int64_t count) {
  return fmt::format("{}", fmt::group_digits(count));
}

std::string rounded(double value) {
  if (value == 0 || std::abs(value) >= 100) {
    return grouped(std::llround(value));
  }
  const int decimals = 2 - static_cast<int>(std::floor(std::log10(std::abs(value))));
  return fmt::format("{:.{}f}", value, std::min(decimals, 6));
}

std::string figure_text(const std::optional<double>& value, int places) {
  return value ? fmt::format("{:.{}f}", *value, places) : "-";
}

std::string scaled(double count) {
  return with_unit(count, {"", " k", " M", " G", " T"});
}

std::string bytes_text(double bytes) {
  return with_unit(bytes, {" B", " kB", " MB", " GB"});
}

std::string time_text(double cycles, const Board& board) {
  return rounded(milliseconds(cycles, board)) + " ms";
}

double share(double part, double whole) {
  return whole > 0 ? part / whole : 0;
}

std::string percent(double part, double whole) {
  return fmt::format("{:.0f}%", 100 * share(part, whole));
}

std::string times(double numerator, double denominator) {
  return fmt::format("{:.2f}x", share(numerator, denominator));
}

std::string format_table(const Table& table, size_t text_columns, bool ends_in_text) {
  std::vector<size_t> widths;
  for (const auto& row : table) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  std::string text;
  for (const auto& row : table) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      const bool is_text = column < text_columns || (ends_in_text && column + 1 == row.size());
      line += is_text ? fmt::format("  {:<{}}", row[column], widths[column])
                      : fmt::format("  {:>{}}", row[column], widths[column]);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::vector<ResourceUse> resource_uses(const Resources& used, const Resources& available) {
  std::vector<ResourceUse> uses{{"DSP", used.dsp, available.dsp},
                                {"BRAM", used.bram, available.bram},
                                {"URAM", used.uram, available.uram},
                                {"LUT", used.lut, available.lut},
                                {"FF", used.ff, available.ff}};
  std::erase_if(uses, [](const ResourceUse& use) { return use.used == 0 && use.available == 0; });
  return uses;
}

Table accuracy_table(const Accuracy& accuracy) {
  std::vector<std::vector<Figure>> rows(accuracy.stages.size());
  std::ranges::transform(accuracy.stages, rows.begin(), figures_of);
  Table table(rows.size() + 1);
  for (size_t column = 0; !rows.empty() && column < rows[0].size(); ++column) {
    if (std::ranges::all_of(rows, [&](const auto& row) { return row[column].text.empty(); })) {
      continue;
    }
    table[0].push_back(rows[0][column].heading);
    for (size_t row = 0; row < rows.size(); ++row) {
      table[row + 1].push_back(rows[row][column].text);
    }
  }
  return table;
}

std::string samples_text(int64_t count, const std::string& split) {
  return fmt::format("{} {}{}sample{}", grouped(count), split, split.empty() ? "" : " ",
                     count == 1 ? "" : "s");
}

std::string samples_text(const Accuracy& accuracy) {
  return samples_text(accuracy.samples, accuracy.split) +
         (accuracy.split == "test" ? "" : " (not held out: the data has no test split)");
}

std::vector<std::string> calibration_sentences(const Calibration& calibration) {
  std::vector<std::string> sentences{
      calibration.samples > 0
          ? fmt::format("Calibrated on {}.", samples_text(calibration.samples, ""))
          : "The earlier bundle did not say how it was calibrated."};
  for (const Int8Check& check : calibration.checks) {
    sentences.push_back(fmt::format(
        "On {}, INT8 is {:.3f} from float (measured; the limit is {}), and {:.1f}% of its answers "
        "are the same.",
        samples_text(check.samples, check.split), check.error, check.limit, check.agreement));
  }
  if (calibration.added_layers > 0) {
    sentences.push_back(
        fmt::format("{} added layer(s) keep channels of very different sizes apart.",
                    calibration.added_layers));
  }
  if (calibration.window_copies > 0) {
    sentences.push_back(
        fmt::format("The host scales {} more input channel(s), so that each intensity window has "
                    "its own levels.",
                    calibration.window_copies));
  }
  if (calibration.blank_answers > 0) {
    sentences.emplace_back(
        "For a blank window, the host gives an answer that was computed in float beforehand.");
  }
  return sentences;
}

}  // namespace voxsmith::report
