#pragma once

#include <memory>

#include "base/shape.hpp"
#include "data/formats/video.hpp"
#include "data/sets/preprocessing.hpp"

struct voxsmith_resizer;

/// The runtime's steps of preprocessing, on whole maps.
namespace voxsmith {

enum class Interpolation : uint8_t { kLinear, kNearest };

/// Resizes by the settings, and takes the centre at `extent`.
FloatMap fitted(const voxsmith_settings& settings, FloatMap map, const Dims& extent,
                Interpolation interpolation);

/// Resizes and crops decoded frames, as a board's stream does.
class FrameFitter {
 public:
  /// For frames of the channels, height and width of `stored`, and an input of `extent`.
  FrameFitter(const Preprocessing& preprocessing, const Shape& stored, const Dims& extent);

  FloatMap fitted(const Picture& picture);
  /// The stored values that a frame takes reading.
  int64_t reads() const;

 private:
  std::shared_ptr<voxsmith_resizer> resizer_;
};

/// The box that starts at `origin`. It is zero where it leaves the map.
template <class Element>
FeatureMap<Element> cut(const FeatureMap<Element>& map, const Dims& origin, const Dims& extent);

/// Where the centre crop starts.
Dims centre_origin(const voxsmith_settings& settings, const Dims& whole, const Dims& box);

/// `extent` after the resize setting.
Dims resized_extent(const voxsmith_settings& settings, const Dims& extent);
Dims resized_extent(const Preprocessing& preprocessing, const Dims& extent);

/// The clip, intensity, scale, mean and deviation settings.
void normalize_values(const voxsmith_settings& settings, FloatMap& map);

}  // namespace voxsmith
