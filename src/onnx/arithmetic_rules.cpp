// Elementwise arithmetic on feature maps.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "onnx/rules.hpp"

namespace voxsmith::onnx_io {
namespace {

View with_rank(View view, size_t rank) {
  if (view.dims.size() < rank) {
    view.dims.insert(view.dims.begin(), rank - view.dims.size(), 1);
  }
  return view;
}

/// Whether broadcasting the stored tensors pairs the same elements as broadcasting the views.
bool layouts_agree(const View& whole, const View& part) {
  if (whole.dims == part.dims) {
    return whole.shape == part.shape && whole.significant_order() == part.significant_order();
  }
  const AxisGroups whole_groups = whole.groups();
  const AxisGroups part_groups = part.groups();
  for (size_t axis = 0; axis < whole.dims.size(); ++axis) {
    if (part.dims[axis] != 1 && whole_groups[axis] != part_groups[axis]) {
      return false;
    }
  }
  return std::ranges::all_of(part.significant_order(),
                             [&](int axis) { return part.size_of(axis) == whole.size_of(axis); });
}

/// A feature map and a constant, in either order.
struct MixedOperands {
  View map;
  std::vector<float> constant;  ///< For each channel.
  bool map_first;
};

/// A map of one channel is repeated for a constant that has several, as for several CT windows.
View with_channels_of(Site& site, const View& map, const Constant& constant) {
  const auto longest = std::ranges::max_element(constant.dims);
  const int64_t axis = std::ssize(map.dims) - (constant.dims.end() - longest);
  const bool repeats = map.shape.channels == 1 && constant.size() > 1 &&
                       *longest == constant.size() && axis > 0 && map.dims[axis] == 1;
  return repeats ? mix_channels(site, map, static_cast<int>(axis), std::vector(*longest, Sizes{0}))
                 : map;
}

MixedOperands mixed_operands(Site& site) {
  const int map_index = site.depends_on_sample(0) ? 0 : 1;
  View map = site.view(map_index);
  const Constant& constant = site.weights(1 - map_index);
  map = with_channels_of(site, with_rank(map, constant.dims.size()), constant);
  return {map, per_channel(map, constant.dims, constant.reals), map_index == 0};
}

bool both_are_maps(const Site& site) {
  if (site.input_count() != 2) {
    throw Refusal("only two inputs are supported", "Write it as several operators");
  }
  return site.depends_on_sample(0) && site.depends_on_sample(1);
}

void add(Site& site) {
  if (continues_gelu(site)) {
    return;
  }
  if (both_are_maps(site)) {
    site.define(combine_maps(site, Add{}, site.view(0), site.view(1)));
    return;
  }
  const auto [map, shift, map_first] = mixed_operands(site);
  site.define(apply_affine(site, map, {per_channel(map, 1), shift}));
}

void sum(Site& site) {
  if (site.input_count() == 2) {
    add(site);
    return;
  }
  View total = site.view(0);
  for (int index = 1; index < site.input_count(); ++index) {
    total = combine_maps(site, Add{}, total, site.view(index));
  }
  site.define(total);
}

void negate(Site& site) {
  site.define(apply_scale(site, site.view(0), -1));
}

void subtract(Site& site) {
  // x - x is one way of writing zeros.
  if (site.reads_twice() && begin_mosaic(site)) {
    return;
  }
  if (both_are_maps(site)) {
    site.define(
        combine_maps(site, Add{}, site.view(0), apply_scale(site, site.view(1), -1, "/negate")));
    return;
  }
  auto [map, shift, map_first] = mixed_operands(site);
  const float sign = map_first ? 1 : -1;
  std::ranges::transform(shift, shift.begin(), [&](float value) { return -sign * value; });
  site.define(apply_affine(site, map, {per_channel(map, sign), shift}));
}

void multiply(Site& site) {
  if (continues_gelu(site)) {
    return;
  }
  if (both_are_maps(site)) {
    site.define(combine_maps(site, Multiply{}, site.view(0), site.view(1)));
    return;
  }
  if (takes_running_mean(site)) {
    return;
  }
  const auto [map, scale, map_first] = mixed_operands(site);
  site.define(apply_affine(site, map, {scale, per_channel(map, 0)}));
}

void divide(Site& site) {
  if (site.depends_on_sample(1)) {
    throw Refusal("it divides by a feature map, which the engine cannot do",
                  "Divide by a constant, or cut the model before this node with --outputs");
  }
  if (continues_gelu(site) || takes_running_mean(site)) {
    return;
  }
  auto [map, scale, map_first] = mixed_operands(site);
  std::ranges::transform(scale, scale.begin(), [](float divisor) { return 1 / divisor; });
  site.define(apply_affine(site, map, {scale, per_channel(map, 0)}));
}

/// Max or Min with a constant, which is how some converters write Relu6 or an intensity window.
void bound(Site& site) {
  if (both_are_maps(site)) {
    throw Refusal("it is only supported between a feature map and a constant",
                  "Cut the model before this node with --outputs");
  }
  const auto [map, limits, map_first] = mixed_operands(site);
  const auto clip_at = [&](float limit) {
    return site.type() == "Max" ? Clip{limit, INFINITY} : Clip{-INFINITY, limit};
  };
  if (all_are(limits, limits[0])) {
    site.define(site.apply(clip_at(limits[0]), map));
    return;
  }
  // A clip has one limit for all channels, so each channel's is moved to zero and back.
  Affine shift{per_channel(map, 1), limits};
  std::ranges::transform(limits, shift.shift.begin(), std::negate());
  const View clipped = site.apply(clip_at(0), apply_affine(site, map, shift, "/shift"), "/clip");
  site.define(apply_affine(site, clipped, {per_channel(map, 1), limits}));
}

}  // namespace

const std::vector<Rule> kArithmeticRules{
    {"Add", "", add, fold_elementwise},      {"Div", "", divide, fold_elementwise},
    {"Max", "", bound, fold_elementwise},    {"Min", "", bound, fold_elementwise},
    {"Mul", "", multiply, fold_elementwise}, {"Neg", "", negate, fold_elementwise},
    {"Sub", "", subtract, fold_elementwise}, {"Sum", "", sum, fold_elementwise},
};

void compare_with_number(Site& site) {
  if (both_are_maps(site) || site.weights(site.depends_on_sample(0) ? 1 : 0).size() != 1) {
    throw Refusal("it is only supported between a feature map and one number",
                  "Cut the model before this node with --outputs");
  }
  const auto [map, bounds, map_first] = mixed_operands(site);
  site.define(Comparison{map, bounds[0], site.type().starts_with("Less") == map_first});
}

void clip_by_where(Site& site) {
  if (std::holds_alternative<Unknown>(site.value(0))) {
    throw Skipped();
  }
  const auto* test = std::get_if<Comparison>(&site.value(0));
  const int map_index = site.depends_on_sample(1) ? 1 : 2;
  const auto clips = [&] {
    const View map = site.view(map_index);
    const std::vector<float>& numbers = site.weights(3 - map_index).reals;
    return map.tensor == test->map.tensor && layouts_agree(map, test->map) &&
           broadcast_dims(map.dims, site.dims(3 - map_index)) == map.dims &&
           all_are(numbers, test->bound);
  };
  if (test == nullptr || site.depends_on_sample(1) == site.depends_on_sample(2) || !clips()) {
    throw Refusal(
        "it is only supported for clipping a feature map at the number it is compared with",
        "Cut the model before this node with --outputs");
  }
  const bool keeps_below = test->below == (map_index == 1);
  site.define(site.apply(keeps_below ? Clip{-INFINITY, test->bound} : Clip{test->bound, INFINITY},
                         test->map));
}

View combine_maps(Site& site, Operator op, View first, View second) {
  const Sizes dims = broadcast_dims(first.dims, second.dims);
  first = with_rank(first, dims.size());
  second = with_rank(second, dims.size());
  if (first.dims != dims) {
    std::swap(first, second);
  }
  if (first.dims != dims) {
    throw Refusal(
        fmt::format("it broadcasts both {} and {}", to_text(first.dims), to_text(second.dims)),
        "Expand one of them first");
  }
  if (!layouts_agree(first, second)) {
    refuse_layout("its two inputs have their channels or spatial axes in different places");
  }
  first.tensor = site.emit(std::move(op), {first.tensor, second.tensor}, first.shape);
  return first;
}

View apply_scale(Site& site, const View& input, float scale, std::string_view suffix) {
  return apply_affine(site, input, {per_channel(input, scale), per_channel(input, 0)}, suffix);
}

View apply_affine(Site& site, const View& input, Affine affine, std::string_view suffix) {
  const auto finite = [](float value) { return std::isfinite(value); };
  if (!std::ranges::all_of(affine.scale, finite) || !std::ranges::all_of(affine.shift, finite)) {
    throw Refusal("it scales or shifts by NaN or infinity",
                  "Look for a zero divisor or a negative variance in the model");
  }
  return site.apply(std::move(affine), input, suffix);
}

}  // namespace voxsmith::onnx_io
