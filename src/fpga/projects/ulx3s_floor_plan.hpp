#pragma once

#include <string>

#include "engine/board/board.hpp"

namespace voxsmith::ulx3s {

/// Yosys commands that give each of the array's multipliers a site on an ECP5-85F, in a design that
/// is flat and not yet mapped. Left alone, nextpnr scatters the four products of a sum over the
/// chip. Empty if the array does not fit, which nextpnr then reports.
std::string floor_plan_commands(const Board& board);

}  // namespace voxsmith::ulx3s
