#pragma once

#include <optional>

#include "base/files.hpp"
#include "target/board.hpp"

namespace voxsmith {

struct SynthesisResult {
  /// For all of the board's engines. LUTs include those used as memory and as shift registers.
  Resources used;
  /// 7 series only: the longest path through cells, without routing. It is not a clock period.
  std::optional<double> cell_delay_ns;
  /// UltraScale+ only: the most LUTs between two registers.
  std::optional<int64_t> lut_levels;
  /// Only where open tools can place and route the device.
  std::optional<double> fmax_mhz;
  std::optional<Path> bitstream;
};

/// Runs Yosys on the board's engine, and leaves the sources, the script and the log in
/// `output_folder`. Throws InputError if Yosys is missing, and CheckFailure if it fails.
SynthesisResult synthesize(const Board& board, const std::optional<Path>& output_folder);

/// What synthesize() would report, from a formula.
Resources estimate_resources(const Board& board);

}  // namespace voxsmith
