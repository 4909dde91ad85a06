#include "onnx/resize.hpp"

#include <algorithm>
#include <cmath>

namespace voxsmith::onnx_io {
namespace {

// In float, as runtimes compute it, so that ties between two neighbours fall the same way.
float source_coordinate(std::string_view mode, float index, float input, float output,
                        float scale) {
  if (mode == "asymmetric") {
    return index / scale;
  }
  if (mode == "align_corners") {
    return output == 1 ? 0 : index * (input - 1) / (output - 1);
  }
  const float centre = (index + 0.5F) / scale;
  if (mode == "tf_half_pixel_for_nn") {
    return centre;
  }
  if (mode == "half_pixel_symmetric") {
    return input / 2 * (1 - output / (scale * input)) + centre - 0.5F;
  }
  return mode == "pytorch_half_pixel" && output == 1 ? 0 : centre - 0.5F;
}

float nearest(std::string_view mode, float coordinate) {
  if (mode == "round_prefer_floor") {
    return std::ceil(coordinate - 0.5F);
  }
  if (mode == "round_prefer_ceil") {
    return std::round(coordinate);
  }
  return mode == "ceil" ? std::ceil(coordinate) : std::floor(coordinate);
}

}  // namespace

std::vector<Resample::Tap> resize_taps(const ResizeMode& mode, int64_t input, int64_t output,
                                       float scale) {
  const auto from = static_cast<float>(input);
  const auto to = static_cast<float>(output);
  std::vector<Resample::Tap> taps;
  for (int64_t index = 0; index < output; ++index) {
    float coordinate = source_coordinate(mode.coordinates, static_cast<float>(index), from, to,
                                         scale != 0 ? scale : to / from);
    coordinate = std::clamp(coordinate, 0.0F, from - 1);
    if (mode.interpolation != "linear") {
      coordinate = nearest(mode.interpolation, coordinate);
    }
    const float whole = std::floor(coordinate);
    taps.push_back({static_cast<int64_t>(whole), coordinate - whole});
  }
  return taps;
}

std::optional<ResizeMode> common_resize_mode(const Graph& graph, std::span<const Node> nodes) {
  for (const std::string_view interpolation : kInterpolations) {
    // The last mode is no longer part of ONNX.
    for (const std::string_view coordinates : std::span(kCoordinateModes).first(5)) {
      const ResizeMode mode{coordinates, interpolation};
      const bool by_scales = std::get<Resample>(nodes[0].op).scale != 0;
      const bool matches = std::ranges::all_of(nodes, [&](const Node& node) {
        const auto& resample = std::get<Resample>(node.op);
        const int64_t size = graph.tensors[node.inputs[0]].extent[resample.axis];
        return (resample.scale != 0) == by_scales &&
               resize_taps(mode, size, std::ssize(resample.taps), resample.scale) == resample.taps;
      });
      if (matches) {
        return mode;
      }
    }
  }
  return std::nullopt;
}

}  // namespace voxsmith::onnx_io
