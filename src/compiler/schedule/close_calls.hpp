#pragma once

#include <functional>

#include "compiler/schedule/scheduler.hpp"

namespace voxsmith::compiler {

/// The coarse model cannot rank tilings that differ by a few per cent. This tries the nearest
/// runners-up of each stage, and a schedule of shorter stages, and keeps what `exact_cycles` finds
/// faster. The longer a schedule runs, the fewer it tries.
Schedule settle_close_calls(Schedule best, const EngineGraph& graph, Machine machine,
                            const std::function<int64_t(const Schedule&)>& exact_cycles);

}  // namespace voxsmith::compiler
