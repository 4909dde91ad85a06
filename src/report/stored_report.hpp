#pragma once

#include <string_view>

#include "report/report.hpp"

namespace voxsmith::report {

/// What a report.json says that does not depend on the engine: the model's name and size, its
/// schedule, calibration, accuracy, baselines and warnings, and the size of its stored samples. The
/// layers have only their names and their work. Throws InputError.
Report parse_stored_report(std::string_view text);

}  // namespace voxsmith::report
