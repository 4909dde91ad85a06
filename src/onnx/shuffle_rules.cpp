// Pixel and channel shuffles: a Transpose of a map whose channel axis has been cut into factors.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <ranges>

#include "engine/isa/weights.hpp"
#include "onnx/rules.hpp"

namespace voxsmith::onnx_io {
namespace {

/// Of a view [batch, two factors of the channels or more, the spatial axes], the first spatial
/// axis. 0 for any other view.
int first_spatial_axis(const View& view) {
  const auto rank = static_cast<int>(view.dims.size());
  for (int count = std::min(3, rank - 3); count > 0; --count) {
    Dims extent{1, 1, 1};
    std::copy_n(view.dims.rbegin(), count, extent.rbegin());
    if (extent == view.shape.extent && view.dims[0] == view.batch &&
        std::ranges::is_sorted(view.significant_order())) {
      return rank - count;
    }
  }
  return 0;
}

void depth_to_space(Site& site) {
  const auto size = site.required<int64_t>("blocksize");
  const std::string mode = site.text("mode", "DCR");
  View view = site.view(0);
  const Sizes dims = view.dims;
  if (dims.size() != 4 || size < 1 || size > isa::kMostKernel || dims[1] % (size * size) != 0 ||
      (mode != "DCR" && mode != "CRD")) {
    refuse_malformed(fmt::format("it cannot make blocks of {} in the mode '{}' from {}", size, mode,
                                 to_text(dims)));
  }
  const int64_t channels = dims[1] / (size * size);
  view.dims = mode == "CRD" ? Sizes{dims[0], channels, size, size, dims[2], dims[3]}
                            : Sizes{dims[0], size, size, channels, dims[2], dims[3]};
  std::optional<View> result = shuffled(
      site, view, mode == "CRD" ? std::vector{0, 1, 4, 2, 5, 3} : std::vector{0, 3, 4, 1, 5, 2});
  if (!result && size > 1) {
    refuse_layout("its input is not a map with the channels first");
  }
  view = result.value_or(view);
  view.dims = {dims[0], channels, dims[2] * size, dims[3] * size};
  site.define(view);
}

}  // namespace

const std::vector<Rule> kShuffleRules{{"DepthToSpace", "blocksize mode", depth_to_space}};

std::optional<View> shuffled(Site& site, const View& input, const std::vector<int>& permutation) {
  const int spatial = first_spatial_axis(input);
  const auto rank = static_cast<int>(input.dims.size());
  const auto is_spatial = [&](int axis) { return axis >= spatial; };
  const auto is_factor = [&](int axis) { return !is_spatial(axis) && input.dims[axis] > 1; };
  auto spatial_axes = permutation | std::views::filter(is_spatial);
  if (spatial == 0 || permutation[0] != 0 || !std::ranges::is_sorted(spatial_axes) ||
      std::ranges::count_if(permutation | std::views::drop(1), is_factor) < 2) {
    return std::nullopt;
  }
  // A factor joins the spatial axis that it follows, or else stays among the channels. Either way,
  // the factors in their new order number the output channel and then the kernel's tap.
  Shape shape{1, input.shape.extent};
  Dims kernel{1, 1, 1};
  Sizes factors;
  Sizes factor_strides;
  View result = input;
  int64_t* joined = &shape.channels;
  for (int place = 1; place < rank; ++place) {
    const int axis = permutation[place];
    result.dims[place] = input.dims[axis];
    if (is_spatial(axis)) {
      joined = &kernel[3 - rank + axis];
    } else {
      *joined *= input.dims[axis];
      factors.push_back(input.dims[axis]);
      factor_strides.push_back(strides_of(input.dims)[axis] / input.shape.positions());
    }
  }
  const int64_t inputs = input.shape.channels;
  if (std::ranges::max(kernel) > isa::kMostKernel || inputs > isa::kMostInputChannels) {
    throw Refusal(fmt::format("it shuffles by more than the engine's limit of {}, or more than {} "
                              "channels",
                              isa::kMostKernel, isa::kMostInputChannels),
                  "Shuffle in several steps");
  }
  site.reserve({inputs, inputs});
  const Sizes sources = rearranged(sequence(0, inputs), factors, factor_strides);
  const int64_t taps = volume(kernel);
  Conv conv{{{.kernel = kernel, .stride = kernel}, 1, taps > 1},
            std::vector<float>(inputs * inputs),
            std::vector<float>(shape.channels)};
  for (int64_t index = 0; index < inputs; ++index) {
    conv.weights[(index / taps * inputs + sources[index]) * taps + index % taps] = 1;
  }
  std::ranges::transform(shape.extent, kernel, shape.extent.begin(), std::multiplies());
  site.note(
      "a pixel or channel shuffle becomes a convolution of ones and zeros, which is counted and "
      "pruned like any other");
  result.tensor = site.emit(std::move(conv), {input.tensor}, shape);
  result.shape = shape;
  std::iota(result.order.begin(), result.order.end(), 0);
  return result;
}

}  // namespace voxsmith::onnx_io
