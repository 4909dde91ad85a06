#include "flow/feasibility.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "bundle/runner.hpp"
#include "compiler/lower/refusals.hpp"
#include "engine/board/clock_limit.hpp"
#include "fpga/synthesis/synthesis.hpp"
#include "optimize/prune/unread_channels.hpp"
#include "optimize/quantize/expansion.hpp"
#include "report/wording.hpp"

namespace voxsmith::flow {
namespace {

using compiler::OutlineWeights;

void require_resources(const Board& board) {
  std::vector<std::string> shortages;
  for (const report::ResourceUse& use :
       report::resource_uses(estimate_resources(board), board.available)) {
    if (use.used > use.available) {
      shortages.push_back(fmt::format("{} {} of {}", report::grouped(use.used), use.name,
                                      report::grouped(use.available)));
    }
  }
  if (!shortages.empty()) {
    throw InputError("board " + board.name,
                     fmt::format("its engine does not fit {}: it needs an estimated {}", board.part,
                                 fmt::join(shortages, ", ")),
                     "Make the engine smaller, or let `voxsmith explore` choose one that fits");
  }
}

void collect(std::vector<InputError>& refused, const auto& attempt) {
  try {
    attempt();
  } catch (const compiler::Refusals& several) {
    refused.insert(refused.end(), several.all().begin(), several.all().end());
  } catch (const InputError& error) {
    refused.push_back(error);
  }
}

/// The quantiser stops at the first mean that it cannot split. This tries each alone, and leaves a
/// maximum in place of one that fails, so that the other nodes are still heard.
void set_aside_long_means(Graph& graph, std::vector<InputError>& refused) {
  for (Node& node : graph.nodes) {
    if (const auto* mean = std::get_if<AveragePool>(&node.op)) {
      const Graph alone{{graph.tensors[node.inputs[0]], graph.tensors[node.output]},
                        {{node.name, node.op, {0}, 1}}};
      try {
        calibrate::expand_for_integers(alone);
      } catch (const InputError& error) {
        refused.push_back(error);
        node.op = MaxPool{mean->window};
      }
    }
  }
}

void require_none(const std::vector<InputError>& refused) {
  if (!refused.empty()) {
    throw InputError(refused.front());
  }
}

}  // namespace

std::vector<InputError> refusals(const Board& board) {
  std::vector<InputError> refused;
  collect(refused, [&] { require_resources(board); });
  collect(refused, [&] { require_reachable_clock(board); });
  return refused;
}

void require_buildable(const Board& board) {
  require_none(refusals(board));
}

void require_memory(int64_t bytes, const Board& board) {
  if (const int64_t available = board.memory.contiguous_bytes; bytes > available) {
    throw InputError(
        "board " + board.name,
        fmt::format("the model's bundle needs at least {} of contiguous memory, and it has {}",
                    report::bytes_text(bytes), report::bytes_text(available)),
        "Use a larger board, or prune more if it is the weights that fill the memory. A smaller "
        "--input-shape runs in sliding windows, but changes the answers of a model with instance "
        "or group norms; `compile` measures by how much");
  }
}

CompileObserver within_memory(const Board& board) {
  return {.needs_bytes = [&board](int64_t bytes) { require_memory(bytes, board); }};
}

std::vector<InputError> refusals(const Graph& graph, const std::optional<Board>& board,
                                 ScheduleStyle style, OutlineWeights weights) {
  std::vector<InputError> refused = board ? refusals(*board) : std::vector<InputError>{};
  Graph trimmed = drop_unread_channels(graph);
  set_aside_long_means(trimmed, refused);
  collect(refused, [&] {
    const QuantizedGraph outline = compiler::outline(std::exchange(trimmed, {}), weights);
    if (board && refused.empty()) {
      const Program program =
          compile_program(outline, *board, style, within_memory(*board)).program;
      require_memory(memory_needed(program), *board);
    } else if (const int64_t bytes = least_bundle_bytes(outline); board) {
      require_memory(bytes, *board);
    }
  });
  return refused;
}

void require_compilable(const Graph& graph, const Board& board, ScheduleStyle style) {
  require_none(refusals(graph, board, style));
}

void require_prunable(const Graph& graph, const Board& board, ScheduleStyle style) {
  if (graph.inputs.back().is_state) {
    throw InputError(
        "--state", "fine-tuning does not run sequences",
        "Prune with each state as an array of the data, and then compile with --state");
  }
  // Other weights give another schedule, whose scratch may be larger, so either form may fit.
  const std::vector<InputError> refused = refusals(graph, board, style, OutlineWeights::kNone);
  if (!refused.empty() && !refusals(graph, board, style).empty()) {
    require_none(refused);
  }
}

}  // namespace voxsmith::flow
