#pragma once

#include "onnx/import.hpp"
#include "onnx/model.hpp"
#include "onnx/site.hpp"

/// The two ends of a model: from ONNX's declarations to the graph's ports.
namespace voxsmith::onnx_io {

/// An input's shape with its batch axis, and with every symbolic axis bound. `given` may be null.
Sizes bind_input(const Declaration& input, const Sizes* given);

/// In place of a channel axis, for a 2D network that is given a clip's frames: [T, C, H, W], or
/// [N, T x 3, H, W].
constexpr int kFramesInBatch = -1;
constexpr int kFramesInChannels = -2;
/// Stands for "no axis" as an input's channel axis: the input is one channel.
constexpr int kNoChannelAxis = 0;

/// Adds an input whose channels run along one of its axes, and whose other axes are spatial.
void add_input(Translation& translation, const Declaration& input, const Sizes& dims,
               int channel_axis);

/// `output` has only a name if it is a tensor inside the model.
void add_output(Translation& translation, const Declaration& output);

/// Marks the ports of each state, and moves them to the ends of the graph's lists, or lists a
/// blocker. A model whose outputs are all state also gives the first of them to its user.
void mark_states(Translation& translation, const std::vector<StatePorts>& states);

}  // namespace voxsmith::onnx_io
