#pragma once

#include <vector>

#include "compiler/estimate/stage_cost.hpp"
#include "compiler/schedule/allocation.hpp"

namespace voxsmith::compiler {

struct ScheduledStage {
  int first_step = 0;
  int last_step = 0;
  Tiling tiling;
  Span space;  ///< The part of the buffer that its tiles may use.
  double cycles = 0;
};

struct Schedule {
  std::vector<ScheduledStage> stages;
  /// For each tensor, whether it stays in the buffer between stages, and if so where.
  std::vector<bool> resident;
  std::vector<Span> resident_at;
  double cycles = 0;
  /// If there are any, it has no stages and its cycles are infinite.
  std::vector<int> steps_without_room;
};

/// Chooses which tensors stay on chip, which steps fuse, and each stage's tiles and loop order.
/// Only a step whose smallest tile is larger than the buffer is left without room.
Schedule schedule(const EngineGraph& graph, const Machine& machine);

}  // namespace voxsmith::compiler
