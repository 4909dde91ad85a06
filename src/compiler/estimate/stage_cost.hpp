#pragma once

#include <vector>

#include "compiler/estimate/tile_layout.hpp"
#include "engine/board/board.hpp"

namespace voxsmith::compiler {

/// What the scheduler assumes of the engine and of the schedule's style.
struct Machine {
  EngineConfig engine;
  Bandwidth bandwidth;
  bool overlap = true;        ///< Queues run side by side, layers fuse, and tensors stay on chip.
  bool weights_stay = false;  ///< Weights cost no traffic.
  int most_fused_steps = 6;

  /// Room in the ring for one more burst.
  static constexpr int64_t kRingHeadroom = 2 * isa::kChunkEntries;
  static_assert(kRingHeadroom >= isa::kRingMargin);
  /// The entries that may stay unfreed.
  int64_t ring_capacity() const { return engine.ring_entries - kRingHeadroom; }
};

/// The cycles that a stage asks of each resource, if nothing made them wait for each other.
struct Roofs {
  double units = 0;  ///< The array and the vector unit.
  double weights = 0;
  double activations = 0;
};

/// The coarse model, quick enough for the scheduler, `explore` and the pruner to price every
/// candidate. The prediction that users see comes from the finished program.
class StageCost {
 public:
  /// `pruned`, unless it is empty, has the entries that each list of the only array step keeps.
  StageCost(const EngineGraph& graph, const Stage& stage, const Machine& machine,
            std::span<const int32_t> pruned = {});

  /// Infinite if the tiling cannot run.
  double cycles(const Tiling& tiling, const TileSummary& summary, const TileLayout& layout) const;
  /// For the whole output as one tile, whether or not that fits the buffer.
  Roofs roofs() const;
  /// Whether shorter lists would leave the first step's passes as long as they are.
  bool only_drains() const { return work_[0].longest_list <= isa::kDrainCycles; }
  int64_t ring_entries() const;

 private:
  /// Of a step, whatever the tiling.
  struct Work {
    double pass_cycles = 0;  ///< Of one pass over every group.
    double groups = 0;
    double ring_entries = 0;  ///< Of its lists.
    double serial_entries = 0;
    int64_t longest_list = 0;
    double reads_per_word = 0;  ///< Of the vector unit's output.
    double instructions = 0;
    int64_t words_at_once = 1;
  };
  struct Candidate;
  struct Totals;

  Work work_of(const Step& step, std::span<const int32_t> pruned) const;
  Totals totals(const Candidate& candidate) const;
  void add_conv(const Candidate& candidate, int index, Totals& totals) const;
  void add_vector(const Candidate& candidate, int index, Totals& totals) const;
  void add_transfer(const Candidate& candidate, int operand, Totals& totals) const;
  /// The share of the array's or the vector unit's time that the other can hide.
  double overlap_of_units(const Candidate& candidate) const;
  double combine(const Candidate& candidate, const Totals& totals) const;

  const EngineGraph& graph_;
  const Stage& stage_;
  const Machine& machine_;
  isa::Overheads overheads_;
  std::vector<Work> work_;
  double ring_entries_ = 0;
};

}  // namespace voxsmith::compiler
