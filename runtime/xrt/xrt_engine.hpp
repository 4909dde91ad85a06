#pragma once

#include <experimental/xrt_ip.h>
#include <experimental/xrt_xclbin.h>
#include <xrt/xrt_bo.h>
#include <xrt/xrt_device.h>

#include <map>
#include <string>

#include "voxsmith.h"

namespace voxsmith {

/// One instance of the kernel, and its HBM channels, as the runtime's platform.
class XrtEngine {
 public:
  /// Throws what XRT throws.
  XrtEngine(const xrt::device& device, const xrt::uuid& design, const xrt::xclbin::ip& instance);
  XrtEngine(const XrtEngine&) = delete;
  XrtEngine& operator=(const XrtEngine&) = delete;

  /// Its platform and its allocator are set, so voxsmith_bring_up can take the place of open().
  voxsmith_engine& engine() { return engine_; }
  voxsmith_status open();

  /// The engine's last error, after XRT's own if there was one.
  std::string take_error();

 private:
  template <auto Method, class Result, class... Arguments>
  static Result guarded(void* context, Arguments... arguments);

  uint32_t read_register(uint32_t offset);
  void write_register(uint32_t offset, uint32_t value);
  template <xclBOSyncDirection Direction>
  bool sync(size_t address, size_t bytes);
  uint8_t* allocate(size_t bytes, size_t* address);
  void release(size_t address);

  std::string name_;
  xrt::device device_;
  xrt::ip registers_;
  xrt::memory_group channels_;
  std::map<size_t, xrt::bo> buffers_;  ///< By their address on the card.
  std::string xrt_error_;
  voxsmith_engine engine_{};
};

}  // namespace voxsmith
