#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/files.hpp"
#include "engine/board/routing.hpp"

/// The whole system for a ULX3S: the engine, LiteDRAM, a serial link, the PLL and the pins.
namespace voxsmith::ulx3s {

/// The top module. Its files are this name with .v, .lpf, .json (from Yosys) and .bit.
constexpr std::string_view kTop = "voxsmith_system";

/// Whether the board is one engine on the SDRAM of a ULX3S, with any of that board's devices.
bool describes(const Board& board);

/// Writes all but the engine, and the host program. Throws InputError if LiteX is missing.
void write_system(const Board& board, const Path& folder);

/// Yosys's commands for the whole system, once it has read the engine.
std::string synthesis_commands(const Board& board);

std::string bitstream_file();
/// What else Yosys and nextpnr write for the system.
std::vector<std::string> working_files();

/// Throws InputError unless nextpnr can be started. Worth calling before minutes of synthesis.
void require_router();

/// Places and routes Yosys's netlist in `folder`, and writes bitstream_file() there if the design
/// meets the board's clock. Throws CheckFailure if a tool fails.
Routing place_and_route(const Board& board, const Path& folder);

}  // namespace voxsmith::ulx3s
