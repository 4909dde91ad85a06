#pragma once

#include <compare>
#include <span>
#include <vector>

#include "base/error.hpp"
#include "compiler/codegen/storage.hpp"

namespace voxsmith::compiler {

/// The entries that one Conv instruction runs.
struct WeightSlice {
  const ArrayStep* step = nullptr;
  int64_t first_group = 0;
  int64_t groups = 0;
  bool height_outer = false;
  /// Only the blocks of these input planes and depth taps, or with no planes, all of them.
  int64_t first_plane = 0;
  int64_t planes = 0;
  int64_t first_tap = 0;
  int64_t taps = 0;
  /// The other kinds take the step's table or its norm, in place of its blocks.
  isa::ConvKind kind = isa::kConvolve;

  auto operator<=>(const WeightSlice&) const = default;
};

struct ListedInstruction {
  /// Its waits count from the start of the program, across segments.
  isa::Instruction instruction;
  int32_t layer = 0;
  int32_t stage = 0;
  WeightSlice weights;         ///< For a Conv.
  bool loads_weights = false;  ///< They must be put into the ring first.
};

/// A program's instructions in an order that could run one at a time, before its weights are
/// placed.
struct Listing {
  struct HostStep {
    size_t before = 0;  ///< Runs once this many instructions have completed.
    NormalizeStep step;
    const ArrayStep* fills = nullptr;  ///< The step whose parameters it writes.
  };
  std::vector<ListedInstruction> instructions;
  std::vector<HostStep> host_steps;
  Progress counts{};  ///< Of each queue's instructions.
};

/// Appends to the constants region at an address that bursts and instruction streams can start
/// from, and returns that address in bytes. Throws InputError if the region is full.
int64_t append_constants(std::vector<uint8_t>& constants, std::span<const uint8_t> bytes);

constexpr int64_t kBurstAlignment = isa::kInstructionBytes;
constexpr int64_t kLargestRegion = (isa::kWordBytes << isa::kOffsetBits) - kBurstAlignment;

InputError region_too_large(std::string subject, isa::Region region);

}  // namespace voxsmith::compiler
