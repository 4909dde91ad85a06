#pragma once

#include <cstdint>

namespace voxsmith {

/// What lies behind the engine's AXI ports.
struct MemorySystem {
  int64_t contiguous_bytes = 0;  ///< The most that a driver can allocate for a bundle.
  double peak_mb_per_s = 0;
};

}  // namespace voxsmith
