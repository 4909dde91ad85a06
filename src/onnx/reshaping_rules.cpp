// Operators that only change how a value is looked at.

#include <fmt/format.h>

#include <algorithm>

#include "onnx/rules.hpp"

namespace voxsmith::onnx_io {
namespace {

void define_reshaped(Site& site, Sizes dims) {
  const auto* mosaic = std::get_if<Mosaic>(&site.value(0));
  if (const auto still = mosaic != nullptr ? reshaped(*mosaic, dims) : std::nullopt) {
    site.reserve(still->cells.dims);
    site.define(*still);
    return;
  }
  if (site.depends_on_sample(0)) {
    View view = site.any_view(0);
    view.dims = std::move(dims);
    site.define(view);
    return;
  }
  site.reserve(dims);
  Constant constant = site.constant(0);
  constant.dims = std::move(dims);
  site.define(std::move(constant));
}

void identity(Site& site) {
  site.define(site.value(0));
}

void reshape(Site& site) {
  const Sizes wanted = site.integers(1);
  const Sizes input = site.dims(0);
  const bool zero_copies = site.integer("allowzero", 0) == 0;
  Sizes dims = wanted;
  for (size_t axis = 0; axis < std::min(dims.size(), input.size()); ++axis) {
    dims[axis] = dims[axis] == 0 && zero_copies ? input[axis] : dims[axis];
  }
  const auto none_negative = [&] {
    return std::ranges::all_of(dims, [](int64_t size) { return size >= 0; });
  };
  if (const auto rest = std::ranges::find(dims, -1); rest != dims.end()) {
    *rest = 1;
    *rest = none_negative() ? element_count(input) / std::max<int64_t>(element_count(dims), 1) : -1;
  }
  if (!none_negative() || element_count(dims) != element_count(input)) {
    refuse_malformed(fmt::format("it cannot reshape {} to {}", to_text(input), to_text(wanted)));
  }
  define_reshaped(site, dims);
}

void flatten(Site& site) {
  const Sizes input = site.dims(0);
  const int64_t rank = std::ssize(input);
  const int64_t given = site.integer("axis", 1);
  const int64_t axis = given == rank ? rank : checked_axis(given, rank);
  define_reshaped(site, {element_count(std::span(input).first(axis)),
                         element_count(std::span(input).subspan(axis))});
}

void squeeze(Site& site) {
  const Sizes input = site.dims(0);
  const std::vector<int> axes =
      checked_axes(site.integers("axes", 1).value_or(Sizes{}), std::ssize(input));
  Sizes dims;
  for (int axis = 0; axis < input.size(); ++axis) {
    const bool removed = axes.empty() ? input[axis] == 1 : std::ranges::count(axes, axis) > 0;
    if (!removed) {
      dims.push_back(input[axis]);
    } else if (input[axis] != 1) {
      refuse_malformed(fmt::format("it cannot squeeze axis {} of {}", axis, to_text(input)));
    }
  }
  define_reshaped(site, dims);
}

void unsqueeze(Site& site) {
  Sizes dims = site.dims(0);
  const Sizes given = site.has_input(1) ? site.integers(1) : site.required<Sizes>("axes");
  const int64_t rank = std::ssize(dims) + std::ssize(given);
  check_result_rank(rank);
  std::vector<int> axes = checked_axes(given, rank);
  std::ranges::sort(axes);
  for (const int axis : axes) {
    dims.insert(dims.begin() + axis, 1);
  }
  define_reshaped(site, dims);
}

void transpose(Site& site) {
  try {
    const View input = site.any_view(0);
    const std::vector<int> permutation = permutation_of(site);
    const std::optional<View> shuffle = shuffled(site, input, permutation);
    site.define(shuffle ? *shuffle : transposed(input, permutation));
  } catch (const Refusal&) {
    // It moves parts of an axis, as a channel shuffle of each frame does.
    if (!begin_mosaic(site)) {
      throw;
    }
  }
}

void fold_transpose(Site& site) {
  const Constant& input = site.constant(0);
  site.reserve(input.dims);
  site.define(transposed(input, permutation_of(site)));
}

}  // namespace

const std::vector<Rule> kReshapingRules{
    {"Flatten", "axis", flatten, flatten},
    {"Identity", "", identity, identity},
    {"Reshape", "allowzero", reshape, reshape},
    {"Squeeze", "axes", squeeze, squeeze},
    {"Transpose", "perm", transpose, fold_transpose},
    {"Unsqueeze", "axes", unsqueeze, unsqueeze},
};

std::vector<int> permutation_of(const Site& site) {
  const int64_t rank = std::ssize(site.dims(0));
  const Sizes reversed = sequence(rank - 1, rank, -1);
  const Sizes given = site.attribute<Sizes>("perm").value_or(reversed);
  if (std::ssize(given) != rank) {
    refuse_malformed(fmt::format("{} is not an order of {} axes", to_text(given), rank));
  }
  return checked_axes(given, rank);
}

View transposed(const View& input, const std::vector<int>& permutation) {
  const AxisGroups groups = input.groups();
  AxisGroups permuted;
  for (const int axis : permutation) {
    permuted.push_back(groups[axis]);
  }
  return input.regrouped(input.tensor, input.shape, permuted);
}

}  // namespace voxsmith::onnx_io
