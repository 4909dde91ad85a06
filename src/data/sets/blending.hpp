#pragma once

#include <vector>

#include "data/sets/preparer.hpp"

/// A model over a whole volume, in sliding windows if it is larger than the model's input. The
/// runtime blends the windows and makes the mask, as it does on a board.
namespace voxsmith {

/// Every output, on the inputs' grid.
std::vector<FloatMap> predict_in_windows(const Signature& model, const Predictor& predict,
                                         const std::vector<FloatMap>& inputs,
                                         const Preprocessing& preprocessing);

/// The class of each voxel: on the scan's own grid if the case has a placement.
FeatureMap<int32_t> predict_classes(const Preparer& preparer, const Predictor& predict,
                                    const WholeCase& whole);

/// On the same grid: the values that stand for the classes, or each channel's probability.
FloatMap predict_scan(const Preparer& preparer, const Predictor& predict, const WholeCase& whole,
                      ScanContent content);

struct BlendingCost {
  int64_t windows = 0;
  int64_t bytes = 0;  ///< The most that is held at once, if the scan is not taken in bands.
};

BlendingCost blending_cost(const Preparer& preparer, const WholeCase& whole);

}  // namespace voxsmith
