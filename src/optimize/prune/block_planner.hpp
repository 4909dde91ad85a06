#pragma once

#include <memory>
#include <vector>

#include "optimize/prune/allocation.hpp"
#include "optimize/prune/timing.hpp"
#include "optimize/prune/trainer.hpp"
#include "optimize/prune/widths.hpp"

namespace voxsmith::pruning {

/// The list lengths of every convolution, in order.
using ModelLengths = std::vector<ListLengths>;

/// Measures a model's layers once, and then says which blocks to cut for any target.
class BlockPlanner {
 public:
  /// The share of a latency target that for_latency() aims at.
  static constexpr double kLatencyAim = 0.9625;

  /// `trainer` may be null: blocks are then judged by their weights alone.
  BlockPlanner(Graph graph, const Board& board, PruneRequest request,
               std::unique_ptr<Trainer> trainer);

  /// Every layer but the first and last at this ratio.
  ModelLengths uniform(double ratio) const;

  /// Keeps that many weights, and 1 / time_factor of the time that pruning can remove, or as
  /// little more as that size allows.
  ModelLengths for_size(int64_t most_weights, double time_factor) const;

  /// Keeps 1 / factor of the time that pruning can remove, whatever the size.
  ModelLengths for_time_factor(double factor) const;

  /// Lands just under the latency, by the request's own prediction.
  ModelLengths for_latency(double milliseconds) const;

  /// The graph with the lowest-ranked blocks zeroed, and nothing else changed.
  Graph masked(const ModelLengths& lengths) const;
  Graph masked(const Plan& plan) const;

  /// Against `dense`, which may have more channels.
  Plan describe(const ModelLengths& lengths, const BlockPlanner& dense) const;

  std::vector<LayerTarget> targets(const Plan& plan) const;
  double cycles(const ModelLengths& lengths) const;
  /// By the layers' estimates, without compiling.
  double rough_cycles_saved(const ModelLengths& lengths) const;
  int64_t fewest_weights() const;
  std::vector<WideLayer> wide_layers() const;

  const Graph& graph() const { return graph_; }
  const ModelTiming& timing() const { return timing_; }
  Trainer* trainer() const { return trainer_.get(); }
  int64_t weights() const { return weights_; }
  double dense_cycles() const { return dense_cycles_; }
  /// By node, with each layer alone pruned.
  const std::vector<LayerError>& errors() const { return errors_; }

 private:
  struct Layer {
    int node = 0;
    LayerLists lists;  ///< Sorted by `scores`.
    bool stays_dense = false;
    std::vector<float> scores;
    std::vector<ListLengths> level_lengths;  ///< One for each level of its ladder.
  };

  void rank(Layer& layer);
  Level level_of(const Layer& layer, const ListLengths& lengths) const;
  Ladder build_ladder(Layer& layer) const;
  ModelLengths full_lengths() const;
  double fewest_cycles() const;
  Budget budget_for(int64_t most_weights, double time_factor) const;
  Choice allocated(const Budget& budget) const;
  ModelLengths lengths_of(const Choice& choice) const;
  Level rough_total(const ModelLengths& lengths) const;
  std::string why_no_faster(const ModelLengths& fastest) const;
  std::string reason(const Layer& layer, const LayerPlan& planned, const Plan& plan) const;

  Graph graph_;
  Board board_;
  ModelTiming timing_;
  Budget ring_;  ///< No limit but that of the weights that stay on chip.
  PruneRequest request_;
  std::unique_ptr<Trainer> trainer_;
  std::vector<Layer> layers_;
  std::vector<Ladder> ladders_;  ///< For the hardware allocation only.
  std::vector<LayerError> errors_;
  int64_t weights_ = 0;
  double dense_cycles_ = 0;
};

}  // namespace voxsmith::pruning
