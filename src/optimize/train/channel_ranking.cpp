#include "optimize/train/channel_ranking.hpp"

#include <ATen/ops/linalg_solve.h>

#include <algorithm>
#include <numeric>

#include "optimize/train/elimination.hpp"
#include "optimize/train/surgery.hpp"

namespace voxsmith::train {
namespace {

using pruning::ChannelFamily;

/// Each round removes one in this many of the granules that are left.
constexpr int64_t kLeftForEachRemoved = 12;

/// One layer that reads a family, as it loses the family's granules.
class FamilyReader {
 public:
  FamilyReader(const Teacher& teacher, const ChannelFamily& family,
               const ChannelFamily::Reader& reader, double sensitivity)
      : sensitivity_(sensitivity), energies_(family.channels / family.granule) {
    const Graph& graph = teacher.network.graph();
    const BlockGrid grid = block_grid(graph, graph.nodes[reader.node]);
    const LayerStatistics& statistics = teacher.statistics.layers[reader.node];
    left_.rows = teacher.network.dense()[reader.node];
    left_.owners.assign(left_.rows.size(1), Elimination::kStays);
    for (const int64_t offset : reader.offsets) {
      for (int64_t column = 0; column < family.channels * grid.taps; ++column) {
        left_.owners[offset * grid.taps + column] = column / grid.taps / family.granule;
      }
    }
    if (statistics.gram.defined()) {
      left_.inverse = cholesky_factor(damped(statistics.gram)).cholesky_inverse().t().contiguous();
      return;
    }
    const std::vector<float> energies =
        to_vector(scaled_by_inputs(left_.rows, statistics, grid).square().flatten(0, 1).sum(0));
    for (size_t column = 0; column < energies.size(); ++column) {
      if (left_.owners[column] != Elimination::kStays) {
        energies_[left_.owners[column]] += energies[column];
      }
    }
  }

  /// Adds what the model loses with each of these granules alone.
  void add_costs(const std::vector<int64_t>& granules, std::vector<double>& costs) const {
    const std::vector<float> refitted = refits() ? refitted_costs(granules) : std::vector<float>();
    for (size_t index = 0; index < granules.size(); ++index) {
      const int64_t granule = granules[index];
      costs[granule] += sensitivity_ * (refits() ? refitted[index] : energies_[granule]);
    }
  }

  /// Returns what the model loses.
  double remove(const std::vector<uint8_t>& removed) {
    return sensitivity_ *
           (refits() ? left_.remove(removed)
                     : std::inner_product(removed.begin(), removed.end(), energies_.begin(), 0.0));
  }

 private:
  bool refits() const { return left_.inverse.defined(); }

  /// A channel's taps stand in for each other, so the inverse's diagonal would not do.
  std::vector<float> refitted_costs(const std::vector<int64_t>& granules) const {
    std::vector<std::vector<int64_t>> columns_of(energies_.size());
    for (int64_t column = 0; column < std::ssize(left_.owners); ++column) {
      if (left_.owners[column] != Elimination::kStays) {
        columns_of[left_.owners[column]].push_back(column);
      }
    }
    std::vector<int64_t> in_order;
    for (const int64_t granule : granules) {
      std::ranges::copy(columns_of[granule], std::back_inserter(in_order));
    }
    const at::Tensor columns =
        to_tensor(in_order, left_.rows.device()).view({std::ssize(granules), -1});
    const at::Tensor squares =
        left_.inverse.take(columns.unsqueeze(2) * left_.inverse.size(1) + columns.unsqueeze(1));
    const at::Tensor weights =
        left_.rows.t().index_select(0, columns.flatten()).unflatten(0, columns.sizes());
    return to_vector((weights * at::linalg_solve(squares, weights)).sum({1, 2}).abs());
  }

  double sensitivity_;
  Elimination left_;
  std::vector<double> energies_;  ///< By granule, for a layer without a Gram matrix.
};

}  // namespace

pruning::ChannelRanking rank_channels(const Teacher& teacher, const ChannelFamily& family,
                                      const std::vector<pruning::LayerError>& errors) {
  std::vector<FamilyReader> readers;
  for (const ChannelFamily::Reader& reader : family.readers) {
    readers.emplace_back(teacher, family, reader, errors[reader.node].sensitivity);
  }
  const int64_t granules = family.channels / family.granule;
  const int64_t fewest = family.step() / family.granule;
  std::vector<int64_t> left(granules);
  std::iota(left.begin(), left.end(), 0);

  pruning::ChannelRanking ranking;
  double loss = 0;
  while (std::ssize(left) > fewest) {
    std::vector<double> costs(granules);
    for (const FamilyReader& reader : readers) {
      reader.add_costs(left, costs);
    }
    std::ranges::stable_sort(left, {}, [&](int64_t granule) { return costs[granule]; });
    const int64_t count =
        std::clamp<int64_t>(std::ssize(left) / kLeftForEachRemoved, 1, std::ssize(left) - fewest);
    std::vector<uint8_t> removed(granules);
    for (int64_t index = 0; index < count; ++index) {
      removed[left[index]] = 1;
    }
    double lost = 0;
    for (FamilyReader& reader : readers) {
      lost += reader.remove(removed);
    }
    for (int64_t index = 0; index < count; ++index) {
      ranking.weakest_first.push_back(left[index]);
      ranking.losses.push_back(loss += lost / count);
    }
    left.erase(left.begin(), left.begin() + count);
  }
  return ranking;
}

}  // namespace voxsmith::train
