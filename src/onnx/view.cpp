#include "onnx/view.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "onnx/refusal.hpp"

namespace voxsmith::onnx_io {
namespace {

/// The logical axis that runs over a stored axis, or -1.
int owner_of(const AxisGroups& groups, int stored_axis) {
  for (int axis = 0; axis < groups.size(); ++axis) {
    if (std::ranges::count(groups[axis], stored_axis) > 0) {
      return axis;
    }
  }
  return -1;
}

}  // namespace

int64_t View::size_of(int stored_axis) const {
  if (stored_axis == kBatch) {
    return batch;
  }
  return stored_axis == kChannel ? shape.channels : shape.extent[stored_axis - kDepth];
}

int64_t View::stride_of(int stored_axis) const {
  int64_t stride = 1;
  for (int place = kStoredAxes - 1; order[place] != stored_axis; --place) {
    stride *= size_of(order[place]);
  }
  return stride;
}

std::vector<int> View::significant_order() const {
  std::vector<int> axes(order.begin(), order.end());
  std::erase_if(axes, [&](int axis) { return size_of(axis) == 1; });
  return axes;
}

AxisGroups View::groups() const {
  const std::vector<int> stored = significant_order();
  auto next = stored.begin();
  AxisGroups result(dims.size());
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    int64_t covered = 1;
    while (covered < dims[axis] && next != stored.end()) {
      covered *= size_of(*next);
      result[axis].push_back(*next++);
    }
    if (covered != dims[axis]) {
      refuse_layout(
          fmt::format("its input was reshaped to {}, which splits an axis of the map, and "
                      "not as a channel or pixel shuffle does",
                      to_text(dims)));
    }
  }
  return result;
}

bool View::is_channel_axis(int logical_axis) const {
  return groups()[logical_axis] == std::vector<int>{kChannel};
}

View View::regrouped(TensorId new_tensor, const Shape& new_shape, const AxisGroups& groups) const {
  View view = *this;
  view.tensor = new_tensor;
  view.shape = new_shape;
  view.dims.clear();
  int place = 0;
  for (int axis = 0; axis < kStoredAxes; ++axis) {
    if (owner_of(groups, axis) < 0) {
      view.order.at(place++) = axis;
    }
  }
  for (const std::vector<int>& group : groups) {
    view.dims.push_back(1);
    for (const int axis : group) {
      view.order.at(place++) = axis;
      view.dims.back() *= view.size_of(axis);
    }
  }
  return view;
}

int claim_spatial_axis(AxisGroups& groups, int logical_axis) {
  std::vector<int>& group = groups[logical_axis];
  if (group.empty()) {
    // Prefer the axis that it would be in a plain channel-first or channel-last tensor.
    const bool channels_follow = owner_of(groups, kChannel) > logical_axis;
    const int usual = kStoredAxes - std::ssize(groups) + logical_axis + (channels_follow ? 1 : 0);
    for (const int axis : std::array<int, 4>{usual, kWidth, kHeight, kDepth}) {
      if (group.empty() && axis >= kDepth && axis <= kWidth && owner_of(groups, axis) < 0) {
        group.push_back(axis);
      }
    }
  }
  if (group.size() != 1 || group[0] < kDepth) {
    refuse_layout(fmt::format(
        "it works along axis {}, which is not one of the map's (at most three) spatial axes",
        logical_axis));
  }
  return group[0] - kDepth;
}

void claim_channel_axis(const View& view, AxisGroups& groups, int logical_axis) {
  std::vector<int>& group = groups[logical_axis];
  if (group.empty() && view.shape.channels == 1) {
    group.push_back(kChannel);
  }
  if (group != std::vector<int>{kChannel}) {
    refuse_layout(fmt::format("axis {} of its input {} is not the map's channel axis", logical_axis,
                              to_text(view.dims)));
  }
}

std::vector<float> per_channel(const View& view, float value) {
  return std::vector(view.shape.channels, value);
}

std::vector<float> per_channel(const View& view, const Sizes& dims,
                               const std::vector<float>& values) {
  const int64_t skipped = std::ssize(view.dims) - std::ssize(dims);
  for (int axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] != 1 && (skipped + axis < 0 || dims[axis] != view.dims[skipped + axis])) {
      throw Refusal(fmt::format("its constant {} does not broadcast into its input {}",
                                to_text(dims), to_text(view.dims)),
                    "Use one value, or one for each channel", true);
    }
  }
  std::vector<float> result = per_channel(view, values.front());
  if (all_are(values, values.front())) {
    return result;
  }

  const int64_t channel_stride = view.stride_of(kChannel);
  const Sizes view_strides = strides_of(view.dims);
  const Sizes own_strides = strides_of(dims);
  Sizes indices(view.shape.channels);
  for (int axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] == 1) {
      continue;
    }
    const int64_t stride = view_strides[skipped + axis];
    if (stride % channel_stride != 0 ||
        channel_stride * view.shape.channels % (stride * dims[axis]) != 0) {
      throw Refusal(
          fmt::format("its constant {} varies along more than the channels", to_text(dims)),
          "Use one value, or one for each channel", true);
    }
    for (int64_t channel = 0; channel < view.shape.channels; ++channel) {
      indices[channel] += channel * channel_stride / stride % dims[axis] * own_strides[axis];
    }
  }
  std::ranges::transform(indices, result.begin(), [&](int64_t index) { return values[index]; });
  return result;
}

}  // namespace voxsmith::onnx_io
