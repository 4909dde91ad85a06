#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "onnx/rules.hpp"

namespace voxsmith::onnx_io {
namespace {

void relu(Site& site) {
  site.define(site.apply(Clip{}, site.view(0)));
}

float clip_bound(const Site& site, std::string_view name, int index, float fallback) {
  float bound = site.attribute<float>(name).value_or(fallback);
  if (site.has_input(index)) {
    const Constant& given = site.constant(index);
    bound = given.size() == 1 ? static_cast<float>(given.at(0)) : NAN;
  }
  if (std::isnan(bound) || bound == -fallback) {
    refuse_malformed(fmt::format("its {} is not one finite number", name));
  }
  // Exporters write the largest float for "no bound".
  return bound == std::copysign(std::numeric_limits<float>::max(), fallback) ? fallback : bound;
}

void clip(Site& site) {
  const float max = clip_bound(site, "max", 2, INFINITY);
  const float min = std::min(clip_bound(site, "min", 1, -INFINITY), max);
  site.define(site.apply(Clip{min, max}, site.view(0)));
}

void leaky_relu(Site& site) {
  const float slope = site.real("alpha", 0.01F);
  const View input = site.view(0);
  site.define(site.apply(Leaky{per_channel(input, slope)}, input));
}

void absolute(Site& site) {
  const View input = site.view(0);
  site.define(site.apply(Leaky{per_channel(input, -1)}, input));
}

void parametric_relu(Site& site) {
  const Constant& slopes = site.weights(1);
  const View input = site.view(0);
  site.define(site.apply(Leaky{per_channel(input, slopes.dims, slopes.reals)}, input));
}

void define_curve(Site& site, const Curve& curve) {
  site.define(site.apply(curve, site.view(0)));
}

template <Curve::Kind Kind>
void plain_curve(Site& site) {
  define_curve(site, {Kind});
}

void hard_sigmoid(Site& site) {
  define_curve(site, {Curve::kHardSigmoid, site.real("alpha", 0.2F), site.real("beta", 0.5F)});
}

void elu(Site& site) {
  define_curve(site, {Curve::kElu, site.real("alpha", 1)});
}

void selu(Site& site) {
  const float gamma = site.real("gamma", 1.05070102F);
  const View elu = site.apply(Curve{Curve::kElu, site.real("alpha", 1.67326319F)}, site.view(0));
  site.define(apply_scale(site, elu, gamma, "/gamma"));
}

void swish(Site& site) {
  const float alpha = site.real("alpha", 1);
  const View scaled = apply_scale(site, site.view(0), alpha, "/alpha");
  const View gated = site.apply(Curve{Curve::kSwish}, scaled);
  site.define(apply_scale(site, gated, 1 / alpha, "/over_alpha"));
}

void gelu(Site& site) {
  if (site.text("approximate", "none") != "none") {
    throw Refusal("its attribute 'approximate' is not supported", "Use the exact form of Gelu");
  }
  define_curve(site, {Curve::kGelu});
}

void softmax(Site& site) {
  const View input = site.view(0);
  const bool one_axis = site.opset() >= 13;
  const int axis = checked_axis(site.integer("axis", one_axis ? -1 : 1), std::ssize(input.dims));
  View seen = input;
  if (!one_axis) {
    // Older opsets flatten everything from the axis on.
    seen.dims.resize(axis);
    seen.dims.push_back(element_count(std::span(input.dims).subspan(axis)));
  }
  AxisGroups groups = seen.groups();
  claim_channel_axis(seen, groups, axis);
  site.define(site.apply(Softmax{}, input));
}

void dropout(Site& site) {
  if (site.has_input(2) && site.integers(2) != Sizes{0}) {
    throw Refusal("it is in training mode", "Call model.eval() before exporting");
  }
  site.define(site.value(0));
}

}  // namespace

const std::vector<Rule> kActivationRules{
    {"Abs", "", absolute, fold_elementwise},
    {"Clip", "min max", clip},
    {"Dropout", "ratio seed", dropout, dropout},
    {"Elu", "alpha", elu},
    {"Erf", "", begin_gelu},
    {"Gelu", "approximate", gelu},
    {"HardSigmoid", "alpha beta", hard_sigmoid},
    {"HardSwish", "", plain_curve<Curve::kHardSwish>},
    {"LeakyRelu", "alpha", leaky_relu},
    {"PRelu", "", parametric_relu},
    {"Relu", "", relu, fold_elementwise},
    {"Selu", "alpha gamma", selu},
    {"Sigmoid", "", plain_curve<Curve::kSigmoid>, fold_elementwise},
    {"Softmax", "axis", softmax},
    {"Swish", "alpha", swish},
    {"Tanh", "", plain_curve<Curve::kTanh>},
};

}  // namespace voxsmith::onnx_io
