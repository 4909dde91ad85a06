#include "data/sets/data_facts.hpp"

#include <algorithm>

#include "data/formats/file_kind.hpp"
#include "data/formats/video.hpp"
#include "data/sets/class_numbers.hpp"

namespace voxsmith {
namespace {

constexpr size_t kMostTimedVideos = 101;

float median_seconds(const std::vector<ListedFile>& files) {
  std::vector<double> lengths;
  const size_t count = std::min(files.size(), kMostTimedVideos);
  for (size_t index = 0; index < count; ++index) {
    const Path& path = files[index * files.size() / count].path;
    if (readable_kind(path) != FileKind::kVideo) {
      continue;
    }
    const std::vector<double> times = open_video(path)->packet_times();
    // One frame is a picture, which has no length.
    if (times.size() > 2) {
      lengths.push_back(times.back());
    }
  }
  std::ranges::sort(lengths);
  return lengths.empty() ? 0 : static_cast<float>(lengths[(lengths.size() - 1) / 2]);
}

std::vector<std::string> class_names(std::vector<ListedFile> files, int64_t classes) {
  try {
    std::vector<std::string> names = number_classes(files, classes, "data");
    for (std::string& name : names) {
      std::ranges::replace(name, '\n', ' ');
    }
    return names;
  } catch (const LabelError&) {
    return {};  // Calibration ignores labels that do not fit the model.
  }
}

}  // namespace

DataFacts facts_of(std::vector<ListedFile> files, int64_t classes) {
  DataFacts facts{.class_names = class_names(files, classes)};
  const Split used =
      std::ranges::count(files, kTrain, &ListedFile::split) > 0 ? kTrain : kValidation;
  std::erase_if(files, [&](const ListedFile& file) { return file.split != used; });
  facts.clip_seconds = median_seconds(files);
  return facts;
}

}  // namespace voxsmith
