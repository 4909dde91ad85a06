#include "flow/summary.hpp"

#include "report/json.hpp"

namespace voxsmith {

Summary failure_summary(const std::string& message) {
  return {.json = report::dump({{"error", message}}), .failure = message};
}

Summary refusal_summary(const std::string& message) {
  return {.json = report::dump({{"error", message}}), .refusal = message};
}

}  // namespace voxsmith
