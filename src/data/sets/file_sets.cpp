#include "data/sets/file_sets.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>

#include "base/parallel.hpp"
#include "data/formats/file_kind.hpp"
#include "data/formats/npz.hpp"
#include "data/formats/video.hpp"
#include "data/sets/array_groups.hpp"
#include "data/sets/class_numbers.hpp"
#include "data/sets/names.hpp"
#include "data/sets/scan_cases.hpp"
#include "data/sets/video_clips.hpp"

namespace voxsmith {
namespace {

/// Decoding is slow, so each split keeps this much of its prepared samples.
constexpr int64_t kCacheBytes = int64_t{512} << 20;

StoredCase read_arrays(const Path& path, const Preparer& preparer, Labels labels) {
  const auto [splits, unused] =
      find_arrays(open_array_file(path), preparer.model(), labels, Stacking::kOneSample);
  StoredCase stored{.subject = path.string(), .findings = {.unused_arrays = unused}};
  if (!splits[kTrain] || splits[kValidation] || splits[kTest]) {
    throw InputError(path.string(), "it holds splits where one sample belongs",
                     "Give that file itself as the data");
  }
  for (const StoredArray& array : splits[kTrain]->inputs) {
    const Layout layout = preparer.input_layout(stored.inputs.size(), array.dims(), array.name());
    stored.inputs.push_back(from_layout(layout, array.whole().values));
  }
  if (const auto& array = splits[kTrain]->labels) {
    const Layout layout =
        preparer.label_layout(array->dims(), stored.inputs[0].shape.extent, array->name());
    stored.labels = from_layout(layout, about_labels([&] { return array->whole().values; }));
  }
  return stored;
}

FloatMap read_mask_array(const Path& path, const Preparer& preparer, const Dims& input_extent) {
  if (readable_kind(path) != FileKind::kArray || is_npz(path)) {
    throw InputError(path.string(), "it cannot be this sample's mask",
                     "Give an .npy, or a scan beside a scan");
  }
  const StoredArray array(path);
  const Layout layout = preparer.label_layout(array.dims(), input_extent, array.name());
  return from_layout(layout, array.whole().values);
}

StoredCase read_by_kind(const ListedFile& file, const Preparer& preparer, Labels labels) {
  switch (readable_kind(file.path)) {
    case FileKind::kScan:
      return read_scan_case(file, preparer);
    case FileKind::kVideo:
      return read_one_clip(file.path, preparer);
    case FileKind::kArray:
      return read_arrays(file.path, preparer, labels);
    default:
      throw InputError(file.path.string(), "it is text, where a sample belongs",
                       "Give an array, a scan or a video");
  }
}

class FileCases final : public Cases {
 public:
  FileCases(const std::vector<ListedFile>& files, Preparer preparer, Labels labels)
      : preparer_(std::move(preparer)), labels_(labels), entries_(files.size()) {
    std::atomic<int64_t> cached_bytes{0};
    parallel_for(std::ssize(files), [&](int64_t index) {
      entries_[index].file = files[index];
      inspect(entries_[index], cached_bytes);
    });
  }

  /// Refuses the split unless it is whole, and adds what the user must be told.
  void review(const std::string& subject, std::vector<std::string>& notes) const {
    refuse_corrupt_videos(subject);
    const bool any_labelled = std::ranges::any_of(entries_, &Entry::labelled);
    std::vector<std::string> repeated;
    std::vector<std::string> with_nan;
    std::set<std::string> unused;
    for (const Entry& entry : entries_) {
      const std::string name = entry.file.path.string();
      if (any_labelled && !entry.labelled) {
        throw LabelError(
            subject, fmt::format("{} has no label, though others in its split do", name),
            "Put it in a class folder or fill in its label, or else leave it out of the data");
      }
      if (entry.findings.is_still && name != subject) {
        throw InputError(name,
                         "it is one picture, and the model takes clips: it could be a frame of "
                         "one, or a preview",
                         "Join frames into a video or an array, and move previews out of the data");
      }
      if (entry.findings.is_short) {
        repeated.push_back(name);
      }
      if (entry.findings.had_nan) {
        with_nan.push_back(name);
      }
      unused.insert(entry.findings.unused_arrays.begin(), entry.findings.unused_arrays.end());
    }
    if (!repeated.empty()) {
      notes.push_back(fmt::format("repeated frames in {} of {} videos that are too short: {}",
                                  repeated.size(), size(), name_some(repeated)));
    }
    note_nan(with_nan, notes);
    note_unused(subject, unused, notes);
  }

