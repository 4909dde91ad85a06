// What is evaluated at import: shape arithmetic, and sums on weights. Also Cast, QuantizeLinear
// and DequantizeLinear, which may read feature maps too.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "onnx/limits.hpp"
#include "onnx/rules.hpp"

namespace voxsmith::onnx_io {
namespace {

using Number = long double;

/// Holds `value_at(index)` at each index, converted as Cast does, except that an integer that does
/// not fit is refused.
template <class ValueAt>
Constant computed(ElementType type, const Sizes& dims, ValueAt value_at) {
  const ElementFormat range = format_of(type);
  const int64_t count = element_count(dims);
  Constant constant{type, dims};
  for (int64_t index = 0; index < count; ++index) {
    Number value = value_at(index);
    if (is_real(type)) {
      constant.reals.push_back(static_cast<float>(value));
      continue;
    }
    value = type == ElementType::kBool ? Number(value != 0) : std::trunc(value);
    if (!(value >= range.least && value <= range.most)) {
      refuse_malformed(fmt::format("its result {} does not fit its type", double(value)));
    }
    constant.integers.push_back(static_cast<int64_t>(value));
  }
  return constant;
}

Number floored_modulo(Number a, Number b) {
  return a - std::floor(a / b) * b;
}

using Unary = Number (*)(Number);
using Binary = Number (*)(Number, Number);

const std::map<std::string_view, Unary> kUnary{
    {"Abs", [](Number a) { return std::abs(a); }},
    {"Ceil", [](Number a) { return std::ceil(a); }},
    {"Exp", [](Number a) { return std::exp(a); }},
    {"Floor", [](Number a) { return std::floor(a); }},
    {"Neg", [](Number a) { return -a; }},
    {"Not", [](Number a) { return Number(a == 0); }},
    {"Reciprocal", [](Number a) { return 1 / a; }},
    {"Relu", [](Number a) { return std::max<Number>(a, 0); }},
    {"Round", [](Number a) { return std::nearbyint(a); }},
    {"Sigmoid", [](Number a) { return 1 / (1 + std::exp(-a)); }},
    {"Sqrt", [](Number a) { return std::sqrt(a); }},
};

const std::map<std::string_view, Binary> kArithmetic{
    {"Add", [](Number a, Number b) { return a + b; }},
    {"Div", [](Number a, Number b) { return a / b; }},
    {"Max", [](Number a, Number b) { return std::max(a, b); }},
    {"Min", [](Number a, Number b) { return std::min(a, b); }},
    {"Mod", floored_modulo},
    {"Mul", [](Number a, Number b) { return a * b; }},
    {"Pow", [](Number a, Number b) { return std::pow(a, b); }},
    {"Sub", [](Number a, Number b) { return a - b; }},
    {"Sum", [](Number a, Number b) { return a + b; }},
};

const std::map<std::string_view, Binary> kLogic{
    {"And", [](Number a, Number b) { return Number(a != 0 && b != 0); }},
    {"Equal", [](Number a, Number b) { return Number(a == b); }},
    {"Greater", [](Number a, Number b) { return Number(a > b); }},
    {"GreaterOrEqual", [](Number a, Number b) { return Number(a >= b); }},
    {"Less", [](Number a, Number b) { return Number(a < b); }},
    {"LessOrEqual", [](Number a, Number b) { return Number(a <= b); }},
    {"Or", [](Number a, Number b) { return Number(a != 0 || b != 0); }},
};

/// Every input, repeated to the shape that they all broadcast to.
std::vector<Constant> broadcast_inputs(Site& site) {
  Sizes dims = site.dims(0);
  for (int index = 1; index < site.input_count(); ++index) {
    dims = broadcast_dims(dims, site.dims(index));
  }
  std::vector<Constant> inputs;
  for (int index = 0; index < site.input_count(); ++index) {
    site.reserve(dims);
    inputs.push_back(broadcast_to(site.constant(index), dims));
  }
  return inputs;
}

void fold_where(Site& site) {
  if (site.input_count() != 3) {
    refuse_malformed("it needs three inputs");
  }
  const std::vector<Constant> inputs = broadcast_inputs(site);
  const auto chosen = [&](int64_t index) {
    return inputs[inputs[0].at(index) != 0 ? 1 : 2].at(index);
  };
  site.define(computed(inputs[1].type, inputs[1].dims, chosen));
}

void fold_constant(Site& site) {
  if (const auto tensor = site.attribute<SharedConstant>("value")) {
    site.define(*tensor);
  } else if (const auto integers = site.attribute<Sizes>("value_ints")) {
    site.define(integer_list(*integers));
  } else if (const auto reals = site.attribute<std::vector<float>>("value_floats")) {
    site.define(real_constant({std::ssize(*reals)}, *reals));
  } else if (const auto integer = site.attribute<int64_t>("value_int")) {
    site.define(Constant{.type = ElementType::kInt64, .integers = {*integer}});
  } else {
    site.define(real_constant({}, {site.required<float>("value_float")}));
  }
}

void fold_constant_of_shape(Site& site) {
  const Sizes dims = site.integers(0);
  const auto given = site.attribute<SharedConstant>("value");
  const Constant value = given ? **given : real_constant({}, {0});
  if (value.size() != 1) {
    refuse_malformed("its value is not one number");
  }
  site.reserve(dims);
  site.define(rearranged(value, dims, Sizes(dims.size(), 0)));
}

void fold_shape(Site& site) {
  const Sizes dims = site.dims(0);
  const int64_t rank = std::ssize(dims);
  const auto bound = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = bound(site.integer("start", 0));
  const int64_t end = std::max(start, bound(site.integer("end", rank)));
  site.define(integer_list({dims.begin() + start, dims.begin() + end}));
}

void fold_size(Site& site) {
  site.define(Constant{.type = ElementType::kInt64, .integers = {element_count(site.dims(0))}});
}

Number scalar(const Site& site, int index) {
  if (site.constant(index).size() != 1) {
    refuse_malformed(fmt::format("its input {} is not one number", index));
  }
  return site.constant(index).at(0);
}

void fold_range(Site& site) {
  const Number start = scalar(site, 0);
  const Number step = scalar(site, 2);
  const Number steps = std::ceil((scalar(site, 1) - start) / step);
  if (!std::isfinite(steps)) {
    refuse_malformed("its range has no end");
  }
  const auto count = static_cast<int64_t>(std::clamp<Number>(steps, 0, kMaxTotalElements));
  site.reserve({count});
  const auto term = [&](int64_t index) { return start + step * index; };
  site.define(computed(site.constant(0).type, {count}, term));
}

void fold_product(Site& site) {
  const Constant& input = site.constant(0);
  if (input.dims.size() != 1 || site.integer("noop_with_empty_axes", 0) != 0) {
    throw Refusal("only the product of a whole list is supported", "Fold it before exporting");
  }
  checked_axes(site.integers("axes", 1).value_or(Sizes{}), 1);
  site.reserve(input.dims);
  Number product = 1;
  for (int64_t index = 0; index < input.size(); ++index) {
    product *= input.at(index);
  }
  const Sizes dims = site.integer("keepdims", 1) != 0 ? Sizes{1} : Sizes{};
  site.define(computed(input.type, dims, [&](int64_t) { return product; }));
}

void cast_to(Site& site, ElementType type) {
  if (!is_real(type) && !is_integer(type)) {
    throw Refusal("it casts to an unsupported type", "Export the model in float32");
  }
  if (type == ElementType::kBool && std::holds_alternative<Comparison>(site.value(0))) {
    site.define(site.value(0));
    return;
  }
  if (site.depends_on_sample(0)) {
    if (!is_real(type)) {
      throw Refusal("it casts a feature map to integers",
                    "Cut the model before this node with --outputs");
    }
    View view = site.any_view(0);
    if (view.quantization) {
      throw Refusal("it reads quantised integers", "Export the float model");
    }
    if (type != ElementType::kFloat) {
      site.note("casts to other real types are left out: the model is computed in float32");
    }
    view.type = type;
    site.define(view);
    return;
  }
  const Constant& input = site.constant(0);
  site.reserve(input.dims);
  if (is_real(type) && is_real(input.type)) {
    site.define(Constant{type, input.dims, input.reals});
  } else {
    site.define(computed(type, input.dims, [&](int64_t index) { return input.at(index); }));
  }
}

void cast(Site& site) {
  cast_to(site, static_cast<ElementType>(site.required<int64_t>("to")));
}

void cast_like(Site& site) {
  cast_to(site, site.depends_on_sample(1) ? site.any_view(1).type : site.constant(1).type);
}

/// A QuantizeLinear's or DequantizeLinear's scale or zero point, for each element of its input.
Constant quantization_parameter(Site& site, int index) {
  const Sizes dims = site.dims(0);
  Constant parameter = site.has_input(index) ? site.constant(index) : real_constant({}, {0});
  if (site.integer("block_size", 0) != 0) {
    throw Refusal("blocked quantisation is not supported", "Export the float model");
  }
  parameter.dims.assign(dims.size(), 1);
  if (parameter.size() != 1) {
    parameter.dims[checked_axis(site.integer("axis", 1), std::ssize(dims))] = parameter.size();
  }
  site.reserve(dims);
  return broadcast_to(parameter, dims);
}

ElementType quantized_type(const Site& site) {
  const auto named = static_cast<ElementType>(site.integer("output_dtype", 0));
  const ElementType fallback = named == ElementType::kUndefined ? ElementType::kUint8 : named;
  const ElementType type = site.has_input(2) ? site.constant(2).type : fallback;
  if (!is_integer(type)) {
    throw Refusal("it quantises to an unsupported type", "Export the float model");
  }
  return type;
}

void fold_quantize(Site& site) {
  const Constant& input = site.constant(0);
  const Constant scale = quantization_parameter(site, 1);
  const Constant zero_point = quantization_parameter(site, 2);
  const ElementType type = quantized_type(site);
  const ElementFormat range = format_of(type);
  site.define(computed(type, input.dims, [&](int64_t index) {
    const Number steps = std::nearbyint(float(input.at(index)) / float(scale.at(index)));
    return std::clamp<Number>(steps + zero_point.at(index), range.least, range.most);
  }));
}

void fold_dequantize(Site& site) {
  const Constant& input = site.constant(0);
  const Constant scale = quantization_parameter(site, 1);
  const Constant zero_point = quantization_parameter(site, 2);
  site.note("the model's quantised weights are widened to float and quantised again");
  site.define(computed(ElementType::kFloat, input.dims, [&](int64_t index) {
    return (input.at(index) - zero_point.at(index)) * scale.at(index);
  }));
}

Quantization map_quantization(const Site& site) {
  if (site.weights(1).size() != 1 || site.integer("block_size", 0) != 0) {
    throw Refusal("it has several scales for one feature map", "Export the float model");
  }
  const Quantization quantization{site.weights(1).reals[0],
                                  site.has_input(2) ? static_cast<float>(scalar(site, 2)) : 0};
  if (quantization.scale <= 0 || !std::isfinite(quantization.zero_point)) {
    refuse_malformed("its scale is not positive, or its zero point is not a number");
  }
  return quantization;
}

/// The rounding goes, but the saturation stays: quantisers drop a Relu that it implies.
void quantize(Site& site) {
  const Quantization quantization = map_quantization(site);
  const ElementType type = quantized_type(site);
  const ElementFormat range = format_of(type);
  const auto real = [&](int64_t integer) {
    return (static_cast<float>(integer) - quantization.zero_point) * quantization.scale;
  };
  View view = site.apply(Clip{real(range.least), real(range.most)}, site.view(0));
  view.type = type;
  view.quantization = quantization;
  site.note("QDQ scales are recalibrated; the ranges at which they saturate are kept");
  site.define(view);
}

void dequantize(Site& site) {
  const Quantization wanted = map_quantization(site);
  View view = site.any_view(0);
  // Integers that the user supplies are their own real values.
  const Quantization held = view.quantization.value_or(Quantization{});
  view.type = ElementType::kFloat;
  view.quantization.reset();
  if (held != wanted) {
    const float shift = (held.zero_point - wanted.zero_point) * wanted.scale;
    const float scale = wanted.scale / held.scale;
    view = apply_affine(site, view, {per_channel(view, scale), per_channel(view, shift)});
  }
  site.define(view);
}

}  // namespace

// saturate and round_mode concern only 8-bit real types, which are refused.
const std::vector<Rule> kConstantRules{

    {"And", "", nullptr, fold_elementwise},
    {"Cast", "to saturate round_mode", cast, cast},
    {"CastLike", "saturate round_mode", cast_like, cast_like},
    {"Ceil", "", nullptr, fold_elementwise},
    {"Constant", "value value_float value_floats value_int value_ints", nullptr, fold_constant},
    {"ConstantOfShape", "value", nullptr, fold_constant_of_shape},
    {"DequantizeLinear", "axis block_size output_dtype", dequantize, fold_dequantize},
    {"Equal", "", nullptr, fold_elementwise},
    {"Exp", "", nullptr, fold_elementwise},
    {"Floor", "", nullptr, fold_elementwise},
    {"Greater", "", compare_with_number, fold_elementwise},
    {"GreaterOrEqual", "", compare_with_number, fold_elementwise},
    {"Less", "", compare_with_number, fold_elementwise},
    {"LessOrEqual", "", compare_with_number, fold_elementwise},
    {"Mod", "fmod", nullptr, fold_elementwise},
    {"Not", "", nullptr, fold_elementwise},
    {"Or", "", nullptr, fold_elementwise},
    {"Pow", "", nullptr, fold_elementwise},
    {"QuantizeLinear", "axis block_size output_dtype saturate", quantize, fold_quantize},
    {"Range", "", nullptr, fold_range},
    {"Reciprocal", "", nullptr, fold_elementwise},
    {"ReduceProd", "axes keepdims noop_with_empty_axes", nullptr, fold_product},
    {"Round", "", nullptr, fold_elementwise},
    {"Shape", "start end", fold_shape, fold_shape},
    {"Size", "", fold_size, fold_size},
    {"Sqrt", "", nullptr, fold_elementwise},
    {"Where", "", clip_by_where, fold_where},
};

Sizes broadcast_dims(Sizes first, Sizes second) {
  if (first.size() < second.size()) {
    std::swap(first, second);
  }
  Sizes result = first;
  auto size = result.end() - std::ssize(second);
  for (const int64_t other : second) {
    if (*size != other && *size != 1 && other != 1) {
      refuse_malformed(
          fmt::format("the shapes {} and {} do not broadcast", to_text(first), to_text(second)));
    }
    *size = *size == 1 ? other : *size;
    ++size;
  }
  return result;
}

Constant broadcast_to(const Constant& constant, const Sizes& dims) {
  if (broadcast_dims(constant.dims, dims) != dims) {
    refuse_malformed(fmt::format("{} does not fill {}", to_text(constant.dims), to_text(dims)));
  }
  Sizes strides = strides_of(constant.dims);
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    strides[axis] = constant.dims[axis] == 1 ? 0 : strides[axis];
  }
  strides.insert(strides.begin(), dims.size() - strides.size(), 0);
  return rearranged(constant, dims, strides);
}

void fold_elementwise(Site& site) {
  const std::vector<Constant> inputs = broadcast_inputs(site);
  const Constant& first = inputs[0];
  if (const auto unary = kUnary.find(site.type()); unary != kUnary.end()) {
    const auto mapped = [&](int64_t index) { return unary->second(first.at(index)); };
    site.define(computed(first.type, first.dims, mapped));
    return;
  }
  const bool logical = kLogic.contains(site.type());
  Binary combine = (logical ? kLogic : kArithmetic).at(site.type());
  if (site.integer("fmod", 0) != 0) {
    combine = [](Number a, Number b) { return std::fmod(a, b); };
  }
  site.define(computed(logical ? ElementType::kBool : first.type, first.dims, [&](int64_t index) {
    Number value = first.at(index);
    for (const Constant& input : std::span(inputs).subspan(1)) {
      value = combine(value, input.at(index));
    }
    return value;
  }));
}

}  // namespace voxsmith::onnx_io
