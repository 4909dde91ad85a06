#pragma once

#include <cstdint>

namespace voxsmith {

/// Rounds towards minus infinity. The divisor is positive.
constexpr int64_t floor_div(int64_t value, int64_t divisor) {
  return value >= 0 ? value / divisor : -((-value + divisor - 1) / divisor);
}

/// Rounds towards plus infinity. The divisor is positive.
constexpr int64_t ceil_div(int64_t value, int64_t divisor) {
  return -floor_div(-value, divisor);
}

constexpr int64_t round_up(int64_t value, int64_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

}  // namespace voxsmith
