#include "flow/explore.hpp"

#include <fmt/format.h>

#include <cmath>

#include "compiler/outline/outline.hpp"
#include "engine/board/clock_limit.hpp"
#include "flow/feasibility.hpp"
#include "flow/outputs.hpp"
#include "optimize/prune/unread_channels.hpp"
#include "report/json.hpp"
#include "report/wording.hpp"

namespace voxsmith::flow {
namespace {

using report::Json;
using report::milliseconds;

Json point_json(const DesignPoint& point) {
  const EngineConfig& engine = point.board.engine;
  return {{"lanes", engine.lanes},
          {"buffer_words", engine.buffer_words},
          {"ring_entries", engine.ring_entries},
          {"ports", engine.ports},
          {"weights_stay", point.weights_stay},
          {"resources", point.resources},
          {"estimated_cycles", std::llround(point.cycles)},
          {"estimated_latency_ms", milliseconds(point.cycles, point.board)}};
}

std::vector<std::string> point_row(const DesignPoint& point) {
  const EngineConfig& engine = point.board.engine;
  return {std::to_string(engine.lanes),
          report::bytes_text(static_cast<double>(engine.buffer_words * isa::kWordBytes)),
          report::grouped(engine.ring_entries),
          std::to_string(engine.ports),
          report::grouped(point.resources.dsp),
          report::grouped(point.resources.bram),
          report::grouped(point.resources.uram),
          report::grouped(point.resources.lut),
          report::time_text(point.cycles, point.board),
          point.weights_stay ? "on chip" : "in DDR"};
}

}  // namespace

Exploration explore(const ExploreJob& job, const Feedback& feedback) {
  require_output_file(job.output, OutputKind::kBoard,
                      {.model = job.model.path, .board_file = job.board_file});
  require_reachable_clock(job.board);
  const QuantizedGraph graph =
      compiler::outline(drop_unread_channels(load_model(job.model, {}, feedback)));
  require_memory(least_bundle_bytes(graph), job.board);
  feedback.begin("Exploring engines");
  Exploration exploration =
      voxsmith::explore(graph, job.board, job.budget, within_memory(job.board));
  write_text(job.output, OutputKind::kBoard, format_board(exploration.chosen.board), feedback);
  return exploration;
}

Summary summarize(const ExploreJob& job, const Exploration& exploration) {
  const std::vector<std::string> heading{"Lanes", "Buffer", "Ring", "Ports",   "DSP",
                                         "BRAM",  "URAM",   "LUT",  "Latency", "Weights"};
  report::Table table{heading};
  Json frontier = Json::array();
  for (const DesignPoint& point : exploration.frontier) {
    table.push_back(point_row(point));
    frontier.push_back(point_json(point));
  }
  const Board& board = exploration.chosen.board;
  const auto cycles = static_cast<double>(exploration.predicted_cycles);
  const std::string text = fmt::format(
      "{} engines tried on {} at {:g} MHz. The frontier, with estimated resources and "
      "latency:\n{}\n"
      "Chosen:\n{}Predicted from its program: {} ({} cycles)\nBoard file: {}\n",
      exploration.engines_tried, board.name, board.clock_mhz, report::format_table(table, 0, true),
      report::format_table({heading, point_row(exploration.chosen)}, 0, true),
      report::time_text(cycles, board), report::grouped(exploration.predicted_cycles),
      job.output.string());
  const Json object = {
      {"board", board.name},
      {"clock_mhz", board.clock_mhz},
      {"output", job.output.string()},
      {"engines_tried", exploration.engines_tried},
      {"frontier", frontier},
      {"chosen", point_json(exploration.chosen)},
      {"predicted",
       {{"cycles", exploration.predicted_cycles}, {"latency_ms", milliseconds(cycles, board)}}}};
  return {text, report::dump(object)};
}

}  // namespace voxsmith::flow
