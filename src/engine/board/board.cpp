#include "engine/board/board.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.hpp"
#include "engine/board/ddr_model.hpp"
#include "engine/isa/instructions.hpp"

namespace voxsmith {
namespace {

constexpr int64_t kMostLanes = 128;
constexpr int64_t kMostRingEntries = 32768;

/// Checks the values of one board, and names each by its key in the board file.
class Limits {
 public:
  explicit Limits(const std::string& subject) : subject_(subject) {}

  template <class Number>
  void require(bool holds, std::string_view key, Number value, const std::string& remedy) const {
    if (!holds) {
      throw InputError(subject_, fmt::format("{} cannot be {}", key, value), remedy);
    }
  }

  void between(std::string_view key, double value, double least, double most) const {
    require(value >= least && value <= most, key, value,
            fmt::format("Use a value from {} to {}", least, most));
  }

  void multiple(std::string_view key, int64_t value, int64_t step) const {
    require(value % step == 0, key, value, fmt::format("Use a multiple of {}", step));
  }

  void one_of(std::string_view key, int64_t value, const std::vector<int64_t>& choices) const {
    require(std::ranges::count(choices, value) > 0, key, value,
            fmt::format("Use {}", fmt::join(choices, " or ")));
  }

 private:
  const std::string& subject_;
};

void validate_engine(const EngineConfig& engine, const Limits& limits) {
  limits.between("engine.lanes", engine.lanes, 1, kMostLanes);
  limits.require(!engine.double_rate || engine.lanes % 2 == 0, "engine.lanes", engine.lanes,
                 "At the double rate lanes share their DSPs in pairs: use an even number");
  limits.one_of("engine.access_words", engine.access_words, {8, 16});
  limits.between("engine.buffer_words", engine.buffer_words, kLeastBufferWords,
                 int64_t{1} << isa::kAddressBits);
  limits.multiple("engine.buffer_words", engine.buffer_words, kRamDepth * engine.banks());
  limits.between("engine.ring_entries", engine.ring_entries, kRamDepth, kMostRingEntries);
  limits.multiple("engine.ring_entries", engine.ring_entries, kRamDepth);
  limits.between("engine.ports", engine.ports, 1, kMostPorts);
  limits.one_of("engine.port_bytes", engine.port_bytes, {8, 16});
  // Longer bursts are illegal on AXI3, and halve the bandwidth of three Zynq UltraScale+ ports.
  limits.one_of("engine.burst_beats", engine.burst_beats,
                {64 / engine.port_bytes, 128 / engine.port_bytes});
  limits.one_of("engine.outstanding", engine.outstanding, {2, 4, 8, 16, kMostOutstanding});
}

void validate_memory(const MemorySystem& memory, const Limits& limits) {
  limits.one_of("memory.port_bytes", memory.port_bytes, {8, 16, 32, 64});
  limits.between("memory.outstanding", memory.outstanding, 1, kMostOutstanding);
  limits.between("memory.contiguous_bytes", memory.contiguous_bytes, 4096, int64_t{1} << 39);
  limits.between("memory.peak_mb_per_s", memory.peak_mb_per_s, 1, 1e7);
  limits.one_of("memory.access_bytes", memory.access_bytes, {8, 16, 32, 64, 128});
  limits.between("memory.read_efficiency", memory.read_efficiency, 0.05, 1);
  limits.between("memory.write_efficiency", memory.write_efficiency, 0.05, 1);
  limits.between("memory.read_latency_ns", memory.read_latency_ns, 0, 1e4);
  limits.between("memory.write_latency_ns", memory.write_latency_ns, 0, 1e4);
  limits.between("memory.turnaround_ns", memory.turnaround_ns, 0, 1e4);
}

void validate_resources(const Resources& available, const Limits& limits) {
  constexpr double kMost = 1e9;
  limits.between("available.dsp", available.dsp, 1, kMost);
  limits.between("available.bram", available.bram, 1, kMost);
  limits.between("available.uram", available.uram, 0, kMost);
  limits.between("available.lut", available.lut, 1, kMost);
  limits.between("available.ff", available.ff, 1, kMost);
}

}  // namespace

int64_t EngineConfig::banks() const {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::max(lanes, access_words))));
}

int64_t EngineConfig::positions_in_pass(bool depthwise) const {
  return depthwise ? isa::depthwise_lanes(lanes, banks()) : lanes;
}

void validate_board(const Board& board, const std::string& subject) {
  const Limits limits(subject);
  const EngineConfig& engine = board.engine;
  const MemorySystem& memory = board.memory;
  validate_engine(engine, limits);
  validate_memory(memory, limits);
  validate_resources(board.available, limits);
  limits.between("clock_mhz", board.clock_mhz, 1, 1000);
  limits.between("engines", board.engines, 1, 64);
  limits.between("host.step_us", board.host.step_us, 0, 1e6);
  limits.between("host.value_ns", board.host.value_ns, 0, 1e6);
  limits.between("host.resize_ns", board.host.resize_ns, 0, 1e6);
  limits.between("host.pack_ns", board.host.pack_ns, 0, 1e6);
  limits.between("host.unpack_ns", board.host.unpack_ns, 0, 1e6);
  limits.require(engine.ports <= std::ssize(memory.ports), "engine.ports", engine.ports,
                 fmt::format("Use no more than the {} in memory.ports", memory.ports.size()));
  limits.require(engine.port_bytes <= memory.port_bytes, "engine.port_bytes", engine.port_bytes,
                 fmt::format("The board's ports are {} bytes wide at most", memory.port_bytes));
  limits.require(!engine.buffer_in_uram || board.available.uram > 0, "engine.buffer_in_uram", true,
                 "The device has no URAM: set it to false");
  limits.require(!engine.double_rate || board.family != Family::kEcp5, "engine.double_rate", true,
                 "It needs Xilinx DSPs: set it to false");
}

int64_t host_step_cycles(const Board& board, int64_t values) {
  const double microseconds = board.host.step_us + board.host.value_ns * values / 1000;
  return std::llround(microseconds * board.clock_mhz);
}

}  // namespace voxsmith