  int64_t size() const override { return std::ssize(entries_); }
  bool labelled() const override { return entries_[0].labelled; }
  Dims extent(int64_t index) const override { return entries_.at(index).extent; }
  Origin origin(int64_t index) const override {
    return {.file = entries_.at(index).file.path, .video = entries_.at(index).findings.video};
  }

  Sample at(int64_t index) const override {
    const Entry& entry = entries_.at(index);
    return entry.cached ? *entry.cached
                        : preparer_.prepare(read_case(entry.file, preparer_, labels_));
  }

  WholeCase whole(int64_t index) const override {
    if (!preparer_.slides()) {
      return Cases::whole(index);
    }
    WholeCase result =
        preparer_.prepare_whole(read_case(entries_.at(index).file, preparer_, labels_));
    result.origin = origin(index);
    return result;
  }

 private:
  struct Entry {
    ListedFile file;
    Dims extent{};
    bool labelled = false;
    CaseFindings findings;
    std::optional<CorruptVideo> corruption;
    std::optional<Sample> cached;
  };

  void inspect(Entry& entry, std::atomic<int64_t>& cached_bytes) const {
    try {
      StoredCase stored = read_case(entry.file, preparer_, labels_);
      entry.findings = stored.findings;
      Sample sample = preparer_.prepare(std::move(stored));
      entry.extent = sample.inputs[0].shape.extent;
      entry.labelled = !sample.labels.empty();
      // Whole volumes are kept by the windows that are cut from them.
      const bool whole = entry.extent != preparer_.model().inputs[0].shape.extent;
      const int64_t bytes = whole ? 0 : sample_bytes(sample);
      if (!whole && cached_bytes.fetch_add(bytes) + bytes <= kCacheBytes) {
        entry.cached = std::move(sample);
      }
    } catch (const CorruptVideo& error) {
      entry.corruption = error;
    }
  }

  /// Names them all, so that one pass over a large set finds everything to mend.
  void refuse_corrupt_videos(const std::string& subject) const {
    std::string names;
    int64_t count = 0;
    for (const Entry& entry : entries_) {
      if (entry.corruption && entries_.size() == 1) {
        throw InputError(*entry.corruption);
      }
      if (entry.corruption) {
        names += fmt::format("\n  {}: {}", entry.file.path.string(), entry.corruption->cause());
        ++count;
      }
    }
    if (count > 0) {
      throw InputError(
          subject, fmt::format("{} of {} files in a split cannot be read:{}", count, size(), names),
          "Replace them, or leave them out of the data");
    }
  }

  Preparer preparer_;
  Labels labels_;
  std::vector<Entry> entries_;
};

}  // namespace

StoredCase read_case(const ListedFile& file, const Preparer& preparer, Labels labels) {
  StoredCase stored = read_by_kind(file, preparer, labels);
  if (!file.mask.empty() && !stored.labels) {
    stored.labels = about_labels(
        [&] { return read_mask_array(file.mask, preparer, stored.inputs[0].shape.extent); });
  }
  if (!file.label.empty()) {
    const FloatMap label{{.channels = 1}, {label_number(file.label).value_or(-1)}};
    if (stored.labels && stored.labels->values != label.values) {
      throw LabelError(stored.subject,
                       fmt::format("its folder or list makes it class {}, and the label inside it "
                                   "differs",
                                   file.label),
                       "Keep one of the two");
    }
    stored.labels = label;
  }
  return stored;
}

CaseSets open_file_sets(std::vector<ListedFile> files, const Preparer& preparer, Labels labels,
                        const std::string& subject) {
  number_classes(files, preparer.classes(), subject);
  CaseSets sets;
  for (const Split split : {kTrain, kValidation, kTest}) {
    std::vector<ListedFile> part;
    std::ranges::copy_if(files, std::back_inserter(part),
                         [&](const ListedFile& file) { return file.split == split; });
    if (!part.empty()) {
      const auto cases = std::make_shared<FileCases>(part, preparer, labels);
      cases->review(subject, sets.notes);
      sets.splits[split] = cases;
    }
  }
  return sets;
}

}  // namespace voxsmith
