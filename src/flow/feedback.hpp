#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace voxsmith::flow {

/// How a long step keeps its caller informed. By default it says nothing.
struct Feedback {
  /// `total` is 0 when the length is unknown. It may throw to stop the step.
  std::function<void(std::string_view activity, int64_t done, int64_t total)> progress =
      [](std::string_view, int64_t, int64_t) {};
  std::function<void(std::string_view)> note = [](std::string_view) {};
  std::function<void(std::string_view)> warn = [](std::string_view) {};

  /// Announces an activity, and returns what counts its steps.
  std::function<void(int64_t, int64_t)> begin(const std::string& activity) const {
    progress(activity, 0, 0);
    return [this, activity](int64_t done, int64_t total) { progress(activity, done, total); };
  }
};

}  // namespace voxsmith::flow
