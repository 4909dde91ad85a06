#pragma once

#include <string>
#include <vector>

#include "report/report.hpp"

/// The engine's predicted time together with the processor's.
namespace voxsmith::report {

struct EndToEnd {
  double milliseconds = 0;            ///< From a stored sample to its output.
  double samples_per_second = 0;      ///< With the two working at once.
  const char* limited_by = "engine";  ///< Or "processor".
};

EndToEnd end_to_end(const Deployment& deployment, const Board& board);

/// "measured" if the board's benchmark gave the processor's costs, and otherwise "assumed".
const char* processor_basis(const Board& board);

std::vector<std::string> end_to_end_sentences(const Deployment& deployment, const Board& board);

}  // namespace voxsmith::report
