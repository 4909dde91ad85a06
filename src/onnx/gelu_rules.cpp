// Gelu as opsets before 20 spell it: x * (1 + Erf(x / sqrt(2))) / 2, multiplied in any order.

#include <cmath>
#include <numbers>

#include "onnx/rules.hpp"

namespace voxsmith::onnx_io {
namespace {

/// A value that is a map times one number.
struct Multiple {
  TensorId map = 0;
  double factor = 1;
};

Multiple as_multiple(const Site& site, TensorId tensor) {
  Multiple found{tensor};
  for (const Node* node = site.producer(tensor); node != nullptr; node = site.producer(found.map)) {
    const auto* affine = std::get_if<Affine>(&node->op);
    if (affine == nullptr || !all_are(affine->shift, 0) ||
        !all_are(affine->scale, affine->scale[0])) {
      break;
    }
    found = {node->inputs[0], found.factor * affine->scale[0]};
  }
  return found;
}

/// Files round sqrt(2), so a factor that is meant to be 1 or 2 misses by that much.
View scaled(Site& site, const View& view, double factor, std::string_view suffix) {
  constexpr double kRounding = 1e-6;
  const bool is_whole = std::abs(factor - std::round(factor)) < kRounding * std::abs(factor);
  const auto scale = static_cast<float>(is_whole ? std::round(factor) : factor);
  return apply_scale(site, view, scale, suffix);
}

/// For any u, u * (1 + Erf(u)) is sqrt(2) * Gelu(sqrt(2) * u).
void multiply_by_map(Site& site, const ErfTerm& term, View map) {
  const Multiple inner = as_multiple(site, term.input.tensor);
  const Multiple outer = as_multiple(site, map.tensor);
  if (term.gain != term.offset || inner.map != outer.map || map.dims != term.input.dims ||
      map.significant_order() != term.input.significant_order()) {
    refuse_erf();
  }
  map.tensor = inner.map;
  const View gelu = site.apply(Curve{Curve::kGelu},
                               scaled(site, map, std::numbers::sqrt2 * inner.factor, "/inner"));
  site.define(
      scaled(site, gelu, std::numbers::sqrt2 * term.gain * outer.factor / inner.factor, "/outer"));
}

}  // namespace

void refuse_erf() {
  throw Refusal("it reads an Erf, which is only supported as part of a Gelu",
                "Write the activation as x * (1 + Erf(x / sqrt(2))) / 2, or as Gelu");
}

void begin_gelu(Site& site) {
  site.define(ErfTerm{site.view(0)});
}

bool continues_gelu(Site& site) {
  const auto is_term = [&](int index) {
    return site.has_input(index) && std::holds_alternative<ErfTerm>(site.value(index));
  };
  if (site.input_count() != 2 || (!is_term(0) && !is_term(1))) {
    return false;
  }
  const int other = is_term(0) ? 1 : 0;
  ErfTerm term = std::get<ErfTerm>(site.value(1 - other));
  if (site.type() == "Mul" && site.depends_on_sample(other)) {
    multiply_by_map(site, term, site.view(other));
    return true;
  }
  if (site.depends_on_sample(other) || site.weights(other).size() != 1 ||
      site.dims(other).size() > term.input.dims.size()) {
    refuse_erf();
  }
  const float number = site.weights(other).reals[0];
  const bool adds = site.type() == "Add" || site.type() == "Sum";
  const float factor = adds ? 1 : site.type() == "Div" ? 1 / number : number;
  term.gain *= factor;
  term.offset = term.offset * factor + (adds ? number : 0);
  site.define(term);
  return true;
}

}  // namespace voxsmith::onnx_io
