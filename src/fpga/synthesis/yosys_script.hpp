#pragma once

#include <vector>

#include "engine/rtl/sources.hpp"

namespace voxsmith {

constexpr const char* kScriptFile = "synthesis.ys";
constexpr const char* kNetlistFile = "netlist.blif";
constexpr const char* kTimingFile = "timing.txt";
/// At the double rate: the same two, of the paths that start or end on the fast clock.
constexpr const char* kFastNetlistFile = "fast_netlist.blif";
constexpr const char* kFastTimingFile = "fast_timing.txt";

/// The script that synthesises one engine, and all that it reads, named relative to the folder in
/// which Yosys runs. It writes kNetlistFile, and for the 7 series kTimingFile.
std::vector<SourceFile> yosys_project(const Board& board);

}  // namespace voxsmith
