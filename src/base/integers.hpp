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

constexpr bool has_bit(unsigned mask, int bit) {
  return (mask >> bit & 1) != 0;
}

/// Cuts 0 to `size` into `count` equal stretches, and lets `random` pick a place in one of them.
constexpr int64_t place_in_stretch(int64_t stretch, int64_t count, int64_t size, uint64_t random) {
  const int64_t first = stretch * size / count;
  return first + static_cast<int64_t>(random % ((stretch + 1) * size / count - first));
}

}  // namespace voxsmith
