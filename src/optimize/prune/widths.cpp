#include "optimize/prune/widths.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "base/integers.hpp"
#include "engine/isa/specification.hpp"

namespace voxsmith::pruning {
namespace {

/// The loss that all of the dense model's time is worth runs over this range, in such steps.
constexpr double kLowestTimeValue = 1e-6;
constexpr double kHighestTimeValue = 1e2;
constexpr double kTimeValueStep = 1.3;
constexpr int kRoundsAtOnePrice = 3;
/// Prices jump, and the blocks' own plan makes up for this much.
constexpr double kNearlyFull = 0.9;
constexpr int kMostSweeps = 4;

/// Like lowest_price, but below zero if that is what it takes to use up what is affordable.
template <class Predicate>
double price_that_fills(Predicate affordable) {
  constexpr double kJustUnder = 0.999;
  return affordable(0.0)
             ? -kJustUnder * lowest_price([&](double subsidy) { return !affordable(-subsidy); })
             : lowest_price(affordable);
}

}  // namespace

double WidthAllocator::Prices::of(const Level& level) const {
  return level.loss + weight * level.weights +
         cycle * (resident ? level.resident_cycles : level.streamed_cycles);
}

WidthAllocator::WidthAllocator(const ChannelMap& map, std::vector<std::vector<Width>> widths,
                               std::vector<WideLayer> layers, std::vector<double> tensor_cycles,
                               int64_t ring_capacity)
    : map_(map),
      widths_(std::move(widths)),
      layers_(std::move(layers)),
      ring_{.ring_capacity = ring_capacity},
      channel_cycles_(widths_.size()),
      neighbours_(widths_.size()) {
  for (size_t tensor = 0; tensor < tensor_cycles.size(); ++tensor) {
    int64_t channels = 0;
    for (const int family : map.parts[tensor]) {
      channels += map.families[family].channels;
    }
    for (const int family : map.parts[tensor]) {
      channel_cycles_[family] += tensor_cycles[tensor] / channels;
    }
  }
  for (int index = 0; index < std::ssize(layers_); ++index) {
    std::set<int> families;
    for (const TensorId tensor : {layers_[index].input, layers_[index].output}) {
      families.insert(map.parts[tensor].begin(), map.parts[tensor].end());
    }
    for (const int family : families) {
      neighbours_[family].push_back(index);
    }
  }
}

int64_t WidthAllocator::channels(const Choice& widths, int family) const {
  return widths_[family][widths[family]].channels;
}

/// In words, which are what takes time.
double WidthAllocator::share(TensorId tensor, const Choice& widths) const {
  double kept = 0;
  double all = 0;
  for (const int family : map_.parts[tensor]) {
    kept += ceil_div(channels(widths, family), isa::kWordChannels);
    all += ceil_div(map_.families[family].channels, isa::kWordChannels);
  }
  return kept / all;
}

Ladder WidthAllocator::ladder_at(const WideLayer& layer, const Choice& widths) const {
  const double most_weights =
      layer.ladder[0].weights * (layer.mixes ? share(layer.input, widths) : 1);
  const auto first =
      std::find_if(layer.ladder.begin(), layer.ladder.end() - 1,
                   [&](const Level& level) { return level.weights <= most_weights; });
  const double outputs = share(layer.output, widths);
  Ladder ladder(first, layer.ladder.end());
  for (Level& level : ladder) {
    level = {level.loss - first->loss, static_cast<int64_t>(level.weights * outputs),
             static_cast<int64_t>(level.ring_entries * outputs), level.streamed_cycles * outputs,
             level.resident_cycles * outputs};
  }
  return ladder;
}

Level WidthAllocator::family_level(int family, int width) const {
  const auto [channels, loss] = widths_[family][width];
  const double cycles = channel_cycles_[family] * channels;
  return {.loss = loss, .streamed_cycles = cycles, .resident_cycles = cycles};
}

std::vector<Ladder> WidthAllocator::ladders_at(const Choice& widths) const {
  std::vector<Ladder> ladders;
  for (const WideLayer& layer : layers_) {
    ladders.push_back(ladder_at(layer, widths));
  }
  Level rest;
  for (int family = 0; family < std::ssize(widths); ++family) {
    rest += family_level(family, widths[family]);
  }
  ladders.push_back({rest});
  return ladders;
}

/// One family at a time takes the width at which it and its layers cost least.
Choice WidthAllocator::cheapest_widths(Choice widths, const Prices& prices) const {
  const auto price = [&](const Level& level) { return prices.of(level); };
  for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
    const Choice before = widths;
    for (int family = 0; family < std::ssize(widths); ++family) {
      std::vector<double> costs;
      for (int width = 0; width < std::ssize(widths_[family]); ++width) {
        widths[family] = width;
        costs.push_back(price(family_level(family, width)));
        for (const int layer : neighbours_[family]) {
          costs.back() += price(std::ranges::min(ladder_at(layers_[layer], widths), {}, price));
        }
      }
      widths[family] = static_cast<int>(std::ranges::min_element(costs) - costs.begin());
    }
    if (widths == before) {
      break;
    }
  }
  return widths;
}

Level WidthAllocator::cheapest_total(const Choice& widths, const Prices& prices) const {
  Level total;
  for (const Ladder& ladder : ladders_at(widths)) {
    total += std::ranges::min(ladder, {}, [&](const Level& level) { return prices.of(level); });
  }
  return total;
}

