#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace voxsmith {

/// Lowers ASCII letters and leaves all other bytes alone.
std::string lower_case(std::string_view text);

/// The known name that `given` is most likely a slip for, if any is near. Ignores letter case.
std::optional<std::string> closest_name(std::string_view given, std::span<const std::string> known);

/// A remedy for an InputError: the closest name, or else all of them.
std::string suggest_name(std::string_view given, std::span<const std::string> known);

}  // namespace voxsmith
