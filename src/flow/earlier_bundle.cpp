#include "flow/earlier_bundle.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "flow/names.hpp"
#include "report/stored_report.hpp"

namespace voxsmith::flow {

std::optional<report::Report> stored_report(const Path& folder, const Feedback& feedback) {
  constexpr uintmax_t kMostBytes = 256 << 20;
  const Path file = folder / "report.json";
  try {
    report::Report stored = report::parse_stored_report(read_file(file, kMostBytes));
    parse_schedule(stored.schedule);
    return stored;
  } catch (const InputError& error) {
    feedback.warn(fmt::format(
        "{}: {}. So the bundle's calibration and accuracy are not known, and it gets the fastest "
        "schedule.",
        file.string(), error.cause()));
    return std::nullopt;
  }
}

ScheduleStyle stored_schedule(const std::optional<report::Report>& stored) {
  return stored ? parse_schedule(stored->schedule) : ScheduleStyle::kFastest;
}

Bundle read_bundle_for_engine(const Path& folder, const Feedback& feedback) {
  Bundle bundle = read_bundle(folder);
  if (bundle.is_earlier) {
    feedback.note(
        fmt::format("{} is of an earlier format, so it is compiled for today's engine first. "
                    "`voxsmith upgrade` writes the result, which a board needs.",
                    folder.string()));
    const ScheduleStyle style = stored_schedule(stored_report(folder, {}));
    bundle.program = compile_program(bundle.graph, bundle.board, style).program;
  }
  return bundle;
}

}  // namespace voxsmith::flow
