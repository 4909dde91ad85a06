#include <ATen/core/grad_mode.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "optimize/prune/checkpoint.hpp"
#include "optimize/train/labels.hpp"
#include "optimize/train/loss.hpp"
#include "optimize/train/optimizer.hpp"
#include "optimize/train/surgery.hpp"

namespace voxsmith::train {
namespace {

using pruning::LayerLists;
using pruning::LayerTarget;
using pruning::ListLengths;
using pruning::Recipe;

constexpr double kRate = 0.002;
constexpr double kWarmUpSteps = 10;
/// The share of the steps over which the rate falls to zero.
constexpr double kDecayShare = 0.7;

/// Gradual pruning cuts in stages over the first share of the steps. A short run has fewer stages,
/// as it could not recover between them.
constexpr double kGradualShare = 0.25;
constexpr int64_t kFewestStageSteps = 150;

/// ADMM pulls the weights towards their pruned copy over this share of the steps, ever harder, and
/// updates that copy and the dual variable this many times.
constexpr double kAdmmShare = 0.4;
constexpr int64_t kAdmmIterations = 12;
constexpr double kFirstAdmmPull = 0.3;
constexpr double kAdmmPullGrowth = 1.4;

constexpr int64_t kCheckpoints = 20;
constexpr int64_t kMostStepsUnsaved = 500;

/// A layer that training may change.
struct Learner {
  const LayerTarget& target;
  const LayerStatistics& statistics;
  at::Tensor rows;
  at::Tensor kept;         ///< BlockMask::kept, as a tensor for checkpoints.
  at::Tensor pruned_copy;  ///< ADMM's Z and U. Empty otherwise.
  at::Tensor dual;
  LayerOptimizer optimizer;

  BlockMask mask() const {
    const std::vector<float> flags = to_vector(kept);
    return {target.lists.grid, {flags.begin(), flags.end()}};
  }

  void set_mask(const BlockMask& mask) {
    kept.copy_(to_tensor(std::vector<float>(mask.kept.begin(), mask.kept.end()), at::kCPU));
    optimizer.restrict_to(mask);
  }

  /// The target's lists, without the blocks that have gone.
  LayerLists lists() const {
    const BlockMask present = mask();
    LayerLists layer = target.lists;
    for (pruning::SlotBlocks& list : layer.lists) {
      for (std::vector<int32_t>& slot : list) {
        std::erase_if(slot, [&](int32_t block) { return present.kept[block] == 0; });
      }
    }
    return layer;
  }

  void cut_to(const BlockMask& mask) {
    rows.copy_(refit(rows, statistics.gram, mask));
    set_mask(mask);
  }
};

bool cuts(const LayerTarget& target) {
  return target.lengths != target.lists.full_lengths();
}

std::vector<const LayerTarget*> changing_layers(const Teacher& teacher, const Recipe& recipe) {
  std::vector<int> cut;
  for (const LayerTarget& target : recipe.layers) {
    if (cuts(target)) {
      cut.push_back(target.node);
    }
  }
  std::vector<const LayerTarget*> layers;
  for (const int node : changing_convolutions(teacher, cut)) {
    layers.push_back(&*std::ranges::find(recipe.layers, node, &LayerTarget::node));
  }
  return layers;
}

std::map<int, BlockMask> masks_at(const Teacher& teacher, const Recipe& recipe, double progress) {
  std::map<int, BlockMask> masks;
  for (const LayerTarget* target : changing_layers(teacher, recipe)) {
    masks[target->node] = mask_of_lengths(target->lists, target->lengths_at(progress));
  }
  return masks;
}

class FineTuning {
 public:
  FineTuning(Teacher& teacher, const Recipe& recipe)
      : teacher_(teacher),
        recipe_(recipe),
        steps_(ceil_div(recipe.samples, teacher.batches.batch_size())),
        admm_(recipe.method == PruneMethod::kAdmm),
        stages_(std::clamp<int64_t>(steps_ * kGradualShare / kFewestStageSteps, 1,
                                    pruning::kGradualCuts)),
        parameters_(teacher.network.dense()) {
    for (const LayerTarget* target : changing_layers(teacher, recipe)) {
      const at::Tensor rows = parameters_[target->node].clone();
      const LayerStatistics& statistics = teacher.statistics.layers[target->node];
      const auto admm_state = [&] {
        return rows.new_zeros({admm_ ? rows.size(0) : 0, rows.size(1)});
      };
      learners_.push_back({*target, statistics, rows, rows.new_zeros({target->lists.grid.blocks()}),
                           admm_state(), admm_state(), LayerOptimizer(rows, statistics)});
      // An alias, so that `rows` can be changed in place without autograd's notice.
      parameters_[target->node] = rows.detach().requires_grad_();
      nodes_.push_back(target->node);
    }
  }

