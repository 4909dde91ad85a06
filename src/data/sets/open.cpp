#include "data/sets/open.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>

#include "data/formats/file_kind.hpp"
#include "data/formats/scan_files.hpp"
#include "data/formats/video.hpp"
#include "data/sets/array_sets.hpp"
#include "data/sets/data_facts.hpp"
#include "data/sets/file_sets.hpp"
#include "data/sets/folder_walk.hpp"
#include "data/sets/scan_cases.hpp"
#include "data/sets/scan_settings.hpp"
#include "data/sets/transforms.hpp"
#include "data/sets/video_windows.hpp"
#include "data/sets/windows.hpp"

namespace voxsmith {
namespace {

/// The arrays at `path` if it is a set of stacked samples, and otherwise its files.
std::variant<ArrayGroup, Listing> locate(const Path& path, const LabelsWanted& wanted) {
  if (is_dicom_folder(path)) {
    Listing listing{.files = {{.path = path}}};
    note_passed_over(path, walk_folder(path).passed_over, listing.notes);
    return listing;
  }
  if (is_folder(path)) {
    if (auto group = open_array_folder(path)) {
      return std::move(*group);
    }
    return list_folder(path, wanted);
  }
  switch (readable_kind(path)) {
    case FileKind::kText:
      return list_table(path, wanted);
    case FileKind::kArray:
      return open_array_file(path);
    default:
      return Listing{.files = {{.path = path}}};
  }
}

/// Array files are stacks if the first does not fit as one sample, and its entries do.
bool are_stacks(const std::vector<ListedFile>& files, const Preparer& preparer) {
  if (!std::ranges::all_of(files, [](const ListedFile& file) {
        return identify(file.path).kind == FileKind::kArray;
      })) {
    return false;
  }
  const StoredArray array =
      first_input(open_array_file(files[0].path), input_names(preparer.model()));
  const auto fits = [&](const std::vector<int64_t>& dims) {
    const ShapedPort& port = preparer.model().inputs[0];
    const auto layout = layout_for_port(dims, port, preparer.preprocessing().axes);
    return layout && layout->shape.channels == port.shape.channels;
  };
  const bool stacked = !array.dims().empty() && fits(array.entry_dims());
  return stacked && (!fits(array.dims()) || (array.dims()[0] == 1 &&
                                             array.dims() != preparer.model().inputs[0].port.dims));
}

/// By any name or link. A score on samples that the model has trained on would mean nothing.
void refuse_files_in_two_splits(const std::vector<ListedFile>& files) {
  std::map<std::pair<dev_t, ino_t>, const ListedFile*> seen;
  for (const ListedFile& file : files) {
    struct stat status{};
    if (stat(file.path.c_str(), &status) != 0) {
      continue;  // Its reader says why.
    }
    const ListedFile& first =
        *seen.try_emplace({status.st_dev, status.st_ino}, &file).first->second;
    if (first.split != file.split) {
      throw InputError(
          file.path.string(),
          fmt::format("it is in the {} split, and{} in the {} split", kSplitNames[file.split],
                      first.path == file.path ? "" : " as " + first.path.string(),
                      kSplitNames[first.split]),
          "Keep each file in one split");
    }
  }
}

/// Whether the files of a folder or list stay in their splits.
enum class FileSplits : uint8_t { kKeep, kJoin };

CaseSets open_cases(const Path& path, const Preparer& preparer, Labels labels, FileSplits splits) {
  auto found =
      locate(path, {preparer.model().segments(), labels == Labels::kRead ? preparer.classes() : 0,
                    preparer.model().inputs[0].shape.channels});
  if (const auto* group = std::get_if<ArrayGroup>(&found)) {
    return open_array_sets(*group, preparer, labels);
  }
  auto& [files, notes] = std::get<Listing>(found);
  for (ListedFile& file : files) {
    file.split = splits == FileSplits::kJoin ? kTrain : file.split;
  }
  refuse_files_in_two_splits(files);
  const auto open_each = [&] { return open_file_sets(files, preparer, labels, path.string()); };
  const auto has_class = [](const ListedFile& file) { return !file.label.empty(); };
  CaseSets sets;
  if (!are_stacks(files, preparer)) {
    sets = open_each();
  } else if (std::ranges::any_of(files, has_class)) {
    sets = about_labels(open_each);  // A class belongs to one sample, so without it they would fit.
  } else {
    sets = open_shards(files, preparer, labels, path.string());
  }
  sets.notes.insert(sets.notes.begin(), notes.begin(), notes.end());
  return sets;
}

/// Training takes a label for the number of a channel, which that of a region is not.
Labels usable_labels(const Preparer& preparer, LargeVolumes large, Labels labels) {
  return preparer.has_regions() && large == LargeVolumes::kWindows ? Labels::kIgnore : labels;
}

void note_windows(const Path& path, const Dims& window, CaseSets& sets) {
  if (std::ranges::any_of(
          sets.splits, [&](const auto& cases) { return cases && needs_windows(*cases, window); })) {
    sets.notes.push_back(
        fmt::format("{}: the model takes {}, so it slides over volumes of other sizes",
                    path.string(), format_dims(window)));
  }
}

std::vector<int64_t> dims_of(const Shape& shape) {
  const auto [depth, height, width] = shape.extent;
  return depth > 1 ? std::vector{shape.channels, depth, height, width}
                   : std::vector{shape.channels, height, width};
}

Shape resized_shape(const Shape& shape, const Preprocessing& preprocessing) {
  return {shape.channels, resized_extent(preprocessing, shape.extent)};
}

std::vector<int64_t> array_dims(std::vector<int64_t> dims, const Preprocessing& preprocessing,
                                const std::string& subject) {
  if (element_count(dims) == 0) {
    throw InputError(subject, "its samples are empty", "Save it again");
  }
  if (const auto layout = layout_by_axes(dims, preprocessing.axes)) {
    return dims_of(resized_shape(layout->shape, preprocessing));
  }
  if (preprocessing.resize.empty()) {
    return dims;
  }
  const std::string axes = dims.size() == 2 ? "HW" : dims.size() == 3 ? "DHW" : "CDHW";
  const auto layout = layout_by_axes(dims, axes);
  if (!layout) {
    throw InputError(subject, "its axes are not known, so it cannot be resized", "Give --axes");
  }
  const Dims extent = resized_extent(preprocessing, layout->shape.extent);
  std::copy_n(extent.rbegin(), std::min<size_t>(3, dims.size()), dims.rbegin());
  return dims;
}

Shape scan_or_video_shape(const Path& file, const Preprocessing& preprocessing) {
  return readable_kind(file) == FileKind::kScan ? placed_shape(file, preprocessing)
                                                : resized_shape(video_shape(file), preprocessing);
}

std::vector<int64_t> file_dims(const Path& file, const Preprocessing& preprocessing) {
  if (readable_kind(file) == FileKind::kArray) {
    return array_dims(first_input(open_array_file(file)).dims(), preprocessing, file.string());
  }
  return dims_of(scan_or_video_shape(file, preprocessing));
}

/// Of a sample of the first input.
Shape stored_shape(const std::variant<ArrayGroup, Listing>& found, const Signature& model,
                   Preprocessing preprocessing) {
  const ShapedPort& port = model.inputs[0];
  const auto* listing = std::get_if<Listing>(&found);
  if (listing != nullptr && readable_kind(listing->files[0].path) != FileKind::kArray) {
    preprocessing.resize.clear();
    return scan_or_video_shape(listing->files[0].path, preprocessing);
  }
  const StoredArray array = first_input(
      listing != nullptr ? open_array_file(listing->files[0].path) : std::get<ArrayGroup>(found),
      input_names(model));
  auto layout = layout_for_port(array.dims(), port, preprocessing.axes);
  if (!array.dims().empty() && (listing == nullptr || !layout)) {
    layout = layout_for_port(array.entry_dims(), port, preprocessing.axes);
  }
  return layout ? layout->shape : port.shape;
}

}  // namespace

Dataset open_dataset(const Path& path, const Signature& model, const Preprocessing& preprocessing,
                     LargeVolumes large, Labels labels) {
  const Preparer preparer(model, preprocessing);
  CaseSets sets =
      open_cases(path, preparer, usable_labels(preparer, large, labels), FileSplits::kKeep);
  const Dims& window = model.inputs[0].shape.extent;
  note_windows(path, window, sets);
  const auto samples = [&](Split split) -> std::shared_ptr<const Samples> {
    if (sets.splits[split] && !model.states.empty()) {
      return with_video_windows(sets.splits[split], preparer).samples;
    }
    return sets.splits[split] && large == LargeVolumes::kWindows
               ? windows_of(sets.splits[split], window, preprocessing)
               : sets.splits[split];
  };
  return {samples(kTrain), samples(kValidation), samples(kTest), sets.notes};
}

Inputs open_inputs(const Path& path, const Signature& model, const Preprocessing& preprocessing) {
  const Preparer preparer(model, preprocessing);
  CaseSets sets = open_cases(path, preparer, Labels::kIgnore, FileSplits::kJoin);
  note_windows(path, model.inputs[0].shape.extent, sets);
  if (std::ranges::count(sets.splits, nullptr) < 2) {
    throw InputError(path.string(), "it holds several splits",
                     "Give one of them alone, or use `voxsmith eval`");
  }
  Inputs inputs = with_video_windows(
      *std::ranges::find_if(sets.splits, [](const auto& cases) { return cases != nullptr; }),
      preparer);
  inputs.notes.insert(inputs.notes.begin(), sets.notes.begin(), sets.notes.end());
  return inputs;
}

DataFacts facts_of(const Path& data, const Signature& model, const Preprocessing& preprocessing) {
  const int64_t classes = std::max<int64_t>(2, model.outputs.at(0).shape.channels);
  std::variant<ArrayGroup, Listing> found;
  try {
    found = locate(data, {model.segments(), classes});
  } catch (const LabelError&) {
    // Calibration ignores labels that do not fit the model.
    found = locate(data, {model.segments()});
  }
  const auto* listing = std::get_if<Listing>(&found);
  DataFacts facts = listing != nullptr ? facts_of(listing->files, classes) : DataFacts{};
  facts.stored = stored_shape(found, model, preprocessing);
  return facts;
}

Listing list_files(const Path& path, const LabelsWanted& wanted) {
  auto found = locate(path, wanted);
  auto* listing = std::get_if<Listing>(&found);
  return listing != nullptr ? std::move(*listing) : Listing{};
}

std::vector<Path> files_read_by(const Path& data) {
  try {
    std::vector<Path> files;
    if (!is_folder(data)) {
      files = identify(data).kind == FileKind::kText ? files_in_table(data) : files;
    } else if (const auto group = open_array_folder(data)) {
      std::ranges::transform(group->names, std::back_inserter(files), group->file_of);
    } else {
      files = walk_folder(data).files;
    }
    files.insert(files.begin(), data);
    return files;
  } catch (const InputError&) {
    return {data};
  }
}

std::vector<int64_t> sample_dims(const Path& path, const Preprocessing& preprocessing) {
  const auto found = locate(path, {});
  if (const auto* group = std::get_if<ArrayGroup>(&found)) {
    const StoredArray array = first_input(*group);
    return array_dims(array.entry_dims(), preprocessing, array.name());
  }
  const std::vector<ListedFile>& files = std::get<Listing>(found).files;
  return file_dims(files[0].path, with_geometry_of(files, preprocessing, path.string()));
}

std::shared_ptr<const Samples> samples_from_arrays(std::vector<Array> inputs,
                                                   std::optional<Array> labels,
                                                   const Signature& model,
                                                   const Preprocessing& preprocessing,
                                                   const std::string& name, LargeVolumes large) {
  if (inputs.size() != model.inputs.size()) {
    throw InputError(
        name, fmt::format("{} arrays for a model of {} inputs", inputs.size(), model.inputs.size()),
        "Give one array for each input");
  }
  SplitArrays arrays;
  for (Array& input : inputs) {
    arrays.inputs.emplace_back(name, std::move(input));
  }
  const Preparer preparer(model, preprocessing);
  if (labels && usable_labels(preparer, large, Labels::kRead) == Labels::kRead) {
    arrays.labels.emplace(name + " (labels)", std::move(*labels));
  }
  const auto cases = array_cases(std::move(arrays), preparer);
  return large == LargeVolumes::kWindows && model.states.empty()
             ? windows_of(cases, model.inputs[0].shape.extent, preprocessing)
             : cases;
}

}  // namespace voxsmith
