#include <fmt/format.h>

#include <algorithm>
#include <inja/inja.hpp>
#include <span>

#include "base/embedded_file.hpp"
#include "engine/isa/weights.hpp"
#include "report/charts.hpp"
#include "report/confusion.hpp"
#include "report/end_to_end.hpp"
#include "report/markup.hpp"
#include "report/report.hpp"
#include "report/scans.hpp"

namespace voxsmith {
std::span<const EmbeddedFile> page_files();
}

namespace voxsmith::report {
namespace {

/// A smaller share would be printed as 0%.
constexpr double kLeastShownShare = 0.005;

std::string card(std::string_view question, const std::string& answer, std::string_view basis,
                 const std::string& detail) {
  return fmt::format(R"(<div class="card"><h2>{}</h2><p class="answer">{}</p>{}<p>{}</p></div>)",
                     question, escaped(answer), basis.empty() ? "" : basis_mark(basis),
                     escaped(detail));
}

std::string speed_card(const Report& report) {
  const int64_t cycles = report.deployment.latency_cycles();
  std::string detail =
      fmt::format("{} samples a second at {:g} MHz",
                  rounded(samples_per_second(cycles, report.board)), report.board.clock_mhz);
  if (report.board.engines > 1) {
    detail += fmt::format(", from {} engines, of which one is modelled", report.board.engines);
  }
  if (report.dense) {
    detail += fmt::format("; {} as fast as the dense model's {}",
                          times(report.dense->latency_cycles(), cycles),
                          time_text(report.dense->latency_cycles(), report.board));
  }
  const EndToEnd whole = end_to_end(report.deployment, report.board);
  detail +=
      fmt::format(". With the processor's {} time, {} ms end to end; the {} limits the rate",
                  processor_basis(report.board), rounded(whole.milliseconds), whole.limited_by);
  return card("How fast?", time_text(cycles, report.board),
              report.deployment.simulation ? "simulated" : "predicted", detail + ".");
}

std::string accuracy_card(const Report& report) {
  constexpr std::string_view kQuestion = "How accurate?";
  if (!report.ruin.empty()) {
    return card(kQuestion, "Ruined", "measured", report.ruin);
  }
  if (!report.accuracy) {
    return card(kQuestion, "Not measured", "", "voxsmith build and voxsmith eval measure it.");
  }
  const Scores& first = report.accuracy->stages.front().scores;
  const Stage& last = report.accuracy->stages.back();
  const std::string samples = samples_text(*report.accuracy);
  if (last.scores.dice) {
    return card(kQuestion, fmt::format("Dice {:.3f}", last.scores.dice->mean), "measured",
                fmt::format("In INT8, from {:.3f} in float, on {}.", first.dice->mean, samples));
  }
  if (last.scores.accuracy) {
    return card(kQuestion, fmt::format("{:.1f}%", *last.scores.accuracy), "measured",
                fmt::format("In INT8, from {:.1f}% in float, on {}.", *first.accuracy, samples));
  }
  return card(kQuestion, fmt::format("{:.1f}% agree", last.agreement.value_or(0)), "measured",
              fmt::format("INT8 against float, without labels, on {}.", samples));
}

std::vector<ResourceUse> best_known_uses(const Report& report) {
  return resource_uses(report.routing ? report.routing->used : report.resources,
                       report.board.available);
}

const char* resources_basis(const Report& report) {
  return report.routing ? "routed" : "estimated";
}

std::string fit_card(const Report& report) {
  const std::vector<ResourceUse> uses = best_known_uses(report);
  const bool fits =
      std::ranges::all_of(uses, [](const ResourceUse& use) { return use.used <= use.available; });
  std::string detail;
  for (const ResourceUse& use : uses) {
    detail += fmt::format("{} {}, ", use.name, percent(use.used, use.available));
  }
  return card(
      "Does it fit?", fits ? "Yes" : "No", resources_basis(report),
      fmt::format("{}contiguous memory {}.", detail,
                  percent(report.deployment.memory_bytes, report.board.memory.contiguous_bytes)));
}

std::string limit_card(const Report& report) {
  const isa::Counters& counters = report.deployment.prediction.counters;
  const CycleUse& largest = *std::ranges::max_element(
      kCycleUses, {}, [&](const CycleUse& use) { return counters[use.counter]; });
  return card("What holds it back?", std::string(largest.label), "predicted", advice(report)[0]);
}

std::string list(const std::vector<std::string>& sentences, std::string_view style = "") {
  std::string items;
  for (const std::string& sentence : sentences) {
    items += fmt::format("<li>{}</li>\n", escaped(sentence));
  }
  return items.empty() ? "" : fmt::format("<ul class=\"{}\">{}</ul>", style, items);
}

std::string accuracy_section(const Report& report) {
  if (!report.accuracy) {
    return "<p>Compiling uses no test data. <code>voxsmith build</code> measures every stage.</p>";
  }
  return fmt::format(
      "<p>{} On the same {}. Change and agreement are against the first row. The interval is "
      "paired; for accuracy it is in points.</p>{}",
      basis_mark("measured"), escaped(samples_text(*report.accuracy)),
      text_table(accuracy_table(*report.accuracy)) + cases_html(report.accuracy->cases));
}

std::string confusion_section(const Report& report) {
  if (!report.accuracy || report.accuracy->stages.back().scores.confusion.empty()) {
    return "";
  }
  const Confusion& confusion = report.accuracy->stages.back().scores.confusion;
  return "<h3>Confusion matrix, in INT8</h3>" +
         text_table(confusion_table(confusion, report.class_names));
}

void add_estimates(Table& table, const std::string& model, const Deployment& deployment,
                   const Report& report) {
  const int64_t longest = std::max(report.dense ? report.dense->latency_cycles() : 0,
                                   report.deployment.latency_cycles());
  const auto add = [&](const char* what, const char* basis, const isa::Counters& counters) {
    const int64_t cycles = counters[isa::kCycles];
    table.push_back({model + what, basis_mark(basis), grouped(cycles),
                     time_text(cycles, report.board), cycle_bar(counters, longest)});
  };
  isa::Counters bound{};
  bound[isa::kCycles] = compute_bound_cycles(deployment.work, report.board);
  bound[isa::kIssueCycles] = bound[isa::kCycles];
  add("Compute only", "bound", bound);
  add("Prediction", "predicted", deployment.prediction.counters);
  if (deployment.simulation) {
    add("RTL count", "simulated", deployment.simulation->counters);
  }
}

std::vector<std::string> explain_gap(const Report& report) {
  const Deployment& deployment = report.deployment;
  const isa::Counters& counters = deployment.prediction.counters;
  std::vector<std::string> sentences{fmt::format(
      "From the bound to the prediction: {} go to multipliers left idle by part-filled blocks and "
      "lanes.",
      time_text(counters[isa::kIssueCycles] - compute_bound_cycles(deployment.work, report.board),
                report.board))};
  for (const CycleUse& use : kStalls) {
    if (share(counters[use.counter], counters[isa::kCycles]) >= kLeastShownShare) {
      sentences.push_back(fmt::format("The array {} for {} ({}).", use.meaning,
                                      time_text(counters[use.counter], report.board),
                                      percent(counters[use.counter], counters[isa::kCycles])));
    }
  }
  if (const auto& simulation = deployment.simulation) {
    sentences.push_back(fmt::format(
        "The prediction is {:+.2f}% off the RTL's count. The RTL's output equals the CPU "
        "executor's bit for bit on {} sample(s).",
        100 * (share(deployment.predicted_cycles(), simulation->cycles()) - 1),
        deployment.verified_samples));
  } else {
    sentences.emplace_back("The RTL has not run this bundle; voxsmith build adds its count.");
  }
  if (deployment.weights_stay) {
    sentences.push_back(fmt::format("The weights stay on chip. The first inference takes {}.",
                                    time_text(deployment.prediction.first_cycles, report.board)));
  }
  return sentences;
}

std::string estimates_section(const Report& report) {
  Table table{{"Figure", "Basis", "Cycles", "Engine's time", "Where the cycles go"}};
  if (report.dense) {
    add_estimates(table, "Dense: ", *report.dense, report);
  }
  add_estimates(table, report.dense ? "Pruned: " : "", report.deployment, report);
  return markup_table(table, "bars") + cycle_legend() + list(explain_gap(report));
}

std::string layers_section(const Report& report) {
  const Deployment& deployment = report.deployment;
  int64_t longest = 0;
  for (const LayerPrediction& layer : deployment.prediction.layers) {
    longest = std::max(longest, layer.counters[isa::kCycles]);
  }
  Table table{{"Layer", "Compute and stalls", "Cycles " + basis_mark("predicted"), "Roof", "DDR",
               "Re-read", "Tiles", "Kept", "Blocks"}};
  if (deployment.simulation) {
    table[0].insert(table[0].begin() + 3, "RTL " + basis_mark("simulated"));
  }
  for (size_t index = 0; index < deployment.layers.size(); ++index) {
    const Layer& layer = deployment.layers[index];
    const LayerPrediction& predicted = deployment.prediction.layers[index];
    const isa::Counters& counters = predicted.counters;
    const int64_t bytes = ddr_bytes(counters);
    std::vector<std::string> row{
        fmt::format("{}. {}<small>{}{}</small>", index + 1, escaped(layer.name),
                    escaped(layer.kind), layer.schedule.output_on_chip ? ", output on chip" : ""),
        cycle_bar(counters, counters[isa::kCycles]) +
            share_bar(share(counters[isa::kCycles], longest)),
        grouped(counters[isa::kCycles]),
        std::string(roof_name(predicted.roof)),
        bytes_text(bytes),
        bytes_text(
            std::max<int64_t>(bytes - layer.schedule.least_ddr_bytes - layer.instruction_bytes, 0)),
        grouped(layer.schedule.tiles),
        layer.work.weights > 0 ? percent(layer.work.kept_weights, layer.work.weights) : "",
        block_chart(layer.blocks)};
    if (deployment.simulation) {
      row.insert(row.begin() + 3, grouped(deployment.simulation->layer_cycles[index]));
    }
    table.push_back(std::move(row));
  }
  return cycle_legend() + markup_table(table, "layers");
}

std::string host_section(const Report& report) {
  if (report.deployment.host_steps.empty()) {
    return report.deployment.probability_steps.empty()
               ? "<p>None: the engine runs the whole model.</p>"
               : "<p>None, but for the final Softmax where probabilities are asked for.</p>";
  }
  Table table{{"Node", "Step", "Time"}};
  for (const HostStep& step : report.deployment.host_steps) {
    table.push_back({step.name, step.kind, time_text(step.cycles, report.board)});
  }
  return fmt::format("<p>{} At the board file's costs, and counted in the latency.</p>{}",
                     basis_mark("assumed"), text_table(table));
}

std::string resources_section(const Report& report) {
  Table table{{"Resource", "Basis", "Used", "Available", "Share"}};
  for (const ResourceUse& use : best_known_uses(report)) {
    table.push_back({use.name, basis_mark(resources_basis(report)), grouped(use.used),
                     grouped(use.available), share_bar(share(use.used, use.available))});
  }
  const int64_t used = report.deployment.memory_bytes;
  const int64_t available = report.board.memory.contiguous_bytes;
  table.push_back({"Contiguous memory", basis_mark("exact"), bytes_text(used),
                   bytes_text(available), share_bar(share(used, available))});
  if (const std::optional<Routing>& routing = report.routing) {
    table.push_back({"Clock, in " + escaped(routing->tool), basis_mark("routed"),
                     fmt::format("{:g} MHz", report.board.clock_mhz),
                     fmt::format("{:.1f} MHz", routing->fmax_mhz),
                     share_bar(report.board.clock_mhz / routing->fmax_mhz)});
  }
  return markup_table(table, "bars");
}

/// Each layer takes the longer of its multiplies at the peak rate and one reading of its weights.
double roofline_milliseconds(const Deployment& deployment, const DeviceSheet& device, bool sparse) {
  double nanoseconds = 0;
  for (const Layer& layer : deployment.layers) {
    const int64_t macs = sparse ? layer.work.executed_macs : layer.work.macs;
    const int64_t weights = sparse ? layer.work.kept_weights : layer.work.weights;
    nanoseconds += std::max(macs / device.peak_gmac_per_s,
                            weights * device.value_bytes / device.memory_gb_per_s);
  }
  return nanoseconds / 1e6;
}

DeviceSheet engine_sheet(const Report& report) {
  const Board& board = report.board;
  return {.name = board.name + ", one engine",
          .arithmetic = "INT8",
          .value_bytes = report.deployment.weights_stay ? 0.0 : 1.0,
          .peak_gmac_per_s = peak_gmac_per_s(board),
          .memory_gb_per_s = board.memory.peak_mb_per_s / 1e3,
          .memory = bytes_text(board.memory.contiguous_bytes) + " contiguous",
          .on_chip = fmt::format("{} buffer and {} of weights, placed by the compiler",
                                 bytes_text(board.engine.buffer_words * isa::kWordBytes),
                                 bytes_text(board.engine.ring_entries * isa::kEntryBytes))};
}

std::string devices_section(const Report& report) {
  Table table{{""},
              {"On chip"},
              {"Off chip"},
              {"Peak bandwidth"},
              {"Peak compute"},
              {"Dense model " + basis_mark("bound")},
              {"Zero blocks skipped " + basis_mark("bound")}};
  std::vector<std::string> notes;
  const auto add = [&](const DeviceSheet& device, bool skips_zeros) {
    const auto bound = [&](bool sparse) {
      return rounded(roofline_milliseconds(report.deployment, device, sparse)) + " ms";
    };
    const std::vector<std::string> cells{
        device.name,
        device.on_chip,
        device.memory,
        rounded(device.memory_gb_per_s) + " GB/s",
        fmt::format("{} GMAC/s, {}", rounded(device.peak_gmac_per_s), device.arithmetic),
        bound(false),
        skips_zeros ? bound(true) : "-"};
    for (size_t row = 0; row < cells.size(); ++row) {
      table[row].push_back(escaped(cells[row]));
    }
  };
  add(engine_sheet(report), true);
  for (const DeviceSheet& device : report.devices) {
    add(device, false);
    notes.push_back(device.name + ": " + device.source);
  }
  std::string markup = markup_table(table, "prose") + list(notes, "notes");
  for (const Baseline& baseline : report.baselines) {
    markup += fmt::format("<p>{} The dense float model takes <b>{} ms</b> on {}.</p>\n",
                          basis_mark("measured"), rounded(baseline.milliseconds),
                          escaped(baseline.device));
  }
  return markup;
}

}  // namespace

std::string to_html(const Report& report) {
  const Work& work = report.deployment.work;
  return inja::render(
      embedded_text(page_files(), "page.html"),
      {{"style", embedded_text(page_files(), "page.css")},
       {"title", escaped(report.model + " on " + report.board.name)},
       {"subtitle",
        fmt::format("{} of {} weights kept ({} fewer), {} of {} MACs; {} multipliers; "
                    "{} schedule",
                    scaled(work.kept_weights), scaled(work.weights),
                    times(work.weights, work.kept_weights), scaled(work.kept_macs),
                    scaled(work.macs), grouped(multipliers(report.board)), report.schedule)},
       {"cards",
        speed_card(report) + accuracy_card(report) + fit_card(report) + limit_card(report)},
       {"warnings", list(report.warnings, "warnings")},
       {"advice", list(advice(report))},
       {"roofline", roofline_chart(report)},
       {"dense_basis", basis_mark(report.dense ? "predicted" : "bound")},
       {"timeline", timeline_chart(report.deployment, report.board)},
       {"layers", layers_section(report)},
       {"estimates", estimates_section(report)},
       {"accuracy", accuracy_section(report) +
                        list(calibration_sentences(report.calibration), "notes") +
                        confusion_section(report)},
       {"processor_basis", basis_mark(processor_basis(report.board))},
       {"end_to_end", list(end_to_end_sentences(report.deployment, report.board)) +
                          list(scan_time_sentences(report))},
       {"resources", resources_section(report)},
       {"host", host_section(report)},
       {"devices", devices_section(report)}});
}

}  // namespace voxsmith::report
