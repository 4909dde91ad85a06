#pragma once

#include <optional>
#include <vector>

#include "base/error.hpp"
#include "compiler/codegen/compiler.hpp"
#include "compiler/outline/outline.hpp"
#include "ir/float/graph.hpp"

/// What cannot be built, found without data. `check` lists it, and the other commands refuse it
/// before their long work. Each require_ function throws InputError.
namespace voxsmith::flow {

/// An engine that does not fit its device, and a clock that the device cannot reach.
std::vector<InputError> refusals(const Board& board);
void require_buildable(const Board& board);

/// The board has this much contiguous memory.
void require_memory(int64_t bytes, const Board& board);
/// Stops the compiler as soon as the program is known to be too large for `board`.
CompileObserver within_memory(const Board& board);

/// Compiles the model's outline, and returns all that is refused by the first stage to refuse
/// anything. Without a board, that is what no engine could run.
std::vector<InputError> refusals(
    const Graph& graph, const std::optional<Board>& board,
    ScheduleStyle style = ScheduleStyle::kFastest,
    compiler::OutlineWeights weights = compiler::OutlineWeights::kAsPruned);

/// The model has no refusals().
void require_compilable(const Graph& graph, const Board& board,
                        ScheduleStyle style = ScheduleStyle::kFastest);
/// There would be none if pruning took every weight.
void require_prunable(const Graph& graph, const Board& board,
                      ScheduleStyle style = ScheduleStyle::kFastest);

}  // namespace voxsmith::flow
