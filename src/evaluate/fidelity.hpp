#pragma once

#include <cstdint>
#include <vector>

#include "ir/float/graph.hpp"

namespace voxsmith {

/// How closely a changed model, such as the INT8 one, follows the float model. It needs no labels.
/// Errors are relative L2 distances, and answers are the classes of the first output.
class Fidelity {
 public:
  /// Reads the answers as the graph suggests.
  explicit Fidelity(const Graph& graph);
  /// As the user has asked. See predicted_classes().
  Fidelity(const Graph& graph, float threshold, bool regions);

  /// `weight` is how many samples of the whole set this one stands for.
  void add(const std::vector<FloatMap>& expected, const std::vector<FloatMap>& actual,
           double weight = 1);

  int64_t samples() const { return std::ssize(samples_); }
  /// Each output's, over all samples together.
  std::vector<double> output_errors() const;
  /// Each sample's, for its worst output. A sample whose output is unusually faint is measured
  /// against the usual size.
  std::vector<double> sample_errors() const;
  /// Whether a clear answer changed, or for a segmentation half of a class's clear positions.
  bool answer_changed(int64_t sample) const { return samples_[sample].answer_changed; }
  /// The share of equal answers, in per cent.
  double agreement() const;

  struct Channel {
    size_t output = 0;
    int64_t channel = 0;
    double error = 0;
  };
  /// Among the channels of which enough values were seen.
  Channel worst_channel() const;

  struct Class {
    int64_t number = 0;
    double loss = 0;  ///< 1 - Dice, over the positions at which the float model's answer is clear.
  };
  Class worst_class() const;

  /// The squared errors of the samples and of the worst class, by which to choose among models.
  double sample_cost() const;
  /// Whether the squared errors, with those of the channels, are below `share` of the other's.
  bool beats(const Fidelity& other, double share) const;

 private:
  struct Sums {
    double error = 0;  ///< Squared, like the energy.
    double energy = 0;

    double relative() const;
    Sums operator+(const Sums& other) const { return {error + other.error, energy + other.energy}; }
  };
  struct SampleRecord {
    std::vector<Sums> outputs;
    double weight = 1;
    double agreement = 0;
    bool answer_changed = false;
  };
  struct ClassCounts {
    double wrong = 0;  ///< Positions that it lost or gained.
    double total = 0;  ///< Its positions in both models.
  };

  void compare_answers(const FloatMap& expected, const FloatMap& actual, SampleRecord& record);
  std::vector<Channel> channel_errors() const;
  double mean_squared_sample_error() const;
  double mean_squared_channel_error() const;

  std::vector<Clip> bounds_;
  float threshold_;
  bool regions_;  ///< One channel alone is a region too.
  std::vector<int64_t> positions_;
  std::vector<std::vector<Sums>> channels_;
  std::vector<SampleRecord> samples_;
  std::vector<ClassCounts> classes_;
};

/// The relative L2 error that INT8 is held to: 0.1, or 0.2 past 30 layers.
double int8_error_limit(const Graph& graph);

}  // namespace voxsmith
