#pragma once

#include <array>
#include <optional>
#include <vector>

#include "ir/float/graph.hpp"
#include "onnx/constant.hpp"

/// Layout tracking. Transpose and Reshape move no data: they change how an ONNX value looks at a
/// tensor of the graph, and the operator that reads it next takes that into account.
namespace voxsmith::onnx_io {

/// The stored axes of a tensor. ONNX's own axes are called logical here.
enum StoredAxis : uint8_t { kBatch, kChannel, kDepth, kHeight, kWidth, kStoredAxes };

/// For each logical axis, the stored axes that it runs over, outermost first.
using AxisGroups = std::vector<std::vector<int>>;

/// The step and zero point of a QuantizeLinear whose DequantizeLinear is still to come.
struct Quantization {
  float scale = 1;
  float zero_point = 0;

  bool operator==(const Quantization&) const = default;
};

/// The stored axes, transposed to `order` and then reshaped to `dims`.
struct View {
  TensorId tensor = 0;
  int64_t batch = 1;
  Shape shape;
  std::array<int, kStoredAxes> order{kBatch, kChannel, kDepth, kHeight, kWidth};
  Sizes dims;
  ElementType type = ElementType::kFloat;
  std::optional<Quantization> quantization;

  int64_t size_of(int stored_axis) const;

  /// How far one step along a stored axis moves in the logical array.
  int64_t stride_of(int stored_axis) const;

  /// `order` without the axes of size 1, which are the same wherever they stand.
  std::vector<int> significant_order() const;

  /// Leaves out stored axes of size 1. Refuses a view that cuts a stored axis in two.
  AxisGroups groups() const;

  /// Whether a logical axis runs over several channels, and over nothing else.
  bool is_channel_axis(int logical_axis) const;

  /// The same value type and batch on another tensor, whose axes are arranged as `groups`.
  View regrouped(TensorId new_tensor, const Shape& new_shape, const AxisGroups& groups) const;
};

/// The spatial axis, 0 to 2, that a logical axis runs over. A logical axis of size 1 is given a
/// spare one, which is entered in `groups`. Refuses any other axis.
int claim_spatial_axis(AxisGroups& groups, int logical_axis);

/// Enters the channel axis in `groups`. Refuses unless the logical axis runs over it alone.
void claim_channel_axis(const View& view, AxisGroups& groups, int logical_axis);

/// One value for each channel, from an array that is broadcast against the view. Refuses one that
/// varies along anything else.
std::vector<float> per_channel(const View& view, const Sizes& dims,
                               const std::vector<float>& values);
std::vector<float> per_channel(const View& view, float value);  ///< The same for all.

}  // namespace voxsmith::onnx_io
