#include "optimize/prune/pruner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/overloaded.hpp"
#include "data/sets/splits.hpp"
#include "optimize/prune/planner.hpp"
#include "optimize/prune/quality.hpp"
#include "optimize/prune/training_length.hpp"

namespace voxsmith {
namespace {

using pruning::Planner;

constexpr double kValidationShare = 0.15;
/// The search for TargetDrop first tries to divide the removable time by this.
constexpr double kFirstTimeFactor = 4;
constexpr double kLargestTimeFactor = 64;
constexpr int64_t kShortRunsInOne = 10;
constexpr int64_t kEpochLimit = 1'000'000;

void require(bool holds, const char* option, double value, const char* remedy) {
  if (!holds || !std::isfinite(value)) {
    throw InputError(option, fmt::format("{:g} is out of range", value), remedy);
  }
}

void validate(const PruneRequest& request, const PruneData& data) {
  std::visit(Overloaded{[](TargetRatio target) {
                          require(target.ratio >= 1, "--ratio", target.ratio, "Give at least 1");
                        },
                        [](TargetLatency target) {
                          require(target.milliseconds > 0, "--target-ms", target.milliseconds,
                                  "Give a time above 0");
                        },
                        [](TargetDrop target) {
                          require(target.points >= 0, "--max-drop", target.points,
                                  "Give at least 0");
                        }},
             request.target);
  const int64_t epochs = request.epochs.value_or(0);
  require(epochs >= 0 && epochs <= kEpochLimit, "--epochs", epochs, "Give 0 to 1000000");
  if (epochs > 0 && data.train == nullptr) {
    throw InputError("--data", "fine-tuning needs training samples", "Give some, or --epochs 0");
  }
}

/// Searches decide on validation data, so they hold some out if there is none.
PruneData with_held_out(const PruneData& data, uint64_t seed) {
  if (data.validation != nullptr) {
    return data;
  }
  if (data.train == nullptr || data.train->size() < 2) {
    throw InputError("--data", "there are too few samples to judge the accuracy on",
                     "Give validation samples, or at least two training samples");
  }
  const Dataset split = with_validation({.train = data.train}, kValidationShare, seed);
  return {split.train, split.validation};
}

PruneData data_for(const PruneRequest& request, const PruneData& data) {
  return std::holds_alternative<TargetDrop>(request.target) ? with_held_out(data, request.seed)
                                                            : data;
}

std::shared_ptr<Planner> make_planner(const Graph& dense, const Board& board, const PruneData& data,
                                      PruneRequest request) {
  if (conv_nodes(dense).empty()) {
    throw InputError("the model", "it has no convolution or dense layer to prune",
                     "Compile it as it is");
  }

  std::unique_ptr<pruning::Trainer> trainer;
  if (data.train != nullptr &&
      (request.allocation == Allocation::kHardware || request.epochs != 0)) {
    trainer =
        pruning::torch_module().make_trainer(dense, data.train, request.seed, request.progress);
  }
  return std::make_shared<Planner>(dense, board, std::move(request), std::move(trainer));
}

bool cuts_nothing(const Plan& plan) {
  return std::ranges::all_of(
      plan.layers, [](const LayerPlan& layer) { return layer.kept_blocks == layer.blocks; });
}

/// A model, with everything that pruning it for one plan after another takes.
struct Job {
  const Graph& dense;
  PruneData data;
  const PruneRequest& request;
  std::shared_ptr<Planner> planner;
  int trained_candidates = 0;

  Plan with_training(Plan plan) const {
    plan.planner = planner;
    if (!cuts_nothing(plan)) {
      plan.training_samples =
          pruning::training_length(dense, plan.narrowed->blocks->graph(), data, request);
    }
    plan.epochs =
        plan.training_samples > 0 ? ceil_div(plan.training_samples, data.train->size()) : 0;
    if (plan.training_samples > 0 && plan.training_samples < data.train->size()) {
      plan.notes.push_back(fmt::format(
          "The model is costly, so fine-tuning stops after {} samples, part of one epoch. "
          "--epochs asks for more.",
          plan.training_samples));
    }
    return plan;
  }

  PruneResult run(Plan plan) {
    if (!planner->has_trainer() || cuts_nothing(plan)) {
      return {planner->masked(plan), std::move(plan)};
    }
    // Other blocks might read other channels, and so take another time than was planned.
    const bool choose_blocks = request.allocation == Allocation::kHardware &&
                               !std::holds_alternative<TargetLatency>(request.target);
    const pruning::BlockPlanner& blocks = *plan.narrowed->blocks;
    const pruning::Trained trained = blocks.trainer()->train(
        {blocks.targets(plan), request.method, choose_blocks, plan.training_samples,
         request.checkpoints.of_candidate(trained_candidates++)});
    Graph graph = planner->restore(plan, trained.graph);
    return {std::move(graph), std::move(plan), std::nullopt, trained.resumed_steps};
  }

