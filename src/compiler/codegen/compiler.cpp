#include "compiler/codegen/compiler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/parallel.hpp"
#include "compiler/codegen/footprint.hpp"
#include "compiler/codegen/generate.hpp"
#include "compiler/inspect/text.hpp"
#include "compiler/inspect/verify.hpp"
#include "compiler/lower/lower.hpp"
#include "compiler/lower/refusals.hpp"
#include "compiler/schedule/close_calls.hpp"
#include "sim/timing/prediction.hpp"

namespace voxsmith {
namespace {

using namespace compiler;

std::optional<int64_t> ring_to_stay(const EngineGraph& graph) {
  int64_t entries = Machine::kRingHeadroom;
  for (const Step& step : graph.steps) {
    entries += step.ring_entries();
  }
  return graph.has_host_steps() ? std::nullopt : std::optional(entries);
}

Machine machine_for(const EngineGraph& graph, const Board& board, ScheduleStyle style) {
  Machine machine{.engine = board.engine,
                  .bandwidth = sustained_bandwidth(board),
                  .overlap = style == ScheduleStyle::kOverlap || style == ScheduleStyle::kFastest};
  const std::optional<int64_t> ring = ring_to_stay(graph);
  machine.weights_stay =
      style == ScheduleStyle::kFastest && ring && *ring <= board.engine.ring_entries;
  return machine;
}

Schedule schedule_or_refuse(const QuantizedGraph& source, const EngineGraph& graph,
                            const Machine& machine) {
  Schedule result = schedule(graph, machine);
  if (!result.steps_without_room.empty()) {
    std::vector<InputError> refused;
    for (const int step : result.steps_without_room) {
      refused.emplace_back(
          fmt::format("node '{}'", source.nodes[graph.steps[step].layer].name),
          fmt::format("its smallest tile does not fit the engine's buffer of {} words",
                      machine.engine.buffer_words),
          "Use a board with a larger buffer, or a smaller window");
    }
    throw Refusals(std::move(refused));
  }
  return result;
}

std::vector<LayerSchedule> describe_layers(const QuantizedGraph& source, const EngineGraph& graph,
                                           const Schedule& schedule, bool weights_stay) {
  std::vector<LayerSchedule> layers(source.nodes.size());
  for (int64_t index = 0; index < std::ssize(schedule.stages); ++index) {
    const ScheduledStage& scheduled = schedule.stages[index];
    const Stage stage =
        make_stage(graph, scheduled.first_step, scheduled.last_step, schedule.resident);
    const int64_t tiles = TiledStage(graph, stage, scheduled.tiling, false).tiles();
    const auto ddr_bytes = [&](int operand) {
      const Operand& role = stage.operands[operand];
      return role.internal() || role.resident
                 ? 0
                 : volume(graph.tensors[role.tensor]) * isa::kWordBytes;
    };
    for (const StageStep& member : stage.steps) {
      for (const int32_t part :
           {member.step->layer, member.step->table_layer.value_or(member.step->layer)}) {
        layers[part].stage = index;
        layers[part].tiles = tiles;
        layers[part].tile = scheduled.tiling.size;
        layers[part].channels_outermost = scheduled.tiling.planes_outer;
        layers[part].output_on_chip = ddr_bytes(member.output) == 0;
      }
      LayerSchedule& layer = layers[member.step->layer];
      const int64_t entries = member.step->ring_entries();
      if (const ArrayStep* conv = member.step->array()) {
        layer.depthwise = layer.depthwise || conv->constants.depthwise != 0;
        for (const auto& list : conv->lists) {
          layer.longest_list = std::max(layer.longest_list, list.entries());
        }
      }
      layer.weight_entries += entries;
      layer.least_ddr_bytes +=
          ddr_bytes(member.output) + (weights_stay ? 0 : entries * isa::kEntryBytes);
      for (const int input : member.inputs) {
        layer.least_ddr_bytes += ddr_bytes(input);
      }
    }
  }
  return layers;
}

}  // namespace

std::optional<int64_t> ring_entries_to_stay(const QuantizedGraph& source, const Board& board) {
  return ring_to_stay(lower(source, board.engine));
}

std::vector<double> estimate_cycles(const QuantizedGraph& source, std::span<const Board> boards) {
  if (boards.empty()) {
    return {};
  }
  std::vector<double> cycles(boards.size());
  // Of the buffer's sizes, what suits the smallest runs on all.
  const auto buffer_words = [](const Board& board) { return board.engine.buffer_words; };
  const int64_t least_words = buffer_words(std::ranges::min(boards, {}, buffer_words));
  std::map<bool, EngineGraph> graphs;
  for (const Board& board : boards) {
    if (!graphs.contains(has_wide_drain(board.engine))) {
      graphs[has_wide_drain(board.engine)] = lower(source, {board.engine.lanes, least_words});
    }
  }
  parallel_for(std::ssize(boards), [&](int64_t index) {
    const EngineGraph& graph = graphs.at(has_wide_drain(boards[index].engine));
    const Machine machine = machine_for(graph, boards[index], ScheduleStyle::kFastest);
    cycles[index] = schedule(graph, machine).cycles;
  });
  return cycles;
}

int64_t least_bundle_bytes(const QuantizedGraph& source) {
  return least_footprint(source, lower(source, {.buffer_words = kLeastBufferWords}));
}

Compilation compile_program(const QuantizedGraph& source, const Board& board, ScheduleStyle style,
                            const CompileObserver& observer) {
  const EngineGraph graph = lower(source, board.engine);
  observer.dump("3-engine", [&] { return to_text(graph, source); });
  verify(graph);
  observer.needs_bytes(least_footprint(source, graph));
  const Machine machine = machine_for(graph, board, style);
  const auto program_of = [&](const Schedule& schedule) {
    Program program = generate_program(graph, schedule, machine);
    for (const QuantizedNode& node : source.nodes) {
      program.layers.push_back({node.name, std::string(compiler::kind_name(node.op))});
    }
    program.single_beat = style == ScheduleStyle::kSerial;
    return program;
  };
  const Schedule schedule = settle_close_calls(
      schedule_or_refuse(source, graph, machine), graph, machine,
      [&](const Schedule& trial) { return predict(program_of(trial), board).cycles; });
  observer.dump("4-stages", [&] { return to_text(schedule, graph); });
  verify(schedule, graph, machine);
  observer.needs_bytes(least_footprint(source, graph, schedule));

  Program program = program_of(schedule);
  observer.dump("5-program", [&] { return to_text(program); });
  verify(program, board.engine);
  std::vector<LayerSchedule> layers =
      describe_layers(source, graph, schedule, program.weights_stay);
  return {std::move(program), std::move(layers), schedule.cycles};
}

}  // namespace voxsmith
