// Operators that join, pick or repeat elements.

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/integers.hpp"
#include "onnx/limits.hpp"
#include "onnx/rules.hpp"

namespace voxsmith::onnx_io {
namespace {

/// The view's groups, where the axis runs over the channels and then perhaps over more.
AxisGroups groups_led_by_channels(const View& view, int axis) {
  AxisGroups groups = view.groups();
  if (view.shape.channels == 1) {
    groups[axis].insert(groups[axis].begin(), kChannel);
  }
  if (groups[axis].empty() || groups[axis][0] != kChannel ||
      std::ranges::count(groups[axis], kBatch) > 0) {
    refuse_layout(
        fmt::format("it joins along axis {}, which is not the channels or a spatial axis", axis));
  }
  return groups;
}

/// An axis of size 1 is taken to be the channels if there is only one channel.
bool joins_positions(const Site& site, int axis) {
  for (int index = 0; index < site.input_count(); ++index) {
    if (!site.depends_on_sample(index)) {
      continue;
    }
    const View input = site.view(index);
    const std::vector<int> group = input.groups()[axis];
    if (group.empty() ? input.shape.channels > 1 : group.size() == 1 && group[0] >= kDepth) {
      return true;
    }
  }
  return false;
}

/// Pads each input with zeros to the joint size, and adds them up.
View concat_positions(Site& site, int axis) {
  int64_t total = 0;
  for (int index = 0; index < site.input_count(); ++index) {
    total += site.dims(index)[axis];
  }
  std::optional<View> sum;
  for (int64_t index = 0, end = 0; index < site.input_count(); ++index) {
    const int input = static_cast<int>(index);
    const int64_t begin = std::exchange(end, end + site.dims(input)[axis]);
    if (!is_all_zeros(site, input)) {
      const View padded =
          apply_pad(site, site.view(input), {{axis, {begin, total - end}}}, 0, "/pad");
      sum = sum ? combine_maps(site, Add{}, *sum, padded) : padded;
    }
  }
  return sum.value();
}

void concat(Site& site) {
  const int axis = concat_axis(site);
  bool has_zeros = false;
  for (int index = 0; index < site.input_count(); ++index) {
    has_zeros = has_zeros || is_all_zeros(site, index);
  }
  if (has_zeros && begin_mosaic(site)) {
    return;
  }
  if (site.input_count() == 1) {
    site.define(site.view(0));
    return;
  }
  if (joins_positions(site, axis)) {
    site.define(concat_positions(site, axis));
    return;
  }
  const View first = site.view(0);
  const AxisGroups groups = groups_led_by_channels(first, axis);
  Shape shape{0, first.shape.extent};
  std::vector<TensorId> inputs;
  for (int index = 0; index < site.input_count(); ++index) {
    const View input = site.view(index);
    if (groups_led_by_channels(input, axis) != groups || input.shape.extent != shape.extent) {
      refuse_layout("its inputs are maps of different extents or layouts");
    }
    shape.channels += input.shape.channels;
    inputs.push_back(input.tensor);
  }
  site.define(first.regrouped(site.emit(Concat{}, inputs, shape), shape, groups));
}

void fold_concat(Site& site) {
  const int axis = concat_axis(site);
  std::vector<const Constant*> parts;
  for (int index = 0; index < site.input_count(); ++index) {
    parts.push_back(&site.constant(index));
    if (is_real(parts.back()->type) != is_real(parts[0]->type)) {
      refuse_malformed("its inputs have different types");
    }
    site.reserve(site.dims(index));
  }
  site.define(join_constants(parts, axis));
}

Cut cut_of(int axis, int64_t size, int64_t start, int64_t end, int64_t step) {
  if (step == 0) {
    refuse_malformed("its step is 0");
  }
  step = std::clamp(step, -size - 1, size + 1);
  start = start < 0 ? start + size : start;
  end = end < 0 ? end + size : end;
  if (step > 0) {
    start = std::clamp<int64_t>(start, 0, size);
    end = std::clamp<int64_t>(end, start, size);
    return {axis, start, step, ceil_div(end - start, step)};
  }
  start = std::min(std::max<int64_t>(start, 0), size - 1);
  end = std::clamp<int64_t>(end, -1, start);
  return {axis, start, step, ceil_div(start - end, -step)};
}

std::vector<Cut> cuts_of_slice(const Site& site) {
  const Sizes starts = site.integers("starts", 1).value_or(Sizes{});
  const Sizes ends = site.integers("ends", 2).value_or(Sizes{});
  const Sizes leading = sequence(0, std::ssize(starts));
  const Sizes steps = site.has_input(4) ? site.integers(4) : Sizes(starts.size(), 1);
  const Sizes dims = site.dims(0);
  const std::vector<int> axes =
      checked_axes(site.integers("axes", 3).value_or(leading), std::ssize(dims));
  if (ends.size() != starts.size() || axes.size() != starts.size() ||
      steps.size() != starts.size()) {
    refuse_malformed("its starts, ends, axes and steps differ in number");
  }
  std::vector<Cut> cuts;
  for (size_t i = 0; i < axes.size(); ++i) {
    cuts.push_back(cut_of(axes[i], dims[axes[i]], starts[i], ends[i], steps[i]));
  }
  return cuts;
}

/// Picks indices along an axis.
View pick(Site& site, const View& input, int axis, const Sizes& indices) {
  site.reserve({std::ssize(indices), kElementsPerTap});
  if (input.is_channel_axis(axis)) {
    std::vector<Sizes> sources;
    for (const int64_t index : indices) {
      sources.push_back({index});
    }
    return mix_channels(site, input, axis, sources);
  }
  Resample picked;
  for (const int64_t index : indices) {
    picked.taps.push_back({index});
  }
  return apply_resample(site, input, axis, picked);
}

/// Spatial cuts with a step of 1 become one crop.
View cut_map(Site& site, const std::vector<Cut>& cuts) {
  View view = site.view(0);
  std::map<int, Margin> crops;
  for (const Cut& cut : cuts) {
    const int64_t size = view.dims[cut.axis];
    if (cut.step == 1 && cut.count == size) {
      continue;
    }
    if (cut.step == 1 && !view.is_channel_axis(cut.axis)) {
      crops[cut.axis] = {-cut.start, cut.start + cut.count - size};
      continue;
    }
    site.reserve({cut.count, kElementsPerTap});
    view = pick(site, view, cut.axis, sequence(cut.start, cut.count, cut.step));
  }
  return apply_pad(site, view, crops, 0);
}

void define_cut(Site& site, const std::vector<Cut>& cuts, int output) {
  if (site.depends_on_sample(0)) {
    site.define(cut_map(site, cuts), output);
  } else {
    Constant part = cut_constant(site.constant(0), cuts);
    site.reserve(part.dims);
    site.define(std::move(part), output);
  }
}

void slice(Site& site) {
  define_cut(site, cuts_of_slice(site), 0);
}

std::vector<Cut> parts_of_split(const Site& site) {
  const Sizes dims = site.dims(0);
  const int axis = checked_axis(site.integer("axis", 0), std::ssize(dims));
  const int64_t parts = site.output_count();
  const int64_t even = ceil_div(dims[axis], parts);
  Sizes sizes(parts, even);
  sizes.back() = dims[axis] - even * (parts - 1);
  sizes = site.integers("split", 1).value_or(sizes);
  if (std::ssize(sizes) != parts || site.integer("num_outputs", parts) != parts) {
    refuse_malformed("it has another number of parts than of outputs");
  }
  std::vector<Cut> cuts;
  int64_t start = 0;
  for (int part = 0; part < parts; ++part) {
    if (sizes[part] < 0 || sizes[part] > dims[axis] - start) {
      refuse_malformed(fmt::format("it cannot split {} into {}", dims[axis], to_text(sizes)));
    }
    cuts.push_back({axis, start, 1, sizes[part]});
    start += sizes[part];
  }
  return cuts;
}

void split(Site& site) {
  int output = 0;
  for (const Cut& cut : parts_of_split(site)) {
    define_cut(site, {cut}, output++);
  }
}

void gather(Site& site) {
  Sizes indices = site.integers(1);
  const Sizes input = site.dims(0);
  const int axis = checked_axis(site.integer("axis", 0), std::ssize(input));
  for (int64_t& index : indices) {
    if (index < -input[axis] || index >= input[axis]) {
      refuse_malformed(fmt::format("its index {} is outside {}", index, to_text(input)));
    }
    index += index < 0 ? input[axis] : 0;
  }
  Sizes dims = site.dims(1);
  dims.insert(dims.begin(), input.begin(), input.begin() + axis);
  dims.insert(dims.end(), input.begin() + axis + 1, input.end());

  if (site.depends_on_sample(0)) {
    View view = pick(site, site.view(0), axis, indices);
    view.dims = dims;
    site.define(view);
    return;
  }
  site.reserve(dims);
  const Constant& source = site.constant(0);
  const int64_t inner = strides_of(input)[axis];
  const int64_t outer = element_count(std::span(input).first(axis));
  Constant result{source.type, dims};
  for (int64_t row = 0; row < outer; ++row) {
    for (const int64_t index : indices) {
      result.append(source, (row * input[axis] + index) * inner, inner);
    }
  }
  site.define(std::move(result));
}

/// The whole axis, so many times over.
View repeat(Site& site, const View& view, int axis, int64_t times) {
  const int64_t size = view.dims[axis];
  site.reserve({size, times, kElementsPerTap});
  Sizes indices(size * times);
  for (int64_t index = 0; index < std::ssize(indices); ++index) {
    indices[index] = index % size;
  }
  // A single channel has no axis of its own. It is taken to come first, or else last.
  const int usual = view.dims.size() > 1 && view.dims[1] == 1 ? 1 : std::ssize(view.dims) - 1;
  if (view.shape.channels == 1 && size == 1 && axis == usual) {
    return mix_channels(site, view, axis, std::vector<Sizes>(times, {0}));
  }
  return pick(site, view, axis, indices);
}

void tile(Site& site) {
  const Sizes times = site.integers(1);
  const Sizes input = site.dims(0);
  if (times.size() != input.size()) {
    refuse_malformed(fmt::format("it cannot repeat {} by {}", to_text(input), to_text(times)));
  }
  if (site.depends_on_sample(0)) {
    View view = site.view(0);
    for (int axis = 0; axis < times.size(); ++axis) {
      view = times[axis] == 1 ? view : repeat(site, view, axis, times[axis]);
    }
    site.define(view);
    return;
  }
  Sizes dims;
  Sizes pairs;
  Sizes strides;
  site.reserve(times);
  for (size_t axis = 0; axis < input.size(); ++axis) {
    dims.push_back(input[axis] * times[axis]);
    pairs.insert(pairs.end(), {times[axis], input[axis]});
    strides.insert(strides.end(), {0, strides_of(input)[axis]});
  }
  site.reserve(dims);
  Constant result = rearranged(site.constant(0), pairs, strides);
  result.dims = dims;
  site.define(std::move(result));
}

void expand(Site& site) {
  const Sizes dims = broadcast_dims(site.dims(0), site.integers(1));
  if (!site.depends_on_sample(0)) {
    site.reserve(dims);
    site.define(broadcast_to(site.constant(0), dims));
    return;
  }
  View view = site.view(0);
  check_result_rank(std::ssize(dims));
  view.dims.insert(view.dims.begin(), dims.size() - view.dims.size(), 1);
  for (int axis = 0; axis < dims.size(); ++axis) {
    if (view.dims[axis] != dims[axis]) {
      view = repeat(site, view, axis, dims[axis]);
    }
  }
  site.define(view);
}

}  // namespace

const std::vector<Rule> kSelectionRules{
    {"Concat", "axis", concat, fold_concat},
    {"Expand", "", expand, expand},
    {"Gather", "axis", gather, gather},
    {"Slice", "starts ends axes", slice, slice},
    {"Split", "axis split num_outputs", split, split},
    {"Tile", "", tile, tile},
};

std::vector<Cut> cuts_of(const Site& site, int output) {
  return site.type() == "Slice" ? cuts_of_slice(site)
                                : std::vector{parts_of_split(site).at(output)};
}

Constant cut_constant(const Constant& input, const std::vector<Cut>& cuts) {
  Sizes dims = input.dims;
  Sizes strides = strides_of(dims);
  int64_t first = 0;
  for (const Cut& cut : cuts) {
    first += cut.start * strides[cut.axis];
    strides[cut.axis] *= cut.step;
    dims[cut.axis] = cut.count;
  }
  return rearranged(input, dims, strides, first);
}

int concat_axis(const Site& site) {
  Sizes first = site.dims(0);
  const int axis = checked_axis(site.required<int64_t>("axis"), std::ssize(first));
  for (int index = 1; index < site.input_count(); ++index) {
    const Sizes dims = site.dims(index);
    first[axis] = dims.size() == first.size() ? dims[axis] : 0;
    if (dims != first) {
      refuse_malformed(fmt::format("it cannot join {} and {} along axis {}", to_text(site.dims(0)),
                                   to_text(dims), axis));
    }
  }
  return axis;
}

Constant join_constants(const std::vector<const Constant*>& parts, int axis) {
  Constant result{parts[0]->type, parts[0]->dims};
  result.dims[axis] = 0;
  for (const Constant* part : parts) {
    result.dims[axis] += part->dims[axis];
  }
  const int64_t outer = element_count(std::span(result.dims).first(axis));
  for (int64_t row = 0; row < outer; ++row) {
    for (const Constant* part : parts) {
      result.append(*part, row * (part->size() / outer), part->size() / outer);
    }
  }
  return result;
}

}  // namespace voxsmith::onnx_io
