#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "data/sets/dataset.hpp"
#include "data/sets/frames.hpp"
#include "data/sets/label_error.hpp"
#include "data/sets/layout.hpp"
#include "data/sets/origin.hpp"
#include "data/sets/placement.hpp"
#include "data/sets/preprocessing.hpp"
#include "data/sets/signature.hpp"

namespace voxsmith {

/// What reading a case's files shows, beyond its sample.
struct CaseFindings {
  bool had_nan = false;
  std::set<std::string> unused_arrays;
  bool is_short = false;  ///< A video whose frames had to be repeated.
  bool is_still = false;  ///< One picture, where the model takes several frames.
  std::optional<VideoPart> video;
};

/// One case as its files hold it, but with the axes in the graph's order.
struct StoredCase {
  std::string subject;
  std::vector<FloatMap> inputs;
  std::optional<FloatMap> labels;  ///< One channel; one position for a class.
  std::optional<ScanGrid> grid;    ///< Only scans have one.
  bool is_resized = false;         ///< Its frames were picked and resized as they were decoded.
  CaseFindings findings;
};

/// A case as it is scored. A scan that a model segments keeps its labels on its own grid.
struct WholeCase {
  Sample sample;
  std::optional<ScanPlacement> placement;  ///< Of such a scan.
  Origin origin;
};

/// Fits stored cases to a model. Every misfit is an InputError that names the subject.
class Preparer {
 public:
  Preparer(Signature model, Preprocessing preprocessing);

  const Signature& model() const { return model_; }
  const Preprocessing& preprocessing() const { return preprocessing_; }
  const FramePicker& picker() const { return picker_; }

  /// The model has a score for each position of its inputs, so it can slide over larger ones.
  bool slides() const;
  /// Each output channel is a region of its own, and class 0 is what none of them covers.
  bool has_regions() const;
  int64_t classes() const;
  float threshold() const { return preprocessing_.threshold.value_or(model_.threshold); }
  /// What stands for a class in masks.
  float label_of(int64_t number) const;

  Layout input_layout(size_t input, const std::vector<int64_t>& dims,
                      const std::string& subject) const;
  /// `input_extent` is that of the first input, as stored.
  Layout label_layout(const std::vector<int64_t>& dims, const Dims& input_extent,
                      const std::string& subject) const;

  /// The model's own extent, or that of a whole volume to slide over. Not for scans.
  Dims prepared_extent(size_t input, const Shape& stored, const std::string& subject) const;

  /// Throws unless each value stands for one of the model's classes.
  void check_labels(const std::vector<float>& values, const std::string& subject) const;

  Sample prepare(StoredCase stored) const;
  WholeCase prepare_whole(StoredCase stored) const;

 private:
  InputError misfit(size_t input, const std::string& found, const std::string& subject) const;
  bool picks_frames(size_t input) const;
  /// Its labels go to the model's grid with it, unless they stay on its own.
  WholeCase prepare_scan(StoredCase stored, bool keeps_own_labels) const;
  void require_label_extent(const Dims& labels, const Dims& input,
                            const std::string& subject) const;
  std::vector<int32_t> classes_of(const std::vector<float>& labels) const;

  Signature model_;
  Preprocessing preprocessing_;
  FramePicker picker_;
};

class WholeSamples : public Samples {
 public:
  virtual WholeCase whole(int64_t index) const = 0;
};

/// Of any samples. Those that are not WholeSamples have no placement and no origin.
WholeCase whole_case(const Samples& samples, int64_t index);

/// Whole cases, before any is cut into windows.
class Cases : public WholeSamples {
 public:
  WholeCase whole(int64_t index) const override { return {at(index), {}, origin(index)}; }
  /// Of the prepared inputs; known without reading the case.
  virtual Dims extent(int64_t index) const = 0;
  virtual Origin origin(int64_t index) const = 0;
  bool starts_sequence(int64_t index) const override {
    return index == 0 || origin(index).file != origin(index - 1).file;
  }
};

/// Dataset's splits, in its order.
enum Split : uint8_t { kTrain, kValidation, kTest };
constexpr std::array kSplitNames{"train", "val", "test"};

struct CaseSets {
  std::array<std::shared_ptr<const Cases>, 3> splits;
  std::vector<std::string> notes;
};

int64_t sample_bytes(const Sample& sample);

/// Such as kValidation for "val". In any letter case.
std::optional<Split> split_named(std::string_view name);

}  // namespace voxsmith
