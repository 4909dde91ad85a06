#include "data/sets/transforms.hpp"

#include "data/formats/runtime_voxels.hpp"
#include "resizer.h"

namespace voxsmith {
namespace {

/// `convert(source, target)` is false if it runs out of memory.
template <class Element>
FeatureMap<Element> channel_by_channel(const FeatureMap<Element>& map, const Dims& extent,
                                       const auto& convert) {
  const Shape shape{map.shape.channels, extent};
  FeatureMap<Element> result{shape, std::vector<Element>(shape.elements())};
  for (int64_t channel = 0; channel < shape.channels; ++channel) {
    require_allocated(convert(&map.values[channel * map.shape.positions()],
                              &result.values[channel * shape.positions()]));
  }
  return result;
}

}  // namespace

template <class Element>
FeatureMap<Element> cut(const FeatureMap<Element>& map, const Dims& origin, const Dims& extent) {
  return channel_by_channel(map, extent, [&](const Element* source, Element* target) {
    voxsmith_cut(source, map.shape.extent.data(), origin.data(), target, extent.data());
    return true;
  });
}
template FloatMap cut(const FloatMap&, const Dims&, const Dims&);
template FeatureMap<int32_t> cut(const FeatureMap<int32_t>&, const Dims&, const Dims&);

Dims centre_origin(const voxsmith_settings& settings, const Dims& whole, const Dims& box) {
  Dims origin{};
  for (int axis = 0; axis < 3; ++axis) {
    origin[axis] = voxsmith_crop_start(&settings, axis, whole[axis] - box[axis]);
  }
  return origin;
}

Dims resized_extent(const voxsmith_settings& settings, const Dims& extent) {
  Dims resized{};
  voxsmith_resized_extent(&settings, extent.data(), resized.data());
  return resized;
}

Dims resized_extent(const Preprocessing& preprocessing, const Dims& extent) {
  return resized_extent(*runtime_settings(preprocessing), extent);
}

FloatMap fitted(const voxsmith_settings& settings, FloatMap map, const Dims& extent,
                Interpolation interpolation) {
  if (map.shape.extent == extent && resized_extent(settings, extent) == extent) {
    return map;
  }
  return channel_by_channel(map, extent, [&](const float* source, float* target) {
    return voxsmith_fit(&settings, interpolation == Interpolation::kNearest, source,
                        map.shape.extent.data(), target, extent.data());
  });
}

FrameFitter::FrameFitter(const Preprocessing& preprocessing, const Shape& stored,
                         const Dims& extent)
    : resizer_(new voxsmith_resizer{}, [](voxsmith_resizer* resizer) {
        voxsmith_free_resizer(resizer);
        delete resizer;
      }) {
  const auto settings = runtime_settings(preprocessing);
  require_allocated(voxsmith_make_resizer(resizer_.get(), settings.get(), stored.channels,
                                          stored.extent.data(), extent.data()));
}

FloatMap FrameFitter::fitted(const Picture& picture) {
  const Shape shape{resizer_->channels, {1, resizer_->down.size, resizer_->across.size}};
  FloatMap frame{shape, std::vector<float>(shape.elements())};
  const voxsmith_pixels pixels{.kind = shape.channels == 1 ? PIXELS_UINT8 : PIXELS_RGB,
                               .top_left = picture.top_left,
                               .row_step = picture.row_step,
                               .column_step = picture.column_step};
  voxsmith_resize_frame(resizer_.get(), &pixels, frame.values.data());
  return frame;
}

int64_t FrameFitter::reads() const {
  return voxsmith_resizer_reads(resizer_.get());
}

void normalize_values(const voxsmith_settings& settings, FloatMap& map) {
  const int64_t positions = map.shape.positions();
  for (int64_t channel = 0; channel < map.shape.channels; ++channel) {
    voxsmith_scale_channel(&settings, channel, &map.values[channel * positions], positions);
  }
}

}  // namespace voxsmith