WidthPlan WidthAllocator::plan_of(const Choice& widths, const Level& total) const {
  const std::vector<Ladder> ladders = ladders_at(widths);
  const double slowest = ring_.cycles_of(uncut_total(widths));
  const double fastest = ring_.cycles_of(total_of(ladders, sparsest_choice(ladders)));
  const double cycles = ring_.cycles_of(total);
  return {widths, total, cycles,
          cycles >= slowest ? 1 : (slowest - fastest) / std::max(cycles - fastest, 0.0)};
}

/// The widths follow each price that is tried. A price that was found for fixed widths would
/// overshoot, as it leaves out how much the widths then give.
std::array<Choice, 2> WidthAllocator::widths_around(int64_t most_weights, const Choice& start,
                                                    Prices prices) const {
  std::array<Choice, 2> sides{start, start};
  price_that_fills([&](double price) {
    prices.weight = price;
    Choice widths = cheapest_widths(start, prices);
    const bool fits = cheapest_total(widths, prices).weights <= most_weights;
    sides[fits ? 1 : 0] = std::move(widths);
    return fits;
  });
  return sides;
}

Level WidthAllocator::total_that_fills(int64_t most_weights, const Choice& widths,
                                       Prices prices) const {
  if (const Level uncut = uncut_total(widths); uncut.weights <= most_weights) {
    return uncut;
  }
  prices.weight = price_that_fills([&](double price) {
    return cheapest_total(widths, {price, prices.cycle, prices.resident}).weights <= most_weights;
  });
  return cheapest_total(widths, prices);
}

void WidthAllocator::explore(Choice widths, const std::vector<double>& cycle_prices,
                             int64_t most_weights, std::vector<WidthPlan>& plans) const {
  Prices prices;
  const auto add = [&](const Level& total) {
    prices.resident = total.ring_entries <= ring_.ring_capacity;
    plans.push_back(plan_of(widths, total));
  };
  for (const double cycle_price : cycle_prices) {
    prices.cycle = cycle_price;
    if (most_weights == Budget().weights) {
      for (int round = 0; round < kRoundsAtOnePrice; ++round) {
        widths = cheapest_widths(widths, prices);
        add(cheapest_total(widths, prices));
      }
      continue;
    }
    for (const Choice& side : widths_around(most_weights, widths, prices)) {
      widths = side;
      const Level total = total_that_fills(most_weights, widths, prices);
      if (plans.empty() || total.weights >= kNearlyFull * most_weights) {
        add(total);
      }
    }
  }
}

std::vector<WidthPlan> WidthAllocator::frontier(int64_t most_weights) const {
  const double all_cycles = dense_cycles();
  std::vector<double> cycle_prices{0};
  double value = kLowestTimeValue;
  while (value <= kHighestTimeValue) {
    cycle_prices.push_back(value / all_cycles);
    value *= kTimeValueStep;
  }
  // Neighbouring families gain more together than one by one, so each end finds other widths.
  std::vector<WidthPlan> plans;
  explore(Choice(widths_.size()), cycle_prices, most_weights, plans);
  std::ranges::reverse(cycle_prices);
  explore(fastest().widths, cycle_prices, most_weights, plans);

  std::ranges::stable_sort(plans, {}, [&](const WidthPlan& plan) {
    return std::tuple(plan.total.weights > most_weights, plan.total.loss, plan.cycles);
  });
  std::vector<WidthPlan> best{plans.at(0)};
  for (const WidthPlan& plan : plans) {
    if (plan.total.weights <= most_weights && plan.cycles < best.back().cycles) {
      best.push_back(plan);
    }
  }
  return best;
}

WidthPlan WidthAllocator::within(double cycles) const {
  // Prices jump over the time that is asked, so the widths on both sides of it are tried.
  constexpr double kNear = 1.5;
  std::set<Choice> candidates{Choice(widths_.size())};
  WidthPlan best = fastest();
  for (const WidthPlan& plan : frontier(Budget().weights)) {
    if (plan.cycles < kNear * cycles) {
      candidates.insert(plan.widths);
    }
    if (plan.cycles < cycles / kNear) {
      break;
    }
  }
  for (const Choice& widths : candidates) {
    const std::vector<Ladder> ladders = ladders_at(widths);
    const auto choice = allocate(ladders, {.cycles = cycles, .ring_capacity = ring_.ring_capacity});
    if (choice && total_of(ladders, *choice).loss < best.total.loss) {
      best = plan_of(widths, total_of(ladders, *choice));
    }
  }
  return best;
}

WidthPlan WidthAllocator::fastest() const {
  Choice widths;
  for (const std::vector<Width>& family : widths_) {
    widths.push_back(static_cast<int>(family.size()) - 1);
  }
  const std::vector<Ladder> ladders = ladders_at(widths);
  return plan_of(widths, total_of(ladders, sparsest_choice(ladders)));
}

Level WidthAllocator::uncut_total(const Choice& widths) const {
  const std::vector<Ladder> ladders = ladders_at(widths);
  return total_of(ladders, Choice(ladders.size()));
}

double WidthAllocator::dense_cycles() const {
  return ring_.cycles_of(uncut_total(Choice(widths_.size())));
}

}  // namespace voxsmith::pruning
