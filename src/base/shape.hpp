#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace voxsmith {

/// One value for each of depth, height and width, in that order.
using Dims = std::array<int64_t, 3>;

constexpr int64_t volume(const Dims& dims) {
  return dims[0] * dims[1] * dims[2];
}

/// One sample's feature map. A 2D map has depth 1; a vector has 1x1x1 positions.
struct Shape {
  int64_t channels = 0;
  Dims extent{1, 1, 1};

  int64_t positions() const { return volume(extent); }
  int64_t elements() const { return channels * positions(); }
  bool operator==(const Shape&) const = default;
};

/// One sample's values, stored [C][D][H][W].
template <class Element>
struct FeatureMap {
  Shape shape;
  std::vector<Element> values;

  bool operator==(const FeatureMap&) const = default;
};

using FloatMap = FeatureMap<float>;
using Int8Map = FeatureMap<int8_t>;

/// An array of any rank in C order, as users see their data.
struct Array {
  std::vector<int64_t> dims;
  std::vector<float> values;
};

}  // namespace voxsmith
