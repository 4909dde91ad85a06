#include "optimize/prune/planner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "optimize/prune/narrowing.hpp"

namespace voxsmith::pruning {
namespace {

/// A family is tried at no more widths than this.
constexpr int64_t kMostWidths = 16;

/// What the planner may lose, which depends on whether fine-tuning follows.
struct Tolerance {
  /// How much more a loss counts when channels cause it than when blocks do. Fine-tuning wins back
  /// more of the blocks', as the layer keeps its width.
  double channel_weight = 1;
  /// A ratio buys time with this many times the loss that its size alone would cost,
  double loss_factor = 1;
  /// or with the loss that changes this share of the answers, if that is more.
  double answers = 0;
};

Tolerance tolerance_of(const PruneRequest& request) {
  return request.epochs == 0 ? Tolerance{.loss_factor = 1.1}
                             : Tolerance{.channel_weight = 3, .loss_factor = 1.5, .answers = 0.07};
}

/// The loss at which so many answers change. Those that do lie within the error's size of a tie, so
/// their number goes with the root of the loss.
double loss_that_changes(double answers, const std::vector<LayerError>& errors) {
  double roots = 0;
  double changed = 1e-12;
  for (const LayerError& layer : errors) {
    roots += std::sqrt(layer.error);
    changed += layer.disagreement;
  }
  return std::pow(answers * roots / changed, 2);
}

/// Narrowing would shift the blocks that someone has pruned already.
bool borders_on_zero_blocks(const Graph& graph, const ChannelFamily& family) {
  const auto has_zero_blocks = [&](int node) {
    const WeightCounts counts = count_weights(graph, graph.nodes[node]);
    return counts.kept_weights < counts.weights;
  };
  return std::ranges::any_of(family.producers, has_zero_blocks) ||
         std::ranges::any_of(family.readers, has_zero_blocks, &ChannelFamily::Reader::node);
}

}  // namespace

Planner::Planner(Graph dense, const Board& board, PruneRequest request,
                 std::unique_ptr<Trainer> trainer)
    : board_(board),
      request_(std::move(request)),
      dense_(std::make_shared<BlockPlanner>(std::move(dense), board, request_, std::move(trainer))),
      map_(dense_->graph()) {
  if (!has_trainer() || request_.allocation == Allocation::kUniform) {
    return;
  }
  std::vector<std::vector<Width>> widths;
  for (const ChannelFamily& family : map_.families) {
    widths.push_back(rank_channels(family));
    request_.progress("Ranking channels", std::ssize(widths), std::ssize(map_.families));
  }
  allocator_.emplace(map_, std::move(widths), dense_->wide_layers(),
                     dense_->timing().tensor_cycles(), dense_->timing().ring_capacity());
}

std::vector<Width> Planner::rank_channels(const ChannelFamily& family) {
  std::vector<int64_t>& weakest_first = weakest_first_.emplace_back();
  std::vector<Width> widths{{family.channels, 0}};
  const int64_t step = family.step();
  if (family.fixed || family.channels <= step || borders_on_zero_blocks(dense_->graph(), family)) {
    return widths;
  }
  const ChannelRanking ranking = dense_->trainer()->rank_channels(family, dense_->errors());
  for (const int64_t granule : ranking.weakest_first) {
    for (int64_t channel = 0; channel < family.granule; ++channel) {
      weakest_first.push_back(granule * family.granule + channel);
    }
  }
  const int64_t stride = step * ceil_div(family.channels / step, kMostWidths);
  while (widths.back().channels > step) {
    const int64_t kept = std::max(round_up(widths.back().channels, stride) - stride, step);
    const double loss = ranking.losses[(family.channels - kept) / family.granule - 1];
    widths.push_back({kept, tolerance_of(request_).channel_weight * loss});
  }
  return widths;
}

KeptChannels Planner::kept_channels(const Choice& widths) const {
  KeptChannels gone(map_.families.size());
  for (int family = 0; family < std::ssize(widths); ++family) {
    const auto first = weakest_first_[family].begin();
    gone[family].assign(
        first, first + map_.families[family].channels - allocator_->channels(widths, family));
  }
  KeptChannels kept = map_.with_the_rest(gone);
  for (size_t family = 0; family < kept.size(); ++family) {
    kept[family].erase(kept[family].begin(), kept[family].begin() + std::ssize(gone[family]));
  }
  return kept;
}

NarrowModel Planner::narrow_model(const Choice& widths) const {
  NarrowModel model{kept_channels(widths), dense_};
  if (model.channels != map_.all_channels()) {
    std::unique_ptr<Trainer> trainer = dense_->trainer()->narrowed(map_.by_tensor(model.channels));
    Graph graph = trainer->graph();
    model.blocks =
        std::make_shared<BlockPlanner>(std::move(graph), board_, request_, std::move(trainer));
  }
  return model;
}

BlockPlanner Planner::outline_of(const Choice& widths) const {
  PruneRequest quietly = request_;
  quietly.progress = PruneRequest().progress;
  return {narrow(dense_->graph(), map_.by_tensor(kept_channels(widths))), board_, quietly, nullptr};
}

double Planner::largest_ratio() const {
  if (request_.allocation == Allocation::kUniform) {
    return std::numeric_limits<double>::infinity();
  }
  return static_cast<double>(dense_->weights()) /
         (allocator_ ? outline_of(allocator_->fastest().widths).fewest_weights()
                     : dense_->fewest_weights());
}

WidthPlan Planner::worth_its_loss(double ratio) const {
  const auto most_weights = static_cast<int64_t>(dense_->weights() / ratio);
  const std::vector<WidthPlan> plans = allocator_->frontier(most_weights);
  const Tolerance tolerance = tolerance_of(request_);
  const double most_loss =
      std::max(plans[0].total.loss * tolerance.loss_factor,
               loss_that_changes(tolerance.answers, dense_->errors()) * (1 - 1 / ratio));
  // However little a model tolerates, a ratio also divides the time that blocks alone can remove.
  const double most_cycles = allocator_->dense_cycles() -
                             dense_->rough_cycles_saved(dense_->for_size(most_weights, ratio));
  size_t chosen = 0;
  while (chosen + 1 < plans.size() &&
         (plans[chosen].cycles > most_cycles || plans[chosen + 1].total.loss <= most_loss)) {
    ++chosen;
  }
  return plans[chosen];
}

std::string Planner::note_on_more(double ratio, const WidthPlan& chosen) const {
  constexpr double kLittleMore = 1.25;
  const WidthPlan more = worth_its_loss(ratio * kLittleMore);
  return fmt::format(
      "By the planner's estimate, a ratio of {:.3g} would take {:.0f}% of this time, with {:.1f} "
      "times the error for fine-tuning to repair.",
      ratio * kLittleMore, 100 * more.cycles / chosen.cycles, more.total.loss / chosen.total.loss);
}

Plan Planner::for_ratio(double ratio) const {
  if (request_.allocation == Allocation::kUniform) {
    return describe(narrow_model({}), dense_->uniform(ratio));
  }
  const auto most_weights = static_cast<int64_t>(dense_->weights() / ratio);
  if (most_weights < dense_->fewest_weights() && ratio > largest_ratio()) {
    throw CheckFailure(fmt::format(
        "a ratio of {:g} is out of reach: the best is {:.2f}, because a first layer of up to four "
        "channels keeps its blocks and every group of eight outputs keeps one pair of them",
        ratio, std::floor(100 * largest_ratio()) / 100));
  }
  if (!allocator_ || ratio <= 1) {
    return describe(narrow_model({}), dense_->for_size(most_weights, ratio));
  }
  WidthPlan chosen = worth_its_loss(ratio);
  if (most_weights < dense_->fewest_weights() &&
      most_weights < outline_of(chosen.widths).fewest_weights()) {
    chosen = allocator_->fastest();
  }
  const NarrowModel model = narrow_model(chosen.widths);
  Plan plan = describe(model, model.blocks->for_size(most_weights, chosen.time_factor));
  if (chosen.total.loss > 0) {
    plan.notes.push_back(note_on_more(ratio, chosen));
  }
  return plan;
}

Plan Planner::for_time_factor(double factor) const {
  if (!allocator_ || factor <= 1) {
    return describe(narrow_model({}), dense_->for_time_factor(factor));
  }
  const WidthPlan chosen = allocator_->within(
      std::lerp(allocator_->fastest().cycles, allocator_->dense_cycles(), 1 / factor));
  const NarrowModel model = narrow_model(chosen.widths);
  return describe(model, model.blocks->for_time_factor(chosen.time_factor));
}

/// The allocator's times are rough, so each choice is compiled, and corrects the next.
WidthPlan Planner::widths_for_latency(double milliseconds) const {
  constexpr int kMostCorrections = 3;
  const double aim = BlockPlanner::kLatencyAim * milliseconds * board_.clock_mhz * 1000;
  WidthPlan chosen = allocator_->within(aim * allocator_->dense_cycles() / dense_->dense_cycles());
  for (int correction = 0;; ++correction) {
    const BlockPlanner outline = outline_of(chosen.widths);
    const double predicted = outline.cycles(outline.for_time_factor(chosen.time_factor));
    WidthPlan next = allocator_->within(aim * chosen.cycles / predicted);
    if (next.widths == chosen.widths || correction == kMostCorrections) {
      const bool reaches = outline.cycles(outline.for_time_factor(INFINITY)) <= aim;
      return reaches ? chosen : allocator_->fastest();
    }
    chosen = std::move(next);
  }
}

Plan Planner::for_latency(double milliseconds) const {
  const bool narrows =
      allocator_ && dense_->dense_cycles() > milliseconds * board_.clock_mhz * 1000;
  const NarrowModel model =
      narrow_model(narrows ? widths_for_latency(milliseconds).widths : Choice());
  return describe(model, model.blocks->for_latency(milliseconds));
}

Plan Planner::describe(NarrowModel model, const ModelLengths& lengths) const {
  Plan plan = model.blocks->describe(lengths, *dense_);
  plan.narrowed = std::make_shared<NarrowModel>(std::move(model));
  return plan;
}

Graph Planner::restore(const Plan& plan, const Graph& narrowed) const {
  const KeptChannels& kept = plan.narrowed->channels;
  return narrow(widen(narrowed, dense_->graph(), map_.by_tensor(kept)),
                map_.by_tensor(map_.with_the_rest(kept)));
}

Graph Planner::masked(const Plan& plan) const {
  return restore(plan, plan.narrowed->blocks->masked(plan));
}

Graph Planner::narrowed_in_place(const Plan& plan) const {
  return widen(plan.narrowed->blocks->graph(), dense_->graph(),
               map_.by_tensor(plan.narrowed->channels));
}

Graph Planner::masks_in_place(const Plan& plan, double progress) const {
  Graph masks = plan.narrowed->blocks->graph();
  for (LayerTarget& target : plan.narrowed->blocks->targets(plan)) {
    std::vector<float>& weights = std::get<Conv>(masks.nodes[target.node].op).weights;
    sort_lists(target.lists, block_energies(target.lists.grid, weights));
    std::ranges::fill(weights, 1);
    apply_mask(mask_of_lengths(target.lists, target.lengths_at(progress)), weights);
  }
  return widen(masks, dense_->graph(), map_.by_tensor(plan.narrowed->channels));
}

}  // namespace voxsmith::pruning
