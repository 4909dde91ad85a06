#include "compiler/schedule/close_calls.hpp"

#include <algorithm>

#include "compiler/schedule/tiling_search.hpp"

namespace voxsmith::compiler {
namespace {

/// An exact prediction takes time for every cycle, so one schedule's trials get this many.
constexpr double kTrialCycles = 6e6;
constexpr int64_t kMostTrials = 64;
/// The coarse model is trusted to rank tilings that differ by more than this factor.
constexpr double kClose = 1.1;

struct RunnerUp {
  size_t stage = 0;
  int64_t place = 0;  ///< Among those of its stage.
  PricedTiling priced;
};

/// The second best of every stage, then the third best, and so on.
std::vector<RunnerUp> runners_up(const Schedule& schedule, const EngineGraph& graph,
                                 const Machine& machine) {
  std::vector<RunnerUp> found;
  for (size_t index = 0; index < schedule.stages.size(); ++index) {
    const ScheduledStage& chosen = schedule.stages[index];
    std::vector<PricedTiling> tilings = all_tilings(
        graph, make_stage(graph, chosen.first_step, chosen.last_step, schedule.resident), machine);
    std::erase_if(tilings, [&](const PricedTiling& priced) {
      return priced.tiling == chosen.tiling || priced.words > chosen.space.size() ||
             priced.cycles > kClose * chosen.cycles;
    });
    std::ranges::stable_sort(tilings, {}, &PricedTiling::cycles);
    for (int64_t place = 0; place < std::min(std::ssize(tilings), kMostTrials); ++place) {
      found.push_back({index, place, tilings[place]});
    }
  }
  std::ranges::stable_sort(found, {}, &RunnerUp::place);
  return found;
}

using ExactCycles = std::function<int64_t(const Schedule&)>;

/// Takes each runner-up that proves faster. Returns the exact cycles that are left.
int64_t try_runners_up(Schedule& schedule, int64_t trials, const EngineGraph& graph,
                       const Machine& machine, const ExactCycles& exact_cycles) {
  std::vector<RunnerUp> others = runners_up(schedule, graph, machine);
  others.resize(std::min(trials, std::ssize(others)));
  int64_t fewest = exact_cycles(schedule);
  for (const RunnerUp& other : others) {
    Schedule trial = schedule;
    ScheduledStage& stage = trial.stages[other.stage];
    trial.cycles += other.priced.cycles - stage.cycles;
    stage.tiling = other.priced.tiling;
    stage.cycles = other.priced.cycles;
    if (const int64_t cycles = exact_cycles(trial); cycles < fewest) {
      fewest = cycles;
      schedule = std::move(trial);
    }
  }
  return fewest;
}

}  // namespace

Schedule settle_close_calls(Schedule best, const EngineGraph& graph, Machine machine,
                            const ExactCycles& exact_cycles) {
  // The first prediction is of the schedule as it stands.
  const int64_t trials = std::min<double>(kMostTrials, kTrialCycles / best.cycles - 1);
  if (trials < 1) {
    return best;
  }
  const int64_t fewest = try_runners_up(best, trials, graph, machine, exact_cycles);
  // The coarse model credits a long stage with fetching weights ahead, which short ones do too.
  machine.most_fused_steps = 2;
  Schedule in_pairs = schedule(graph, machine);
  const bool is_faster = in_pairs.steps_without_room.empty() &&
                         try_runners_up(in_pairs, trials, graph, machine, exact_cycles) < fewest;
  return is_faster ? in_pairs : best;
}

}  // namespace voxsmith::compiler
