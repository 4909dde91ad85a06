#pragma once

#include <memory>
#include <random>
#include <vector>

#include "data/dataset.hpp"
#include "train/network.hpp"

namespace voxsmith::train {

/// What a stream of random numbers is for. Streams are independent of each other.
enum class Purpose : uint8_t { kOrder, kAugmentation, kStatistics, kProbes };

struct Batch {
  std::vector<at::Tensor> inputs;
  /// [N][D][H][W] like the first output, with -1 where there is none. Undefined without labels.
  at::Tensor labels;
};

/// Seeded batches of shifted and blended samples. A batch depends on its number alone, so that a
/// resumed run sees the same ones. Only the batch at hand is in memory.
class Batches {
 public:
  Batches(const Graph& graph, std::shared_ptr<const Samples> samples, uint64_t seed);

  int64_t batch_size() const { return batch_size_; }
  int64_t data_size() const { return samples_->size(); }

  /// Batches of consecutive numbers go through the data in a new order each epoch.
  Batch at(int64_t number);

  std::mt19937_64 random(Purpose purpose, int64_t number) const;

 private:
  int64_t sample_index(int64_t position);
  Sample shifted(Sample sample, std::mt19937_64& generator) const;

  std::shared_ptr<const Samples> samples_;
  uint64_t seed_;
  Dims label_extent_;
  int64_t batch_size_;
  int64_t epoch_ = -1;
  std::vector<int64_t> order_;
};

/// From 0 to 1. Unlike the standard distributions, it is the same with every standard library.
inline double uniform(std::mt19937_64& generator) {
  return static_cast<double>(generator() >> 11) * 0x1p-53;
}

int64_t activation_elements(const Graph& graph);

}  // namespace voxsmith::train
