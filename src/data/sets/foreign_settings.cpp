#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/error.hpp"
#include "data/sets/folder_walk.hpp"
#include "data/sets/foreign_formats.hpp"

namespace voxsmith {
namespace {

constexpr uintmax_t kMostBytes = 16 << 20;
constexpr int kMostDepth = 64;

/// The file itself, or the one in the folder, in its `configs`, or in its only trained model.
Path find_settings_file(const Path& path) {
  if (!is_folder(path)) {
    return path;
  }
  std::vector<std::string> found;
  std::vector<Path> folders = folder_entries(path);
  folders.insert(folders.begin(), path);
  for (const Path& folder : folders) {
    for (const char* name : {"plans.json", "inference.json"}) {
      if (std::error_code ignored; std::filesystem::is_regular_file(folder / name, ignored)) {
        found.push_back((folder / name).string());
      }
    }
  }
  if (found.size() == 1) {
    return found[0];
  }
  throw InputError(
      path.string(),
      found.empty() ? "it has neither a plans.json nor a configs/inference.json"
                    : fmt::format("it holds several models' settings: {}", fmt::join(found, ", ")),
      "Give the folder of one nnU-Net model or MONAI bundle. Convert settings in YAML "
      "to JSON");
}

}  // namespace

ForeignJson read_foreign_json(const Path& file) {
  const auto limit_depth = [&](int depth, ForeignJson::parse_event_t, ForeignJson&) {
    if (depth > kMostDepth) {
      throw InputError(file.string(), fmt::format("it nests past the limit of {}", kMostDepth),
                       "Give the file that training wrote");
    }
    return true;
  };
  ForeignJson document = ForeignJson::parse(read_file(file, kMostBytes), limit_depth, false);
  if (!document.is_object()) {
    throw InputError(file.string(), "it is not a JSON object",
                     "Give a plans.json or an inference.json");
  }
  return document;
}

InputError no_equal(const Path& file, const std::string& what) {
  return {file.string(), what + " has no equal in Voxsmith",
          "Give the nearest settings as flags instead, and check the Dice with `voxsmith eval`"};
}

std::string spell_numbers(const ForeignJson& numbers) {
  std::vector<double> values;
  for (const ForeignJson& number : numbers) {
    values.push_back(number.get<double>());
  }
  return fmt::format("{}", fmt::join(values, ","));
}

void add_settings_from(const Path& path, SpelledSettings& named, Preprocessing& preprocessing) {
  const Path file = find_settings_file(path);
  SpelledSettings found;
  try {
    found = read_foreign_json(file).contains("configurations") ? nnunet_settings(file)
                                                               : monai_settings(file);
  } catch (const ForeignJson::exception& error) {
    throw InputError(
        file.string(),
        fmt::format("it is not laid out as nnU-Net 2 or a MONAI bundle does it: {}", error.what()),
        "Give the settings as flags instead");
  }
  for (const auto& [name, value] : found) {
    try {
      if (named.emplace(name, value).second) {
        set_preprocessing(preprocessing, name, value);
      }
    } catch (const InputError& error) {
      throw InputError(file.string(),
                       fmt::format("its value for {} {}", error.subject(), error.cause()),
                       error.remedy());
    }
  }
}

}  // namespace voxsmith
