#include "compiler/schedule/stage_planner.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace voxsmith::compiler {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();

bool uses_drain_table(const Step& step) {
  return step.array() != nullptr && step.array()->table;
}

}  // namespace

StagePlanner::StagePlanner(const EngineGraph& graph, const Machine& machine)
    : graph_(graph),
      machine_(machine),
      lifetimes_(lifetimes(graph)),
      private_(graph.tensors_up_to(std::numeric_limits<int64_t>::max())),
      gaps_(graph.steps.size()),
      frontiers_(graph.steps.size()) {}

bool StagePlanner::fuses_with_next(int index, const std::vector<bool>& resident) const {
  const Step& step = graph_.steps[index];
  const Lifetime& lifetime = lifetimes_[step.output];
  // A stage's first step reads the sums, and a mean reads them until its last tile.
  const ArrayStep* next = graph_.steps[index + 1].array();
  if ((next != nullptr && next->reads_sums()) ||
      (step.array() != nullptr && step.array()->constants.scale_source == isa::kMeanScales)) {
    return false;
  }
  return private_[step.output] && !resident[step.output] && lifetime.reads == 1 &&
         lifetime.last == index + 1 &&
         (machine_.overlap || step.layer == graph_.steps[index + 1].layer);
}

int StagePlanner::earliest_fused(int last, const std::vector<bool>& resident) const {
  int first = last;
  bool has_table = uses_drain_table(graph_.steps[last]);
  while (first > 0 && last - first + 1 < machine_.most_fused_steps &&
         fuses_with_next(first - 1, resident)) {
    // The drain holds one table.
    if (uses_drain_table(graph_.steps[first - 1]) && std::exchange(has_table, true)) {
      break;
    }
    --first;
  }
  return first;
}

std::vector<bool> StagePlanner::place_residents(Schedule& schedule) {
  const std::vector<Span> buffer{{0, machine_.engine.buffer_words}};
  const int steps = static_cast<int>(graph_.steps.size());
  std::vector<bool> fits(steps);
  Arena arena;
  int overflows_until = -1;
  for (int now = 0, writer = 0; now < steps; ++now) {
    arena.advance_to(now);
    // A fused stage writes its first tile while its first step still has input to read.
    for (; writer < steps && earliest_fused(writer, schedule.resident) <= now; ++writer) {
      const TensorId tensor = graph_.steps[writer].output;
      if (schedule.resident[tensor]) {
        const int last = lifetimes_[tensor].last;
        schedule.resident_at[tensor] = arena.allocate(volume(graph_.tensors[tensor]), last);
        if (schedule.resident_at[tensor].end > machine_.engine.buffer_words) {
          overflows_until = std::max(overflows_until, last);
        }
      }
    }
    intersect(arena.gaps(), buffer, gaps_[now]);
    fits[now] = now > overflows_until;
  }
  return fits;
}

const StagePlanner::Frontier& StagePlanner::frontier(int first, int last,
                                                     const std::vector<bool>& resident) {
  std::string key{static_cast<char>(last - first),
                  static_cast<char>(resident[graph_.steps[last].output])};
  for (int index = first; index <= last; ++index) {
    for (const TensorId input : graph_.steps[index].inputs) {
      key += static_cast<char>(resident[input]);
    }
  }
  const auto [entry, is_new] = frontiers_[last].try_emplace(std::move(key));
  if (is_new) {
    entry->second = search_tilings(graph_, make_stage(graph_, first, last, resident), machine_);
  }
  return entry->second;
}

ScheduledStage StagePlanner::fastest_stage(int first, int last, const std::vector<bool>& resident,
                                           const std::vector<Span>& gaps) {
  const Span space = gaps.empty() ? Span{} : *std::ranges::max_element(gaps, {}, &Span::size);
  const Frontier& tilings = frontier(first, last, resident);
  const auto too_large = std::ranges::upper_bound(tilings, space.size(), {}, &PricedTiling::words);
  if (too_large == tilings.begin()) {
    return {.cycles = kNever};
  }
  return {first, last, std::prev(too_large)->tiling, space, std::prev(too_large)->cycles};
}

Plan StagePlanner::plan(const std::vector<bool>& resident) {
  const int steps = static_cast<int>(graph_.steps.size());
  Plan result{{.resident = resident, .resident_at = std::vector<Span>(resident.size())}};
  Schedule& schedule = result.schedule;
  const std::vector<bool> fits = place_residents(schedule);

  // Entry n is the best way to run the first n steps: its total, and its last stage.
  std::vector<double> total(steps + 1);
  std::vector<ScheduledStage> ending(steps + 1);
  std::vector<Span> gaps;
  std::vector<Span> narrower;
  for (int last = 0; last < steps; ++last) {
    double least = kNever;
    gaps = gaps_[last];
    const int earliest = earliest_fused(last, resident);
    for (int first = last; first >= earliest && fits[first]; --first) {
      intersect(gaps, gaps_[first], narrower);
      gaps.swap(narrower);
      const ScheduledStage stage = fastest_stage(first, last, resident, gaps);
      if (total[first] + stage.cycles <= least) {
        least = total[first] + stage.cycles;
        ending[last + 1] = stage;
      }
    }
    result.step_cycles.push_back(least - total[last]);
    if (std::isinf(least)) {
      schedule.steps_without_room.push_back(last);
    }
    // The steps after one that has no room are still priced, for the sake of `step_cycles`.
    total[last + 1] = std::isinf(least) ? total[last] : least;
  }
  schedule.cycles = schedule.steps_without_room.empty() ? total[steps] : kNever;
  for (int done = steps; done > 0 && schedule.cycles < kNever; done = ending[done].first_step) {
    schedule.stages.push_back(ending[done]);
  }
  std::ranges::reverse(schedule.stages);
  return result;
}

}  // namespace voxsmith::compiler