  pruning::Trained run() {
    const int64_t resumed_steps = resume();
    if (resumed_steps == 0) {
      start();
    }
    const LabelUse labels = judge_labels(teacher_);
    const int64_t save_every = std::clamp<int64_t>(steps_ / kCheckpoints, 1, kMostStepsUnsaved);
    for (int64_t step = resumed_steps; step < steps_; ++step) {
      if (admm_) {
        advance_admm(step);
      } else {
        advance_gradual(step);
      }
      descend(step, labels);
      if ((step + 1) % save_every == 0 || step + 1 == steps_) {
        save(step + 1);
      }
      teacher_.progress("Fine-tuning", step + 1, steps_);
    }
    return {teacher_.network.to_graph(parameters_), resumed_steps};
  }

 private:
  void start() {
    const std::map<int, BlockMask> masks = masks_at(teacher_, recipe_, admm_ ? 0 : 1.0 / stages_);
    const Parameters first = admm_ ? teacher_.network.dense() : refit_in_sequence(teacher_, masks);
    for (Learner& learner : learners_) {
      learner.rows.copy_(first[learner.target.node]);
      learner.set_mask(masks.at(learner.target.node));
    }
  }

  void advance_gradual(int64_t step) {
    const int64_t stage_steps = std::max<int64_t>(steps_ * kGradualShare / stages_, 1);
    const int64_t stage = step / stage_steps;
    if (step % stage_steps != 0 || stage == 0 || stage >= stages_) {
      return;
    }
    for (Learner& learner : learners_) {
      LayerLists lists = learner.lists();
      const ListLengths lengths = learner.target.lengths_at((stage + 1.0) / stages_);
      if (lengths == lists.full_lengths()) {
        continue;
      }
      if (recipe_.choose_blocks) {
        sort_lists(lists, removal_scores(learner.rows, learner.statistics, lists, lengths));
      }
      learner.cut_to(mask_of_lengths(lists, lengths));
    }
  }

  /// The mask of the target's lengths with which `rows`' outputs change least.
  BlockMask projection(const Learner& learner, const at::Tensor& rows) const {
    LayerLists lists = learner.target.lists;
    if (recipe_.choose_blocks) {
      sort_lists(lists, removal_scores(rows, learner.statistics, lists, learner.target.lengths));
    }
    return mask_of_lengths(lists, learner.target.lengths);
  }

  /// Minimises the loss plus rho |W - Z + U|^2, with the second term as a step of its own, so that
  /// rho does not depend on the loss's scale. Then the weights are pruned for good. Distance is
  /// that of the layer's outputs, as in the optimiser: by plain magnitude, the two pull apart.
  void advance_admm(int64_t step) {
    const auto last = static_cast<int64_t>(steps_ * kAdmmShare);
    const int64_t interval = std::max<int64_t>(last / kAdmmIterations, 1);
    for (Learner& learner : learners_) {
      if (!cuts(learner.target) || step > last) {
        continue;
      }
      if (step == last) {
        learner.cut_to(projection(learner, learner.rows));
        continue;
      }
      if (step % interval == 0) {
        const at::Tensor sum = learner.rows + learner.dual;
        learner.pruned_copy.copy_(refit(sum, learner.statistics.gram, projection(learner, sum)));
        // U is the multiplier over rho, so it shrinks as rho grows.
        learner.dual.copy_((sum - learner.pruned_copy) * (step > 0 ? 1 / kAdmmPullGrowth : 0));
      }
      const int64_t iteration = step / interval;
      const double pull = kFirstAdmmPull * std::pow(kAdmmPullGrowth, iteration);
      learner.rows.lerp_(learner.pruned_copy - learner.dual, -std::expm1(-pull / interval));
    }
  }

