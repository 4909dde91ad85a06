#include "compiler/schedule/scheduler.hpp"

#include <algorithm>
#include <numeric>

#include "compiler/schedule/stage_planner.hpp"

namespace voxsmith::compiler {
namespace {

constexpr int kMostSweeps = 3;

/// Each trial of the climb plans the whole graph, so trying the moves one at a time takes quadratic
/// time. A graph that is too large for that has moves this many steps apart tried together.
int64_t steps_between_moves(const EngineGraph& graph) {
  constexpr int64_t kStepsPlannedInASweep = 250'000;
  /// Searching a stage's tilings again costs about this many steps for each of its inputs.
  constexpr int64_t kStepsForAnInput = 50;
  /// Moves any nearer would change each other's worth.
  constexpr int64_t kNearest = 8;
  int64_t most_inputs = 1;
  for (const Step& step : graph.steps) {
    most_inputs = std::max(most_inputs, std::ssize(step.inputs));
  }
  const int64_t trial = std::ssize(graph.steps) + kStepsForAnInput * most_inputs;
  return std::max(kNearest, kStepsPlannedInASweep / trial);
}

/// Moves each stage's tiles clear of the previous stage's, as far as there is room. Its first loads
/// then need not wait for that one's last tile.
void stagger(Schedule& schedule, const EngineGraph& graph, const Machine& machine) {
  Span previous;
  for (ScheduledStage& scheduled : schedule.stages) {
    const Stage stage =
        make_stage(graph, scheduled.first_step, scheduled.last_step, schedule.resident);
    const int64_t words = TiledStage(graph, stage, scheduled.tiling, machine.overlap).layout.words;
    Span& space = scheduled.space;
    if (space.begin + words > previous.begin && previous.end + words <= space.end) {
      space.begin = std::max(space.begin, previous.end);
    }
    previous = {space.begin, space.begin + words};
  }
}

/// Climbs towards the best set of resident tensors.
class Scheduler {
 public:
  Scheduler(const EngineGraph& graph, const Machine& machine)
      : graph_(graph),
        machine_(machine),
        steps_(std::ssize(graph.steps)),
        spacing_(std::min(steps_, steps_between_moves(graph))),
        planner_(graph, machine),
        movable_(graph.tensors_up_to(machine.engine.buffer_words)),
        best_(planner_.plan(graph.tensors_up_to(0))) {}

  Schedule run() && {
    if (machine_.overlap && best_.schedule.steps_without_room.empty()) {
      // Starts for the hill climb: every tensor up to this share of the buffer stays on chip.
      for (const double share : {0.1, 0.25, 0.5}) {
        keep_if_faster(planner_.plan(graph_.tensors_up_to(share * machine_.engine.buffer_words)));
      }
      for (int sweep = 0; sweep < kMostSweeps && improve(); ++sweep) {
      }
      stagger(best_.schedule, graph_, machine_);
    }
    return std::move(best_.schedule);
  }

 private:
  bool keep_if_faster(Plan candidate) {
    const bool faster = candidate.schedule.cycles < best_.schedule.cycles;
    if (faster) {
      best_ = std::move(candidate);
    }
    return faster;
  }

  /// Tries moving each tensor on or off the chip, alone and in exchange for the next.
  bool improve() {
    bool improved = false;
    for (int64_t offset = 0; offset < spacing_; ++offset) {
      std::vector<int64_t> moves;  // The step whose output each starts with.
      for (int64_t step = offset; step < steps_; step += spacing_) {
        moves.push_back(step);
      }
      std::vector<bool> resident = best_.schedule.resident;
      for (const int next : {0, 1}) {
        std::erase_if(moves, [&](int64_t step) {
          return step + next == steps_ || !movable_[graph_.steps[step + next].output];
        });
        for (const int64_t step : moves) {
          resident[graph_.steps[step + next].output].flip();
        }
        improved = (!moves.empty() && try_moves(moves, resident)) || improved;
      }
    }
    return improved;
  }

  /// Of several moves, it takes those that make the steps around them faster.
  bool try_moves(const std::vector<int64_t>& moves, const std::vector<bool>& resident) {
    Plan all = planner_.plan(resident);
    if (moves.size() == 1) {
      return keep_if_faster(std::move(all));
    }
    std::vector<bool> chosen = best_.schedule.resident;
    for (const int64_t move : moves) {
      if (cycles_around(move, all) < cycles_around(move, best_)) {
        for (int64_t step = move; step < std::min(move + 2, steps_); ++step) {
          chosen[graph_.steps[step].output] = resident[graph_.steps[step].output];
        }
      }
    }
    const bool improved =
        chosen != best_.schedule.resident && keep_if_faster(planner_.plan(chosen));
    return keep_if_faster(std::move(all)) || improved;
  }

  double cycles_around(int64_t step, const Plan& plan) const {
    const auto cycles = plan.step_cycles.begin();
    return std::accumulate(cycles + std::max<int64_t>(step - spacing_ / 2, 0),
                           cycles + std::min(step + spacing_ / 2, steps_), 0.0);
  }

  const EngineGraph& graph_;
  const Machine& machine_;
  int64_t steps_;
  int64_t spacing_;
  StagePlanner planner_;
  std::vector<bool> movable_;
  Plan best_;
};

}  // namespace

Schedule schedule(const EngineGraph& graph, const Machine& machine) {
  return Scheduler(graph, machine).run();
}

}  // namespace voxsmith::compiler
