#include "xrt_engine.hpp"

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <thread>
#include <utility>

namespace voxsmith {
namespace {

constexpr int64_t kLongestSleepNs = 50'000;

/// The xclbin says "kernel:instance", and xrt::ip's documented form is "kernel:{instance}".
std::string braced(std::string name) {
  return name.insert(name.find(':') + 1, "{") + "}";
}

/// A range of channels is listed one by one, and then, with a higher index, as one group. Only in
/// the group can a buffer be larger than a channel.
xrt::memory_group channels_of(const xrt::xclbin::ip& instance) {
  int32_t group = -1;
  for (const xrt::xclbin::mem& memory : instance.get_arg(0).get_mems()) {
    group = std::max(group, memory.get_index());
  }
  if (group < 0) {
    throw std::runtime_error(instance.get_name() + " is connected to no memory");
  }
  return static_cast<xrt::memory_group>(group);
}

int64_t now_ns(void*) {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void wait_ns(void*, int64_t nanoseconds) {
  std::this_thread::sleep_for(std::chrono::nanoseconds(std::min(nanoseconds, kLongestSleepNs)));
}

}  // namespace

/// An exception cannot pass through C. A zero in its place makes the runtime give up.
template <auto Method, class Result, class... Arguments>
Result XrtEngine::guarded(void* context, Arguments... arguments) {
  auto* self = static_cast<XrtEngine*>(context);
  try {
    return (self->*Method)(arguments...);
  } catch (const std::exception& error) {
    self->xrt_error_ = error.what();
    return Result();
  }
}

XrtEngine::XrtEngine(const xrt::device& device, const xrt::uuid& design,
                     const xrt::xclbin::ip& instance)
    : name_(instance.get_name()),
      device_(device),
      registers_(device, design, braced(name_)),
      channels_(channels_of(instance)) {
  voxsmith_platform& platform = engine_.platform;
  platform.context = this;
  platform.read_register = guarded<&XrtEngine::read_register>;
  platform.write_register = guarded<&XrtEngine::write_register>;
  platform.flush = guarded<&XrtEngine::sync<XCL_BO_SYNC_BO_TO_DEVICE>>;
  platform.invalidate = guarded<&XrtEngine::sync<XCL_BO_SYNC_BO_FROM_DEVICE>>;
  platform.now_ns = now_ns;
  platform.wait_ns = wait_ns;
  engine_.allocate = guarded<&XrtEngine::allocate>;
  engine_.release = guarded<&XrtEngine::release>;
}

voxsmith_status XrtEngine::open() {
  const voxsmith_engine given = engine_;
  const voxsmith_status status = voxsmith_open(&engine_, &given.platform);
  engine_.allocate = given.allocate;
  engine_.release = given.release;
  return status;
}

std::string XrtEngine::take_error() {
  const std::string cause = std::exchange(xrt_error_, "");
  return name_ + ": " + (cause.empty() ? "" : "XRT says: " + cause + ". So ") + engine_.error;
}

uint32_t XrtEngine::read_register(uint32_t offset) {
  return registers_.read_register(offset);
}

void XrtEngine::write_register(uint32_t offset, uint32_t value) {
  registers_.write_register(offset, value);
}

/// The runtime works in the host's copy of a buffer, as it would in a cache.
template <xclBOSyncDirection Direction>
bool XrtEngine::sync(size_t address, size_t bytes) {
  auto& [start, buffer] = *std::prev(buffers_.upper_bound(address));
  buffer.sync(Direction, bytes, address - start);
  return true;
}

uint8_t* XrtEngine::allocate(size_t bytes, size_t* address) {
  xrt::bo buffer(device_, bytes, xrt::bo::flags::normal, channels_);
  auto* memory = buffer.map<uint8_t*>();
  *address = buffer.address();
  buffers_[*address] = buffer;
  return memory;
}

void XrtEngine::release(size_t address) {
  buffers_.erase(address);
}

}  // namespace voxsmith