  void descend(int64_t step, LabelUse labels) {
    const Network& network = teacher_.network;
    const Batch batch = teacher_.batches.at(
        step, labels == LabelUse::kAll ? Variation::kWarps : Variation::kUnlabelledWarps);
    const Network& original = teacher_.original();
    const Activations expected = original.run(original.start(batch.inputs), original.dense());
    const Activations student =
        network.run(network.without_results_of(nodes_, expected), parameters_);
    const at::Tensor loss = distillation_loss(
        teacher_, expected, student, labels == LabelUse::kNone ? at::Tensor() : batch.labels);
    if (!std::isfinite(loss.item<double>())) {
      throw CheckFailure("fine-tuning diverged: try a milder target, or --epochs 0");
    }
    if (!loss.requires_grad()) {
      return;
    }
    loss.backward();
    const double rate =
        kRate * std::min({(step + 1) / kWarmUpSteps, 1.0, (1 - 1.0 * step / steps_) / kDecayShare});
    for (Learner& learner : learners_) {
      at::Tensor& gradient = parameters_[learner.target.node].mutable_grad();
      if (gradient.defined()) {
        learner.optimizer.step(learner.rows, gradient, rate, step);
        gradient.reset();
      }
    }
  }

  /// A checkpoint starts with this. One job can get two plans, on processors that round
  /// differently.
  std::vector<float> plan() const {
    std::vector<float> values{static_cast<float>(steps_)};
    for (const LayerTarget& target : recipe_.layers) {
      values.insert(values.end(), target.lengths.begin(), target.lengths.end());
    }
    for (const at::Tensor& channels : teacher_.kept_channels) {
      if (channels.defined()) {
        std::ranges::copy(to_vector(channels), std::back_inserter(values));
      }
    }
    return values;
  }

  std::vector<at::Tensor> state() const {
    std::vector<at::Tensor> tensors;
    for (const Learner& learner : learners_) {
      tensors.insert(tensors.end(),
                     {learner.rows, learner.kept, learner.pruned_copy, learner.dual});
      std::ranges::copy(learner.optimizer.state(), std::back_inserter(tensors));
    }
    return tensors;
  }

  void save(int64_t steps_done) const {
    if (recipe_.checkpoints.path.empty()) {
      return;
    }
    pruning::Checkpoint checkpoint{steps_done, plan()};
    for (const at::Tensor& tensor : state()) {
      const std::vector<float> values = to_vector(tensor);
      checkpoint.values.insert(checkpoint.values.end(), values.begin(), values.end());
    }
    recipe_.checkpoints.save(checkpoint);
  }

  /// The steps that a checkpoint saves, or 0.
  int64_t resume() {
    const std::vector<float> planned = plan();
    std::vector<int64_t> sizes{std::ssize(planned)};
    int64_t total = sizes[0];
    for (const at::Tensor& tensor : state()) {
      total += sizes.emplace_back(tensor.numel());
    }
    const auto checkpoint = recipe_.checkpoints.load();
    if (!checkpoint || std::ssize(checkpoint->values) != total ||
        !std::equal(planned.begin(), planned.end(), checkpoint->values.begin())) {
      return 0;
    }
    const std::vector<at::Tensor> saved =
        to_tensor(checkpoint->values, at::kCPU).split_with_sizes(sizes);
    auto next = saved.begin() + 1;
    for (const at::Tensor& tensor : state()) {
      tensor.copy_(next++->view(tensor.sizes()));
    }
    for (Learner& learner : learners_) {
      learner.optimizer.restrict_to(learner.mask());
    }
    return checkpoint->steps_done;
  }

  Teacher& teacher_;
  const Recipe& recipe_;
  int64_t steps_;
  bool admm_;
  int64_t stages_;
  Parameters parameters_;
  std::vector<Learner> learners_;
  std::vector<int> nodes_;
};

}  // namespace

pruning::Trained fine_tune(Teacher& teacher, const Recipe& recipe) {
  if (recipe.samples > 0) {
    // A caller in Python may have turned gradients off.
    const at::AutoGradMode gradients(true);
    return FineTuning(teacher, recipe).run();
  }
  const Network& network = teacher.network;
  return {network.to_graph(refit_in_sequence(teacher, masks_at(teacher, recipe, 1)))};
}

}  // namespace voxsmith::train
