#pragma once

#include <functional>

#include "compiler/schedule/scheduler.hpp"

namespace voxsmith::compiler {

/// The coarse model cannot rank tilings that differ by a few per cent. This tries the nearest
/// runners-up of each stage, and keeps those that `exact_cycles` finds faster. The longer a
/// schedule runs, the fewer it tries.
Schedule settle_close_calls(Schedule schedule, const EngineGraph& graph, const Machine& machine,
                            const std::function<int64_t(const Schedule&)>& exact_cycles);

}  // namespace voxsmith::compiler
