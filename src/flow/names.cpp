#include "flow/names.hpp"

#include <algorithm>
#include <vector>

#include "base/error.hpp"
#include "base/suggest.hpp"

namespace voxsmith::flow {
namespace {

/// In the order of the enumerators, as are the lists below.
const std::vector<std::string> kSchedules{"serial", "bursts", "overlap", "fastest"};

template <class Choice>
Choice parse_choice(const std::string& option, const std::vector<std::string>& names,
                    const std::string& name) {
  const auto found = std::ranges::find(names, lower_case(name));
  if (found == names.end()) {
    throw InputError(option, "'" + name + "' is not a choice", suggest_name(name, names));
  }
  return static_cast<Choice>(found - names.begin());
}

}  // namespace

Backend parse_backend(const std::string& name) {
  return parse_choice<Backend>("--backend", {"cpu", "rtl"}, name);
}

ScheduleStyle parse_schedule(const std::string& name) {
  return parse_choice<ScheduleStyle>("--schedule", kSchedules, name);
}

Allocation parse_allocation(const std::string& name) {
  return parse_choice<Allocation>("--allocation", {"hardware", "uniform"}, name);
}

PruneMethod parse_method(const std::string& name) {
  return parse_choice<PruneMethod>("--method", {"gradual", "admm"}, name);
}

std::string name_of(ScheduleStyle style) {
  return kSchedules[static_cast<size_t>(style)];
}

}  // namespace voxsmith::flow
