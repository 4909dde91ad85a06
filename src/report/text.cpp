#include <fmt/format.h>
#include <fmt/ranges.h>

#include "report/end_to_end.hpp"
#include "report/report.hpp"
#include "report/scans.hpp"
#include "report/wording.hpp"

namespace voxsmith::report {
namespace {

constexpr size_t kAdviceLines = 3;

std::string work_text(const Work& work) {
  return fmt::format(
      "Weights kept  {} of {} ({} fewer)\nMACs kept     {} of {} ({} fewer)\nMACs executed {}\n",
      grouped(work.kept_weights), grouped(work.weights), times(work.weights, work.kept_weights),
      scaled(work.kept_macs), scaled(work.macs), times(work.macs, work.kept_macs),
      scaled(work.executed_macs));
}

void add_latency_rows(Table& table, const std::string& label, const Deployment& deployment,
                      const Board& board) {
  const auto add = [&](const char* basis, const isa::Counters& counters) {
    const int64_t cycles = counters[isa::kCycles];
    const int64_t with_host = cycles + deployment.host_cycles();
    table.push_back({label, basis, grouped(cycles), time_text(with_host, board),
                     rounded(samples_per_second(with_host, board)),
                     bytes_text(ddr_bytes(counters))});
  };
  add("predicted", deployment.prediction.counters);
  if (deployment.simulation) {
    add("simulated on the RTL", deployment.simulation->counters);
  }
}

std::string latency_text(const Report& report) {
  const Deployment& deployment = report.deployment;
  const Board& board = report.board;
  Table table{{"Model", "Basis", "Cycles", "Latency", "Samples/s", "DDR"}};
  if (report.dense) {
    add_latency_rows(table, "Dense", *report.dense, board);
  }
  add_latency_rows(table, report.dense ? "Pruned" : "INT8", deployment, board);

  std::string text = fmt::format("\nLatency at {:g} MHz, batch 1; nothing here ran on a board\n{}",
                                 board.clock_mhz, format_table(table, 2));
  if (report.dense) {
    text += fmt::format("The pruned model is {} as fast as the dense one ({}).\n",
                        times(report.dense->latency_cycles(), deployment.latency_cycles()),
                        deployment.simulation ? "both simulated" : "both predicted");
  }
  if (deployment.verified_samples > 0) {
    text += fmt::format("The RTL equals the CPU executor bit for bit on {} sample(s).\n",
                        deployment.verified_samples);
  }
  if (deployment.weights_stay) {
    text += fmt::format("The weights stay on chip; the first inference takes {} (predicted).\n",
                        time_text(deployment.prediction.first_cycles, board));
  }
  if (board.engines > 1) {
    text += fmt::format("Samples/s is for {} engines; one engine is predicted and simulated.\n",
                        board.engines);
  }
  text += fmt::format("{}\n", fmt::join(end_to_end_sentences(deployment, board), "\n"));
  for (const std::string& sentence : scan_time_sentences(report)) {
    text += sentence + "\n";
  }
  return text;
}

std::string host_text(const Report& report) {
  if (report.deployment.host_steps.empty()) {
    return "";
  }
  Table table{{"Node", "Step", "Assumed time"}};
  for (const HostStep& step : report.deployment.host_steps) {
    table.push_back({step.name, step.kind, time_text(step.cycles, report.board)});
  }
  return "\nSteps on the host, counted in the latency\n" + format_table(table, 2);
}

}  // namespace

std::string to_text(const Report& report) {
  std::string text = fmt::format("{} on {}\n{}", report.model, report.board.name,
                                 work_text(report.deployment.work));
  text += fmt::format("\n{}\n", fmt::join(calibration_sentences(report.calibration), "\n"));
  if (report.accuracy) {
    text += fmt::format("\nAccuracy, measured on {}\n{}", samples_text(*report.accuracy),
                        format_table(accuracy_table(*report.accuracy)));
  }
  text += latency_text(report);
  for (const Baseline& baseline : report.baselines) {
    text += fmt::format("Dense float, measured on {}: {} ms.\n", baseline.device,
                        rounded(baseline.milliseconds));
  }
  text += host_text(report);
  text += "\nWhat holds it back\n";
  const std::vector<std::string> sentences = advice(report);
  for (size_t index = 0; index < std::min(sentences.size(), kAdviceLines); ++index) {
    text += fmt::format("  - {}\n", sentences[index]);
  }
  return text;
}

}  // namespace voxsmith::report
