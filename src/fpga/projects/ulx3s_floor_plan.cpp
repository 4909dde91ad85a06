#include "fpga/projects/ulx3s_floor_plan.hpp"

#include <fmt/format.h>

#include <array>
#include <vector>

#include "engine/isa/specification.hpp"

namespace voxsmith::ulx3s {
namespace {

/// The chip's multipliers come in groups of four, at these tiles. Each row has one more group at
/// its right end, which stays free for the vector unit.
constexpr std::array kGroupRows{10, 34, 58};
constexpr std::array kGroupColumns{4, 13, 22, 31, 40, 49, 58, 69, 78, 87, 96, 105};
constexpr std::array<int, isa::kBlockInputs> kColumnsInGroup{0, 1, 4, 5};

/// Patterns for the scopes of voxsmith_lane_multiplier that each add four products. Neighbours in
/// the list share their weights, or else their inputs, or else the next adder.
std::vector<std::string> sums_in_order(int64_t lanes) {
  std::vector<std::string> sums;
  for (int64_t low = 0; low < isa::kWordChannels; low += 2) {
    for (int64_t slot = 0; slot < isa::kSlots; ++slot) {
      for (const int64_t channel : {low, low + 1}) {
        for (int64_t lane = 0; lane < lanes; ++lane) {
          sums.push_back(
              fmt::format("*.gen_lane?{}?.*.gen_slot?{}?.*.gen_channel?{}?", lane, slot, channel));
        }
      }
    }
  }
  return sums;
}

}  // namespace

std::string floor_plan_commands(const Board& board) {
  const std::vector<std::string> sums = sums_in_order(board.engine.lanes);
  if (sums.size() > kGroupRows.size() * kGroupColumns.size()) {
    return "";
  }
  std::string commands;
  for (size_t group = 0; group < sums.size(); ++group) {
    for (size_t input = 0; input < kColumnsInGroup.size(); ++input) {
      commands += fmt::format(
          "setattr -set BEL \"X{}/Y{}/MULT18_{}\" w:{}.gen_input?{}?.product %ci1 t:$mul %i\n",
          kGroupColumns[group % kGroupColumns.size()] + kColumnsInGroup[input],
          kGroupRows[group / kGroupColumns.size()], kColumnsInGroup[input], sums[group], input);
    }
  }
  return commands +
         fmt::format("select -assert-count {} a:BEL\n", sums.size() * kColumnsInGroup.size());
}

}  // namespace voxsmith::ulx3s
