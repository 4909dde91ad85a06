#include "data/sets/class_numbers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "data/formats/text.hpp"
#include "data/sets/names.hpp"

namespace voxsmith {
namespace {

using Numbers = std::map<std::string, int64_t>;

bool is_missing_value(const std::string& label) {
  return is_spreadsheet_error(label) || label.starts_with("Err:") ||
         text::is_one_of(lower_case(label), {"n/a", "<na>", "nan", "null", "?", "-"}) ||
         label == "NA";
}

/// The digits before the letters, as in sign language, are numbered as they are named. In any other
/// mixture, some label is a mistake.
void refuse_mixture(const Numbers& numbers, const std::string& subject) {
  const auto is_word = [](const auto& entry) { return !label_number(entry.first); };
  const auto is_misplaced = [&](const auto& entry) {
    return !is_word(entry) && label_number(entry.first) != static_cast<float>(entry.second);
  };
  const char* const remedy = "Give all classes by number, or all by name";
  if (2 * std::ranges::count_if(numbers, is_word) <= std::ssize(numbers)) {
    throw LabelError(subject,
                     fmt::format("the label {:?} is not a number, though others are",
                                 std::ranges::find_if(numbers, is_word)->first),
                     remedy);
  }
  if (const auto odd = std::ranges::find_if(numbers, is_misplaced); odd != numbers.end()) {
    throw LabelError(subject,
                     fmt::format("the label {:?} is a number, though others are names", odd->first),
                     remedy);
  }
}

void refuse_two_spellings(const Numbers& numbers, const std::string& subject) {
  std::map<std::string, std::string> spellings;
  for (const auto& [name, number] : numbers) {
    const auto [other, added] = spellings.emplace(lower_case(name), name);
    if (!added) {
      throw LabelError(
          subject,
          fmt::format("the classes {:?} and {:?} differ only in letter case", other->second, name),
          "Spell each class in one way");
    }
  }
}

}  // namespace

std::optional<float> label_number(std::string label) {
  std::ranges::replace(label, ',', '.');
  return text::number<float>(label);
}

bool is_spreadsheet_error(std::string_view cell) {
  const auto is_prose = [](unsigned char byte) { return std::islower(byte) != 0 || byte == ' '; };
  return cell.starts_with('#') && std::ranges::none_of(cell, is_prose) &&
         (cell.ends_with('!') || cell.ends_with('?') || cell.find('/') != cell.npos ||
          text::is_one_of(cell, {"#NV", "#NAN", "#GETTING_DATA"}));
}

std::vector<std::string> number_classes(std::vector<ListedFile>& files, int64_t classes,
                                        const std::string& subject) {
  Numbers numbers;
  for (const ListedFile& file : files) {
    if (is_missing_value(file.label)) {
      throw LabelError(subject,
                       fmt::format("the label {:?} of {} is a missing value, not a class",
                                   file.label, file.path.string()),
                       "Fill it in, or leave the file out");
    }
    numbers[file.label] = 0;
  }
  numbers.erase("");
  std::vector<std::string> names;
  for (auto& [name, number] : numbers) {
    number = std::ssize(names);
    names.push_back(name);
  }
  if (std::ranges::all_of(names, [](const auto& name) { return !!label_number(name); })) {
    return {};
  }
  refuse_mixture(numbers, subject);
  refuse_two_spellings(numbers, subject);
  if (std::ssize(names) != classes) {
    for (std::string& name : names) {
      name = fmt::format("{:?}", name);
    }
    throw LabelError(subject,
                     fmt::format("it names {} classes ({}), and the model has {}", names.size(),
                                 name_some(names), classes),
                     "Give every class, or the classes' numbers in place of their names");
  }
  for (ListedFile& file : files) {
    file.label = file.label.empty() ? "" : std::to_string(numbers[file.label]);
  }
  return names;
}

}  // namespace voxsmith
