#pragma once

#include <optional>
#include <string>
#include <vector>

#include "flow/inputs.hpp"
#include "flow/summary.hpp"
#include "optimize/prune/blocks.hpp"
#include "optimize/prune/pruner.hpp"
#include "report/report.hpp"

namespace voxsmith::flow {

struct PruneSettings {
  /// One of these three is the goal.
  std::optional<double> ratio;
  std::optional<double> target_ms;
  std::optional<double> max_drop;
  std::optional<int64_t> epochs;  ///< Unset: chosen from the model's cost and the data's size.
  Allocation allocation = Allocation::kHardware;
  PruneMethod method = PruneRequest{}.method;
  uint64_t seed = 0;

  int goals() const { return (ratio ? 1 : 0) + (target_ms ? 1 : 0) + (max_drop ? 1 : 0); }
};

struct PruneJob {
  ModelSource model;
  DataSource data;  ///< May be empty when nothing is trained.
  Board board;
  PruneSettings settings;
  Path output;  ///< The pruned ONNX file. Fine-tuning's checkpoint lies beside it meanwhile.
  bool dry_run = false;
};

struct PruneOutcome {
  Board board;
  Plan plan;
  bool plan_was_noted = false;  ///< Feedback::note had this very plan before training.
  /// The rest is empty after a dry run.
  Path output;
  WeightCounts work;
  double cycles = 0;  ///< Predicted for the model as written.
  std::optional<PruneQuality> validation;
  std::optional<report::Accuracy> accuracy;  ///< If the data has labels.
  int64_t resumed_steps = 0;
};

PruneOutcome prune(PruneJob job, const Feedback& feedback = {});
Summary summarize(const PruneOutcome& outcome);

struct SweepOutcome {
  Board board;
  std::vector<SweepPoint> points;
};

/// Accuracy on validation data against predicted latency. The job needs no goal and no output.
SweepOutcome sweep(PruneJob job, const std::vector<double>& ratios, const Feedback& feedback = {});
Summary summarize(const SweepOutcome& outcome);

/// The steps that prune() and build() share. All that a Pruning is given must outlive it.
class Pruning {
 public:
  /// `dataset` and `checkpoints` may be empty.
  Pruning(const PruneJob& job, const Graph& dense, const Dataset& dataset,
          const pruning::CheckpointFiles& checkpoints, const Feedback& feedback);

  Plan plan() const;
  PruneResult carry_out(const Plan& plan) const;
  std::vector<SweepPoint> sweep(const std::vector<double>& ratios) const;

 private:
  const Graph* dense_;
  const Board* board_;
  const Feedback* feedback_;
  PruneData data_;
  PruneRequest request_;
};

/// Throws InputError unless there is exactly one goal.
void require_one_goal(const PruneSettings& settings);

/// A table of the layers, each with its binding roof, and the notes.
std::string plan_text(const Plan& plan, const Board& board);

}  // namespace voxsmith::flow
