#include "data/sets/mask_pairs.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "data/formats/text.hpp"
#include "data/sets/names.hpp"
#include "data/sets/scan_cases.hpp"

namespace voxsmith {
namespace {

constexpr const char* kListPairs = "list the pairs in a CSV file";

bool is_label_word(std::string_view word) {
  return text::is_one_of(word, {"label", "labels"});
}

bool is_mask_word(std::string_view word) {
  return is_label_word(word) ||
         text::is_one_of(word, {"mask", "masks", "seg", "segmentation", "segmentations", "gt"});
}

bool is_role_word(std::string_view word) {
  return is_mask_word(word) ||
         text::is_one_of(word, {"image", "images", "img", "imaging", "volume"});
}

struct PairName {
  std::string key;   ///< What an image and its mask share: folders and name, but for the role.
  std::string role;  ///< A last or first word such as "seg" or "img", or empty.
};

PairName pair_name(const FolderFile& file) {
  std::vector<std::string> words = words_of(stem_of(file.path));
  std::string role;
  if (!words.empty() && is_role_word(words.back())) {
    role = words.back();
    words.pop_back();
  }
  if (!words.empty() && is_role_word(words.front())) {
    role = role.empty() ? words.front() : role;
    words.erase(words.begin());
  }
  return {fmt::format("{}/{}", fmt::join(file.folders, "/"), fmt::join(words, "_")), role};
}

struct Sides {
  std::vector<FolderFile> images;
  std::vector<FolderFile> masks;
};

bool lies_in_images(const FolderFile& file) {
  return !file.folders.empty() && lower_case(file.folders[0]) == "images";
}

Sides sides_by_folder(std::vector<FolderFile> files) {
  Sides sides;
  for (FolderFile& file : files) {
    const bool is_image = lies_in_images(file);
    if (!is_image && (file.folders.empty() || !is_mask_word(lower_case(file.folders[0])))) {
      throw InputError(file.path.string(),
                       "it lies beside an images folder, and not in a labels or masks folder",
                       "Move it into one of those, or out of the data");
    }
    file.folders.erase(file.folders.begin());
    (is_image ? sides.images : sides.masks).push_back(std::move(file));
  }
  return sides;
}

Sides sides_by_name(std::vector<FolderFile> files, bool segments, std::vector<Path>& passed_over) {
  std::set<std::string> image_keys;
  for (const FolderFile& file : files) {
    if (const PairName name = pair_name(file); !is_mask_word(name.role)) {
      image_keys.insert({name.key, without_first_modality(name.key)});
    }
  }
  Sides sides;
  for (FolderFile& file : files) {
    const PairName name = pair_name(file);
    // To a classifier, face_mask.mp4 is a sample like any other.
    if (!is_mask_word(name.role) ||
        (segments ? image_keys.empty() : !image_keys.contains(name.key))) {
      sides.images.push_back(std::move(file));
    } else if (segments || is_label_word(name.role)) {
      sides.masks.push_back(std::move(file));
    } else {
      passed_over.push_back(file.path);
    }
  }
  return sides;
}

void match(Sides& sides, bool every_image) {
  struct Pair {
    Path mask;
    Path image;
  };
  std::map<std::string, Pair> pairs;
  for (const FolderFile& mask : sides.masks) {
    const auto [earlier, added] = pairs.emplace(pair_name(mask).key, Pair{mask.path});
    if (!added) {
      throw InputError(mask.path.string(),
                       "it is for the same image as " + earlier->second.mask.string(),
                       "Keep one mask for each image");
    }
  }
  for (FolderFile& image : sides.images) {
    const std::string key = pair_name(image).key;
    const auto found = pairs.find(pairs.contains(key) ? key : without_first_modality(key));
    if (found == pairs.end() && every_image) {
      throw LabelError(image.path.string(),
                       "it has no mask of its name, though there are masks such as " +
                           sides.masks[0].path.string(),
                       fmt::format("Add one, or {}", kListPairs));
    }
    if (found == pairs.end()) {
      continue;
    }
    Pair& pair = found->second;
    if (!pair.image.empty()) {
      throw InputError(pair.mask.string(),
                       fmt::format("it could be the mask of {} or of {}", pair.image.string(),
                                   image.path.string()),
                       fmt::format("Keep one of them, or {}", kListPairs));
    }
    pair.image = image.path;
    image.mask = pair.mask;
  }
  for (const auto& [key, pair] : pairs) {
    if (pair.image.empty()) {
      throw InputError(pair.mask.string(), "it is a mask, and no image has its name",
                       fmt::format("Add the image, move the mask out, or {}", kListPairs));
    }
  }
}

}  // namespace

std::vector<FolderFile> pair_masks(std::vector<FolderFile> files, const LabelsWanted& wanted,
                                   std::vector<Path>& passed_over) {
  Sides sides = std::ranges::any_of(files, lies_in_images) ? sides_by_folder(std::move(files))
                                                           : Sides{std::move(files)};
  if (sides.masks.empty()) {
    sides = sides_by_name(std::move(sides.images), wanted.masks, passed_over);
  }
  if (!sides.masks.empty()) {
    match(sides, wanted.classes > 0);
  }
  return std::move(sides.images);
}

}  // namespace voxsmith
