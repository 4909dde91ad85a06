#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace voxsmith {

/// The value of an IEEE 754 half: a sign, 5 bits of exponent and 10 of fraction. It is exact.
inline float widen_float16(uint16_t bits) {
  constexpr int kBiasDifference = 127 - 15;
  const int exponent = (bits >> 10) & 0x1F;
  const int fraction = bits & 0x3FF;
  float magnitude = 0;
  if (exponent == 0x1F) {
    magnitude = fraction == 0 ? INFINITY : NAN;
  } else if (exponent == 0) {
    magnitude = std::ldexp(static_cast<float>(fraction), -24);
  } else {
    magnitude = std::bit_cast<float>((exponent + kBiasDifference) << 23 | fraction << 13);
  }
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

}  // namespace voxsmith
