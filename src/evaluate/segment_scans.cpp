#include "evaluate/segment_scans.hpp"

#include <algorithm>
#include <set>

#include "base/suggest.hpp"
#include "data/formats/file_kind.hpp"
#include "data/sets/names.hpp"
#include "data/sets/scan_cases.hpp"

namespace voxsmith {
namespace {

std::vector<ListedFile> list_scans(const Path& data, const Segmenter& segmenter) {
  if (!segmenter.preparer.slides()) {
    throw InputError(data.string(), "a NIfTI mask needs a model with an output for each voxel",
                     "Write an .npy file instead, or choose such an output with --outputs");
  }
  auto [files, notes] =
      list_files(data, {true, 0, segmenter.preparer.model().inputs[0].shape.channels});
  const auto other = std::ranges::find_if(
      files, [](const ListedFile& file) { return identify(file.path).kind != FileKind::kScan; });
  if (files.empty() || other != files.end()) {
    throw InputError((files.empty() ? data : other->path).string(),
                     "it is not a scan, so has no grid for a NIfTI mask",
                     "Write an .npy file instead");
  }
  std::ranges::for_each(notes, segmenter.options.note);
  return files;
}

/// Returns whether the scan had NaN.
bool segment(const Path& scan, const Path& output, const Segmenter& segmenter) {
  const Preparer& preparer = segmenter.preparer;
  StoredCase stored = read_scan_case({.path = scan}, preparer);
  const bool had_nan = stored.findings.had_nan;
  const FloatMap map = predict_scan(preparer, segmenter.predict,
                                    preparer.prepare_whole(std::move(stored)), segmenter.content);
  write_scan(output, map, segmenter.content, scan, scan_view(preparer.preprocessing()));
  return had_nan;
}

void segment_all(const std::vector<ListedFile>& scans, const std::vector<Path>& outputs,
                 const Segmenter& segmenter) {
  std::vector<std::string> with_nan;
  for (int64_t index = 0; index < std::ssize(scans); ++index) {
    if (segment(scans[index].path, outputs[index], segmenter)) {
      with_nan.push_back(scans[index].path.string());
    }
    segmenter.options.progress(index + 1, std::ssize(scans));
  }
  std::vector<std::string> notes;
  note_nan(with_nan, notes);
  std::ranges::for_each(notes, segmenter.options.note);
}

/// By case. If that is not enough to tell them apart, by folders too, as in "patient1_t1".
std::vector<std::string> mask_names(const std::vector<ListedFile>& scans, const Path& data) {
  const Path root = std::filesystem::is_directory(data) ? data : data.parent_path();
  const bool all_are_first = std::ranges::all_of(scans, [](const ListedFile& scan) {
    return without_first_modality(stem_of(scan.path)) != stem_of(scan.path);
  });
  for (const bool with_folders : {false, true}) {
    std::vector<std::string> names;
    std::set<std::string> distinct;
    for (const ListedFile& scan : scans) {
      std::string name;
      for (const Path& folder : scan.path.lexically_proximate(root).parent_path().relative_path()) {
        name += with_folders && folder != ".." ? folder.string() + "_" : "";
      }
      const std::string stem = stem_of(scan.path);
      names.push_back(name + (all_are_first ? without_first_modality(stem) : stem));
      if (!distinct.insert(lower_case(names.back())).second && with_folders) {
        throw InputError(scan.path.string(), "its mask would have the name of another scan's",
                         "Rename one of the two");
      }
    }
    if (distinct.size() == names.size()) {
      return names;
    }
  }
  return {};
}

}  // namespace

void segment_scan(const Path& scan, const Path& output, const Segmenter& segmenter) {
  const std::vector<ListedFile> scans = list_scans(scan, segmenter);
  if (scans.size() > 1) {
    throw InputError(output.string(), "one NIfTI file cannot hold the masks of several scans",
                     "Name a folder as the output");
  }
  segment_all(scans, {output}, segmenter);
}

std::vector<Origin> segment_scans(const Path& data, const Path& folder,
                                  const Segmenter& segmenter) {
  const std::vector<ListedFile> scans = list_scans(data, segmenter);
  std::vector<Origin> origins;
  for (const ListedFile& scan : scans) {
    scan_grid(scan.path);  // A bad header is found before the long work.
    origins.push_back({scan.path});
  }
  std::vector<Path> outputs;
  for (const std::string& name : mask_names(scans, data)) {
    outputs.push_back(folder / (name + ".nii.gz"));
  }
  segment_all(scans, outputs, segmenter);
  return origins;
}

}  // namespace voxsmith
