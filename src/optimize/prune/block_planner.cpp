#include "optimize/prune/block_planner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.hpp"

namespace voxsmith::pruning {
namespace {

/// Each level of a ladder keeps this share of the entries of the one before.
constexpr double kLevelStep = 0.96;
/// A layer's scores are scaled to the error that is measured at this ratio.
constexpr double kMeasuredRatio = 4;

/// The sum of the scores of the blocks that `mask` drops.
double dropped_score(const BlockMask& mask, const std::vector<float>& scores) {
  double sum = 0;
  for (size_t block = 0; block < scores.size(); ++block) {
    sum += mask.kept[block] != 0 ? 0 : scores[block];
  }
  return sum;
}

void scale_scores(std::vector<float>& scores, double numerator, double denominator) {
  const double factor = numerator / denominator;
  if (std::isfinite(factor) && factor > 0) {
    for (float& score : scores) {
      score *= factor;
    }
  }
}

}  // namespace

BlockPlanner::BlockPlanner(Graph graph, const Board& board, PruneRequest request,
                           std::unique_ptr<Trainer> trainer)
    : graph_(std::move(graph)),
      board_(board),
      timing_(graph_, board),
      ring_{.ring_capacity = timing_.ring_capacity()},
      request_(std::move(request)),
      trainer_(std::move(trainer)),
      errors_(graph_.nodes.size()) {
  const bool uniform = request_.allocation == Allocation::kUniform;
  const std::vector<int> convs = conv_nodes(graph_);
  const std::set<int> stems = thin_stems(graph_);
  for (const int index : convs) {
    const Node& node = graph_.nodes[index];
    const bool is_outer = index == convs.front() || index == convs.back();
    Layer& layer = layers_.emplace_back(index, layer_lists(graph_, node),
                                        uniform ? is_outer : stems.contains(index));
    weights_ += layer.lists.grid.weights();
    if (!layer.stays_dense) {
      rank(layer);
    }
    if (!uniform) {
      ladders_.push_back(build_ladder(layer));
      request_.progress("Measuring layers", std::ssize(layers_), std::ssize(convs));
    }
  }
  dense_cycles_ = cycles(full_lengths());
}

void BlockPlanner::rank(Layer& layer) {
  const bool uniform = request_.allocation == Allocation::kUniform;
  const bool measured = trainer_ != nullptr && !uniform;
  const Conv& conv = std::get<Conv>(graph_.nodes[layer.node].op);
  layer.scores = measured ? trainer_->block_scores(layer.node, layer.lists)
                          : block_energies(layer.lists.grid, conv.weights);
  sort_lists(layer.lists, layer.scores);
  if (measured) {
    const BlockMask mask =
        mask_of_lengths(layer.lists, uniform_lengths(layer.lists, layer.scores, kMeasuredRatio));
    errors_[layer.node] = trainer_->measure_error(layer.node, mask);
    scale_scores(layer.scores, errors_[layer.node].error, dropped_score(mask, layer.scores));
  } else if (!uniform) {
    scale_scores(layer.scores, 1, std::accumulate(layer.scores.begin(), layer.scores.end(), 0.0));
  }
}

Level BlockPlanner::level_of(const Layer& layer, const ListLengths& lengths) const {
  const LayerTime streamed = timing_.time(layer.node, lengths, false);
  return {.weights = most_weights(layer.lists, lengths),
          .ring_entries = streamed.ring_entries,
          .streamed_cycles = streamed.cycles,
          .resident_cycles = timing_.time(layer.node, lengths, true).cycles};
}

Ladder BlockPlanner::build_ladder(Layer& layer) const {
  ListLengths lengths = layer.lists.full_lengths();
  Ladder ladder;
  double loss = 0;
  const auto add_level = [&] {
    layer.level_lengths.push_back(lengths);
    ladder.push_back(level_of(layer, lengths));
    ladder.back().loss = loss;
  };
  add_level();
  if (layer.stays_dense) {
    return ladder;
  }
  // Below the drain a cut buys size alone: half of what a ratio asks for, and nothing otherwise.
  float drain_penalty = std::holds_alternative<TargetRatio>(request_.target) ? 2 : 1e12F;
  if (timing_.time(layer.node, lengths, false).roof == Roof::kWeights) {
    drain_penalty = 1;
  }
  const std::vector<Cut> cuts = cheapest_cuts(layer.lists, layer.scores, 1, drain_penalty);
  int64_t entries = std::accumulate(lengths.begin(), lengths.end(), int64_t{0});
  double next_level = entries * kLevelStep;
  for (const Cut& cut : cuts) {
    --lengths[cut.list];
    loss += cut.score;
    if (--entries <= next_level || &cut == &cuts.back()) {
      add_level();
      next_level = entries * kLevelStep;
    }
  }
  return ladder;
}

ModelLengths BlockPlanner::full_lengths() const {
  return uniform(1);
}

ModelLengths BlockPlanner::uniform(double ratio) const {
  ModelLengths lengths;
  for (const Layer& layer : layers_) {
    lengths.push_back(layer.stays_dense || ratio <= 1
                          ? layer.lists.full_lengths()
                          : uniform_lengths(layer.lists, layer.scores, ratio));
  }
  return lengths;
}

Budget BlockPlanner::budget_for(int64_t most_weights, double time_factor) const {
  Budget budget{.weights = most_weights, .ring_capacity = timing_.ring_capacity()};
  const double slowest = budget.cycles_of(total_of(ladders_, Choice(ladders_.size(), 0)));
  budget.cycles = fewest_cycles() + (slowest - fewest_cycles()) / time_factor;
  return budget;
}

double BlockPlanner::fewest_cycles() const {
  return ring_.cycles_of(total_of(ladders_, sparsest_choice(ladders_)));
}

Choice BlockPlanner::allocated(const Budget& budget) const {
  const std::optional<Choice> choice = allocate(ladders_, budget);
  ensure(choice.has_value(), "the sparsest levels are within the budget");
  return *choice;
}

ModelLengths BlockPlanner::lengths_of(const Choice& choice) const {
  ModelLengths lengths;
  for (size_t index = 0; index < layers_.size(); ++index) {
    lengths.push_back(layers_[index].level_lengths[choice[index]]);
  }
  return lengths;
}

int64_t BlockPlanner::fewest_weights() const {
  return total_of(ladders_, sparsest_choice(ladders_)).weights;
}

std::vector<WideLayer> BlockPlanner::wide_layers() const {
  std::vector<WideLayer> layers;
  for (size_t index = 0; index < layers_.size(); ++index) {
    const Node& node = graph_.nodes[layers_[index].node];
    layers.push_back({ladders_[index], node.inputs[0], node.output, mixes_all_channels(node)});
  }
  return layers;
}

ModelLengths BlockPlanner::for_size(int64_t most_weights, double time_factor) const {
  Budget budget = budget_for(std::clamp(most_weights, fewest_weights(), weights_), time_factor);
  Choice choice = topped_up(ladders_, allocated(budget), budget);
  // The other layers make up for the time of what was put back, if their losses were measured.
  const double excess = budget.cycles_of(total_of(ladders_, choice)) - budget.cycles;
  if (excess > 0 && trainer_ != nullptr) {
    budget.cycles -= std::min(excess, (budget.cycles - fewest_cycles()) / 2);
    choice = topped_up(ladders_, allocated(budget), budget);
  }
  return lengths_of(choice);
}

ModelLengths BlockPlanner::for_time_factor(double factor) const {
  return request_.allocation == Allocation::kUniform
             ? uniform(factor)
             : lengths_of(allocated(budget_for(weights_, factor)));
}

ModelLengths BlockPlanner::for_latency(double milliseconds) const {
  // The window leaves room on both sides for the prediction's own error.
  constexpr double kLowest = 0.935;
  constexpr double kHighest = 0.99;
  constexpr int kMostTries = 10;
  const double target = milliseconds * board_.clock_mhz * 1000;
  if (dense_cycles_ <= target) {
    return full_lengths();
  }
  ModelLengths best = for_time_factor(INFINITY);
  /// The share of the removable time that is kept, and the cycles that this gives.
  struct Point {
    double share;
    double cycles;
  };
  Point fast{0, cycles(best)};
  Point slow{1, dense_cycles_};
  if (fast.cycles > target && request_.allocation == Allocation::kHardware) {
    throw CheckFailure(fmt::format(
        "{:g} ms is out of reach on {}: the best is {:.4g} ms, because {}", milliseconds,
        board_.name, fast.cycles * 1.0005 / (board_.clock_mhz * 1000), why_no_faster(best)));
  }
  for (int attempt = 0; attempt < kMostTries && fast.cycles < kLowest * target; ++attempt) {
    const double aim = kLatencyAim * target;
    const double along = std::clamp((aim - fast.cycles) / (slow.cycles - fast.cycles), 0.1, 0.9);
    const double share = std::lerp(fast.share, slow.share, along);
    ModelLengths lengths = for_time_factor(1 / share);
    const Point tried{share, cycles(lengths)};
    if (tried.cycles > kHighest * target) {
      slow = tried;
    } else {
      fast = tried;
      best = std::move(lengths);
    }
  }
  return best;
}

Graph BlockPlanner::masked(const ModelLengths& lengths) const {
  Graph graph = graph_;
  for (size_t index = 0; index < layers_.size(); ++index) {
    const Layer& layer = layers_[index];
    apply_mask(mask_of_lengths(layer.lists, lengths[index]),
               std::get<Conv>(graph.nodes[layer.node].op).weights);
  }
  return graph;
}

Graph BlockPlanner::masked(const Plan& plan) const {
  ModelLengths lengths;
  std::ranges::transform(plan.layers, std::back_inserter(lengths), &LayerPlan::list_lengths);
  return masked(lengths);
}

Level BlockPlanner::rough_total(const ModelLengths& lengths) const {
  Level total;
  for (size_t index = 0; index < layers_.size(); ++index) {
    total += level_of(layers_[index], lengths[index]);
  }
  return total;
}

double BlockPlanner::cycles(const ModelLengths& lengths) const {
  if (request_.predict_cycles) {
    return request_.predict_cycles(masked(lengths));
  }
  return ring_.cycles_of(rough_total(lengths)) + timing_.unprunable_cycles();
}

double BlockPlanner::rough_cycles_saved(const ModelLengths& lengths) const {
  return ring_.cycles_of(rough_total(full_lengths())) - ring_.cycles_of(rough_total(lengths));
}

std::vector<LayerTarget> BlockPlanner::targets(const Plan& plan) const {
  std::vector<LayerTarget> targets;
  for (size_t index = 0; index < layers_.size(); ++index) {
    targets.push_back({layers_[index].node, layers_[index].lists, plan.layers[index].list_lengths});
  }
  return targets;
}

}  // namespace voxsmith::pruning
