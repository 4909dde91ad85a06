#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/parallel.hpp"
#include "flow/accuracy.hpp"
#include "flow/case_table.hpp"
#include "flow/run.hpp"
#include "report/confusion.hpp"
#include "report/json.hpp"
#include "report/wording.hpp"

namespace voxsmith::flow {
namespace {

using report::Json;

std::string rtl_text(const RtlOutcome& rtl) {
  const report::Simulation& simulation = rtl.simulation;
  std::string text = fmt::format(
      "Last inference, simulated on the RTL of {} at {:g} MHz: {} cycles, {}, {} of DDR traffic\n",
      rtl.board.name, rtl.board.clock_mhz, report::grouped(simulation.cycles()),
      report::time_text(simulation.cycles() + rtl.host_cycles, rtl.board),
      report::bytes_text(report::ddr_bytes(simulation.counters)));
  report::Table table{{"The array", "Cycles", "Share"}};
  for (const report::CycleUse& use : report::kCycleUses) {
    const int64_t cycles = simulation.counters[use.counter];
    table.push_back({std::string(use.meaning), report::grouped(cycles),
                     report::percent(cycles, simulation.cycles())});
  }
  text += report::format_table(table);
  if (rtl.host_cycles > 0) {
    text += fmt::format("The latency includes an assumed {} on the host.\n",
                        report::time_text(rtl.host_cycles, rtl.board));
  }
  if (rtl.loaded_weights) {
    text += "This first inference loaded the weights. They stay on chip: later ones are faster.\n";
  }
  if (rtl.bus_stalls) {
    text += "The bus stalled at random, so these counts say nothing about the board.\n";
  }
  return text;
}

Json rtl_json(const RtlOutcome& rtl) {
  const report::Simulation& simulation = rtl.simulation;
  Json layers = Json::array();
  for (size_t index = 0; index < rtl.layers.size(); ++index) {
    layers.push_back({{"name", rtl.layers[index].name},
                      {"kind", rtl.layers[index].kind},
                      {"cycles", simulation.layer_cycles[index]}});
  }
  return {{"board", rtl.board.name},
          {"clock_mhz", rtl.board.clock_mhz},
          {"cycles", simulation.cycles()},
          {"host_cycles", rtl.host_cycles},
          {"latency_ms", report::milliseconds(simulation.cycles() + rtl.host_cycles, rtl.board)},
          {"ddr_bytes", report::ddr_bytes(simulation.counters)},
          {"counters", report::counters_json(simulation.counters)},
          {"layers", layers}};
}

/// A line for each file, unless there is only one.
std::string rows_text(const std::vector<Origin>& rows) {
  if (rows.empty() || std::ranges::count(rows, rows[0].file, &Origin::file) == std::ssize(rows)) {
    return "";
  }
  std::string text = fmt::format("{:<12} {}\n", "Row", "File");
  for (size_t first = 0, last = 0; first < rows.size(); first = ++last) {
    while (last + 1 < rows.size() && rows[last + 1].file == rows[first].file) {
      ++last;
    }
    text += fmt::format("{:<12} {}\n",
                        last > first ? fmt::format("{}-{}", first, last) : std::to_string(first),
                        rows[first].file.string());
  }
  return text;
}

double to_microseconds(double seconds) {
  return std::round(seconds * 1e6) / 1e6;
}

Json rows_json(const std::vector<Origin>& rows) {
  Json list = Json::array();
  for (const auto& [file, index, video] : rows) {
    list.push_back(Json::object({{"file", file.empty() ? Json() : Json(file.string())}}));
    if (index) {
      list.back()["index"] = *index;
    }
    if (video) {
      list.back()["start_s"] = to_microseconds(video->start_seconds);
      list.back()["end_s"] = to_microseconds(video->end_seconds);
    }
  }
  return list;
}

std::string dice_text(const DiceSummary& dice, const Evaluation& evaluation) {
  std::string text = fmt::format("Mean Dice          {:.4f}, without the background\n", dice.mean);
  text += fmt::format("Worst case         {:.4f}, {}\n", dice.worst,
                      case_name(evaluation.cases.at(dice.worst_case).origin, dice.worst_case));
  for (size_t index = 0; index < dice.per_class.size(); ++index) {
    if (dice.per_class[index]) {
      text += fmt::format("Dice of class {:<4} {:.4f}\n", evaluation.class_labels[index],
                          *dice.per_class[index]);
    }
  }
  return text;
}

}  // namespace

Summary summarize(const RunOutcome& outcome) {
  std::string text = rows_text(outcome.rows);
  text += fmt::format("Ran {} sample(s) on the {} backend in {} s and wrote {}\n", outcome.samples,
                      outcome.backend, report::rounded(outcome.seconds), outcome.output.string());
  Json object = {{"backend", outcome.backend},       {"samples", outcome.samples},
                 {"inferences", outcome.inferences}, {"seconds", outcome.seconds},
                 {"threads", thread_count()},        {"output", outcome.output.string()}};
  if (outcome.rtl) {
    text += rtl_text(*outcome.rtl);
    object.update(rtl_json(*outcome.rtl));
  }
  object["rows"] = rows_json(outcome.rows);
  return {text, report::dump(object)};
}

Summary summarize(const EvalOutcome& outcome) {
  const Evaluation& evaluation = outcome.evaluation;
  std::string text =
      fmt::format("{} {} samples on the {} backend{}\n", report::grouped(evaluation.samples),
                  outcome.split, outcome.backend,
                  outcome.views > 1 ? fmt::format(", with {} views of each", outcome.views) : "");
  if (evaluation.accuracy) {
    text += fmt::format("Accuracy           {:.2f}%{}\n", *evaluation.accuracy,
                        evaluation.dice ? " of voxels" : "");
  }
  const report::Scores scores = scores_of(evaluation);
  if (scores.top_five_accuracy) {
    text += fmt::format("Top-5 accuracy     {:.2f}%\n", *scores.top_five_accuracy);
  }
  if (evaluation.balanced_accuracy) {
    text += fmt::format("Balanced accuracy  {:.2f}%\n", *evaluation.balanced_accuracy);
  }
  if (evaluation.area_under_curve) {
    text += fmt::format("AUC                {:.4f}\n", *evaluation.area_under_curve);
  }
  if (evaluation.dice) {
    text += dice_text(*evaluation.dice, evaluation) + cases_text(evaluation);
  }
  if (!scores.confusion.empty()) {
    text += report::format_table(report::confusion_table(scores.confusion, outcome.class_names));
  }
  Json object = {
      {"backend", outcome.backend}, {"split", outcome.split}, {"samples", evaluation.samples}};
  object.update(report::scores_json(scores));
  object["views"] = outcome.views;
  if (evaluation.dice) {
    object.update(cases_json(evaluation));
  }
  return {text, report::dump(object)};
}

}  // namespace voxsmith::flow
