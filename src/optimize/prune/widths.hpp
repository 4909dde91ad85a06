#pragma once

#include <array>
#include <vector>

#include "optimize/prune/allocation.hpp"
#include "optimize/prune/channels.hpp"

namespace voxsmith::pruning {

struct Width {
  int64_t channels = 0;
  double loss = 0;  ///< Of the channels that go, with every block of the others kept.
};

/// A convolution of the dense model.
struct WideLayer {
  Ladder ladder;
  TensorId input = 0;
  TensorId output = 0;
  bool mixes = true;  ///< Fewer inputs shorten its lists.
};

/// A width for each family, and what the model is then expected to cost.
struct WidthPlan {
  Choice widths;
  Level total;  ///< With the blocks that are best at those widths.
  double cycles = 0;
  /// Blocks are to divide the time that they can still remove by this.
  double time_factor = 1;
};

/// Weighs channels against blocks, from what was measured on the dense model. A layer's weights and
/// time follow its share of outputs. Its share of inputs counts as a cut down its ladder, for which
/// the family's loss stands in place of the blocks'.
class WidthAllocator {
 public:
  /// `widths` has each family's, from all of its channels down. `tensor_cycles` is the time of the
  /// operators without weights, by the tensor that they make.
  WidthAllocator(const ChannelMap& map, std::vector<std::vector<Width>> widths,
                 std::vector<WideLayer> layers, std::vector<double> tensor_cycles,
                 int64_t ring_capacity);

  /// The least loss for ever less time, at about that size and no more.
  std::vector<WidthPlan> frontier(int64_t most_weights) const;

  /// The least loss within a time, or else the fastest.
  WidthPlan within(double cycles) const;

  WidthPlan fastest() const;
  double dense_cycles() const;
  int64_t channels(const Choice& widths, int family) const;

 private:
  struct Prices {
    double weight = 0;
    double cycle = 0;
    bool resident = false;

    double of(const Level& level) const;
  };

  double share(TensorId tensor, const Choice& widths) const;
  Ladder ladder_at(const WideLayer& layer, const Choice& widths) const;
  Level family_level(int family, int width) const;
  /// The layers', and a last one with a single level for everything else.
  std::vector<Ladder> ladders_at(const Choice& widths) const;
  Choice cheapest_widths(Choice widths, const Prices& prices) const;
  /// Those just over a size, and those just within it.
  std::array<Choice, 2> widths_around(int64_t most_weights, const Choice& start,
                                      Prices prices) const;
  Level total_that_fills(int64_t most_weights, const Choice& widths, Prices prices) const;
  void explore(Choice widths, const std::vector<double>& cycle_prices, int64_t most_weights,
               std::vector<WidthPlan>& plans) const;
  Level uncut_total(const Choice& widths) const;
  Level cheapest_total(const Choice& widths, const Prices& prices) const;
  WidthPlan plan_of(const Choice& widths, const Level& total) const;

  const ChannelMap& map_;
  std::vector<std::vector<Width>> widths_;
  std::vector<WideLayer> layers_;
  Budget ring_;
  std::vector<double> channel_cycles_;        ///< By family: of operators without weights.
  std::vector<std::vector<int>> neighbours_;  ///< By family: the layers that make or read it.
};

}  // namespace voxsmith::pruning