  PruneResult run_and_validate(Plan plan) {
    PruneResult result = run(std::move(plan));
    const Deployed deployed = request.deploy ? request.deploy(result.graph) : Deployed{};
    result.quality = pruning::measure_quality(dense, result.graph, *data.validation,
                                              deployed.classify, request.regions);
    result.quantized = deployed.graph;
    return result;
  }
};

/// Bisects the time that is kept. Short runs of training find the edge, and one whole run, which
/// repairs more, tries to pass it. The result was seen to meet the target, or else is the dense
/// model.
PruneResult search_within_drop(Job& job, const Plan& first, double points) {
  const bool trains = first.training_samples > 0;
  const int trials = trains ? 4 : 8;
  std::optional<PruneResult> best;
  double passed = 1;
  std::optional<double> failed;
  double factor = kFirstTimeFactor;
  for (int trial = 0; trial < trials; ++trial) {
    const bool is_last = trial + 1 == trials;
    if (trains && is_last && failed && best) {
      factor = *failed;
    }
    Plan plan = trial == 0 ? first : job.with_training(job.planner->for_time_factor(factor));
    if (trains && !is_last) {
      plan.training_samples = ceil_div(plan.training_samples, kShortRunsInOne);
      plan.epochs = ceil_div(plan.training_samples, job.data.train->size());
    }
    PruneResult result = job.run_and_validate(std::move(plan));
    if (result.quality->drop() > points) {
      failed = factor;
    } else {
      passed = factor;
      if (!best || result.plan.pruned_cycles <= best->plan.pruned_cycles) {
        best = std::move(result);
      }
    }
    factor = failed ? std::sqrt(passed * *failed)
                    : std::min(factor * kFirstTimeFactor, kLargestTimeFactor);
    if (!trains && passed == kLargestTimeFactor) {
      break;
    }
  }
  if (!best) {
    best = job.run_and_validate(job.with_training(job.planner->for_time_factor(1)));
    best->plan.notes.emplace_back("Every pruned model that was tried lost more than was allowed.");
  }
  return std::move(*best);
}

}  // namespace

Plan plan_pruning(const Graph& dense, const Board& board, const PruneData& data,
                  const PruneRequest& request) {
  validate(request, data);
  const PruneData used = data_for(request, data);
  const Job job{dense, used, request, make_planner(dense, board, used, request)};
  return std::visit(
      Overloaded{[&](TargetRatio target) {
                   return job.with_training(job.planner->for_ratio(target.ratio));
                 },
                 [&](TargetLatency target) {
                   Plan plan = job.with_training(job.planner->for_latency(target.milliseconds));
                   if (cuts_nothing(plan)) {
                     plan.notes.emplace_back("Nothing is pruned, as the target needs no cut.");
                   }
                   return plan;
                 },
                 [&](TargetDrop) {
                   Plan plan = job.with_training(job.planner->for_time_factor(kFirstTimeFactor));
                   plan.notes.push_back(fmt::format(
                       "This is the first of several plans to be tried on {} validation samples.",
                       used.validation->size()));
                   return plan;
                 }},
      request.target);
}

PruneResult prune(const Graph& dense, const PruneData& data, const PruneRequest& request,
                  const Plan& plan) {
  ensure(plan.planner != nullptr, "the plan comes from plan_pruning");
  const PruneData used = data_for(request, data);
  Job job{dense, used, request, plan.planner};
  if (const auto* drop = std::get_if<TargetDrop>(&request.target)) {
    return search_within_drop(job, plan, drop->points);
  }
  const bool validates = used.validation != nullptr && plan.planner->has_trainer();
  return validates ? job.run_and_validate(plan) : job.run(plan);
}

std::vector<SweepPoint> sweep_pruning(const Graph& dense, const Board& board, const PruneData& data,
                                      const PruneRequest& request,
                                      const std::vector<double>& ratios) {
  PruneRequest by_ratio = request;
  by_ratio.target = TargetRatio{};
  validate(by_ratio, data);
  for (const double ratio : ratios) {
    require(ratio >= 1, "--sweep", ratio, "Give ratios of at least 1");
  }
  const PruneData used = with_held_out(data, request.seed);
  Job job{dense, used, by_ratio, make_planner(dense, board, used, by_ratio)};
  std::vector<SweepPoint> points;
  const auto add_point = [&](double ratio) {
    const PruneResult result =
        job.run_and_validate(job.with_training(job.planner->for_ratio(ratio)));
    const double kept = std::max<int64_t>(kept_weights(result.graph), 1);
    points.push_back({result.plan.weights / kept, result.plan.pruned_cycles, *result.quality});
  };
  add_point(1);
  const double largest_ratio = job.planner->largest_ratio();
  for (const double ratio : ratios) {
    if (ratio <= largest_ratio) {
      add_point(ratio);
    }
  }
  return points;
}

}  // namespace voxsmith
