#pragma once

#include "graph/graph.hpp"

namespace voxsmith {

FloatMap convolve_float(const Conv& conv, const FloatMap& input, const Shape& output);

}  // namespace voxsmith
