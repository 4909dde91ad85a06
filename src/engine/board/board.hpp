#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/isa/specification.hpp"

namespace voxsmith {

enum class Family : uint8_t { kXilinx7, kUltraScalePlus, kEcp5 };

struct Resources {
  int64_t dsp = 0;
  int64_t bram = 0;  ///< BRAM36, or the ECP5's 18 Kb blocks.
  int64_t uram = 0;
  int64_t lut = 0;
  int64_t ff = 0;

  Resources operator*(int64_t copies) const {
    return {dsp * copies, bram * copies, uram * copies, lut * copies, ff * copies};
  }
  bool operator==(const Resources&) const = default;
};

/// Block RAMs are this deep at their widest.
constexpr int64_t kRamDepth = 512;
constexpr int64_t kLeastBufferWords = 8192;

/// The RTL's parameters, which are also the compiler's limits.
struct EngineConfig {
  int64_t lanes = 0;         ///< Positions computed at once, with 64 multipliers each.
  int64_t buffer_words = 0;  ///< A multiple of kRamDepth * banks(), at least kLeastBufferWords.
  int64_t ring_entries = 0;  ///< A multiple of kRamDepth.
  int64_t access_words = 8;  ///< Words in one buffer access by DMA or the vector unit: 8 or 16.
  int64_t ports = 1;         ///< AXI masters, 1 to 4. Bursts take turns on them.
  int64_t port_bytes = 8;    ///< 8 or 16.
  int64_t burst_beats = 16;  ///< Bursts never cross a multiple of this; 64 or 128 bytes in all.
  int64_t outstanding = 8;   ///< Bursts in flight on each port, in each direction.
  bool buffer_in_uram = false;
  /// The array's DSPs run at twice the clock, and two lanes share those of one.
  bool double_rate = false;

  /// The smallest power of two that is at least `lanes` and `access_words`.
  int64_t banks() const;
  isa::Pipeline pipeline() const { return {banks(), double_rate}; }
  int64_t positions_in_pass(bool depthwise) const;
  bool operator==(const EngineConfig&) const = default;
};

/// What lies behind one engine's AXI ports. Times are in nanoseconds, so they hold at any clock.
struct MemorySystem {
  /// The vendor's names for the ports, in the order that an engine takes them.
  std::vector<std::string> ports;
  int64_t port_bytes = 8;        ///< The widest that a port can be.
  int64_t outstanding = 8;       ///< Bursts that a port accepts in each direction.
  int64_t contiguous_bytes = 0;  ///< The most that a driver can allocate for a bundle.
  double peak_mb_per_s = 0;
  int64_t access_bytes = 8;  ///< The DRAM moves whole, aligned accesses of this size.
  /// The share of the peak that refresh and row changes leave.
  double read_efficiency = 1;
  double write_efficiency = 1;
  double read_latency_ns = 0;   ///< From an address to its first beat, when all is idle.
  double write_latency_ns = 0;  ///< From the DRAM taking a burst to its response.
  double turnaround_ns = 0;     ///< The mean loss when the DRAM changes direction.

  bool operator==(const MemorySystem&) const = default;
};

/// What the board's processor takes, on one thread. The defaults are assumed of a Cortex-A9.
struct HostCost {
  double step_us = 20;   ///< Noticing that the engine is done, cache upkeep, and starting it again.
  double value_ns = 20;  ///< For each value that a step in the middle of an inference reads.
  double resize_ns = 15;  ///< For each stored value that resizing and cropping read.
  double pack_ns = 40;    ///< For each byte of the engine's input: scaling, quantising and packing.
  double unpack_ns = 15;  ///< For each byte of its output.
  bool measured = false;  ///< The board's benchmark gave those three.

  bool operator==(const HostCost&) const = default;
};

struct Board {
  std::string name;
  std::string description;
  Family family = Family::kXilinx7;
  std::string part;
  double clock_mhz = 100;
  int64_t engines = 1;  ///< Copies of the engine, each with a memory system of its own.
  Resources available;
  EngineConfig engine;
  MemorySystem memory;
  HostCost host;

  bool operator==(const Board&) const = default;
};

std::vector<std::string> builtin_board_names();

/// A built-in board by name, or a TOML file by path. Throws InputError.
Board load_board(const std::string& name_or_path);

/// `subject` names the text's origin in errors.
Board parse_board(const std::string& toml, const std::string& subject);
std::string format_board(const Board& board);

/// Throws InputError, naming `subject`, if the RTL cannot be built with the engine's parameters.
/// Also checks the clock, the memory system, and that the engine asks no more than its ports give.
void validate_board(const Board& board, const std::string& subject);

/// Engine cycles that pass during a host step that reads `values` numbers.
int64_t host_step_cycles(const Board& board, int64_t values);

/// What one engine sustains on long transfers, in bytes per cycle at the board's clock.
struct Bandwidth {
  double read = 0;
  double write = 0;
  double mixed = 0;         ///< Both directions together.
  double read_latency = 0;  ///< Cycles from an address to its first beat.
};
Bandwidth sustained_bandwidth(const Board& board);

}  // namespace voxsmith
