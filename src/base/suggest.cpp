#include "base/suggest.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <vector>

namespace voxsmith {
namespace {

/// Insertions, deletions, substitutions and swaps of neighbours each count one.
size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> above = row;
  for (size_t i = 1; i <= from.size(); ++i) {
    const std::vector<size_t> two_above = above;
    above = row;
    row[0] = i;
    for (size_t j = 1; j <= to.size(); ++j) {
      const size_t substitution = above[j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1);
      row[j] = std::min({substitution, above[j] + 1, row[j - 1] + 1});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) {
    if (letter >= 'A' && letter <= 'Z') {
      letter += 'a' - 'A';
    }
  }
  return lowered;
}

std::optional<std::string> closest_name(std::string_view given,
                                        std::span<const std::string> known) {
  constexpr size_t kShortestPart = 3;
  const std::string wanted = lower_case(given);
  std::optional<std::string> closest;
  size_t least = std::string::npos;
  for (const std::string& name : known) {
    const std::string candidate = lower_case(name);
    const size_t distance = edit_distance(wanted, candidate);
    const bool is_slip = distance <= std::max<size_t>(1, candidate.size() / 3);
    const bool is_part =
        wanted.size() >= kShortestPart && candidate.find(wanted) != std::string::npos;
    if ((is_slip || is_part) && distance < least) {
      least = distance;
      closest = name;
    }
  }
  return closest;
}

std::string suggest_name(std::string_view given, std::span<const std::string> known) {
  if (const std::optional<std::string> closest = closest_name(given, known)) {
    return fmt::format("Perhaps you meant \"{}\"", *closest);
  }
  return fmt::format("Use one of: {}", fmt::join(known, ", "));
}

}  // namespace voxsmith
