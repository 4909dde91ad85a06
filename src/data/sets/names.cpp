#include "data/sets/names.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cctype>

#include "data/formats/text.hpp"

namespace voxsmith {

std::vector<std::string> words_of(std::string_view name) {
  enum Kind : uint8_t { kSeparator, kLetter, kDigit };
  std::vector<std::string> words;
  Kind previous = kSeparator;
  for (const unsigned char byte : lower_case(name)) {
    const bool is_letter = std::isalpha(byte) != 0 || byte >= 128;
    const Kind kind = is_letter ? kLetter : std::isdigit(byte) != 0 ? kDigit : kSeparator;
    if (kind != kSeparator && kind != previous) {
      words.emplace_back();
    }
    if (kind != kSeparator) {
      words.back() += static_cast<char>(byte);
    }
    previous = kind;
  }
  return words;
}

std::string stem_of(const Path& path) {
  // The folder of a DICOM series is often named by an identifier, which is full of dots.
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) {
    return (path.has_filename() ? path : path.parent_path()).filename().string();
  }
  return (lower_case(path.extension().string()) == ".gz" ? path.stem() : path).stem().string();
}

SplitAndRole split_and_role(const std::string& name) {
  const size_t first = name.find('_');
  const size_t last = name.rfind('_');
  if (first != std::string::npos) {
    if (const auto split = split_named(name.substr(0, first))) {
      return {split, name.substr(first + 1)};
    }
    if (const auto split = split_named(name.substr(last + 1))) {
      return {split, name.substr(0, last)};
    }
  }
  return {split_named(name), split_named(name) ? "images" : name};
}

bool names_images(std::string_view role) {
  return text::is_one_of(lower_case(role), {"images", "image", "x"});
}

bool names_masks(std::string_view role) {
  return text::is_one_of(lower_case(role), {"masks", "mask"});
}

bool names_labels(std::string_view role) {
  return names_masks(role) || text::is_one_of(lower_case(role), {"labels", "label", "y"});
}

std::string name_some(std::vector<std::string> names) {
  constexpr size_t kMostNamed = 20;
  if (names.size() > kMostNamed) {
    const size_t others = names.size() - kMostNamed;
    names.resize(kMostNamed);
    names.push_back(fmt::format("and {} more", others));
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace voxsmith
