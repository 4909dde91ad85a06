#pragma once

#include <string>

namespace voxsmith {

/// A step's result, for people and for scripts.
struct Summary {
  std::string text;  ///< Whole lines.
  std::string json;  ///< One object.
  /// Why a target was missed or a verification failed, if one was; exit status 1.
  std::string failure;
  /// Why the input cannot be used, if it cannot; exit status 2.
  std::string refusal;
};

/// For a step that ended in an error. The JSON is {"error": message}.
Summary failure_summary(const std::string& message);
Summary refusal_summary(const std::string& message);

}  // namespace voxsmith
