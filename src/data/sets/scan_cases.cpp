#include "data/sets/scan_cases.hpp"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "data/formats/file_kind.hpp"
#include "data/sets/names.hpp"

namespace voxsmith {
namespace {

/// As nnU-Net names the files of a case.
constexpr std::string_view kFirstModality = "_0000";

/// Whether `path` is named as the first of several modalities, and holds just one.
bool is_first_modality(const Path& path) {
  return stem_of(path).ends_with(kFirstModality) && identify(path).kind == FileKind::kScan &&
         scan_grid(path).shape.channels == 1;
}

Path modality_file(const Path& first, int64_t channel) {
  std::string name = first.string();
  return name.replace(name.rfind(kFirstModality), kFirstModality.size(),
                      fmt::format("_{:04}", channel));
}

/// For a scan that belongs with `image`, however it is stored.
ScanView view_like(const Scan& image, const ScanView& view) {
  return {image.grid.orientation, view.axes};
}

void add_modalities(Scan& image, const Path& first, int64_t channels, const ScanView& view) {
  for (int64_t channel = 1; channel <= channels; ++channel) {
    const Path path = modality_file(first, channel);
    if (std::filesystem::exists(path) != (channel < channels)) {
      throw InputError(path.string(),
                       fmt::format("it is {}, and the model takes {} modalities",
                                   channel < channels ? "missing" : "one too many", channels),
                       "Give each case a file for each channel, numbered from _0000");
    }
  }
  for (int64_t channel = 1; channel < channels; ++channel) {
    const Path path = modality_file(first, channel);
    const Scan other = read_scan(path, view_like(image, view));
    if (!same_grid(image.grid, other.grid) || other.map.shape.channels != 1) {
      throw InputError(path.string(), "it is not one channel on the grid of " + first.string(),
                       "Register the modalities of a case, and resample them onto one grid");
    }
    image.map.values.insert(image.map.values.end(), other.map.values.begin(),
                            other.map.values.end());
    image.had_nan |= other.had_nan;
  }
  image.map.shape.channels = channels;
}

/// Empty if the mask is no scan.
std::optional<FloatMap> mask_on_grid_of(const Scan& image, const ListedFile& file,
                                        const ScanView& view) {
  if (readable_kind(file.mask) != FileKind::kScan) {
    return std::nullopt;
  }
  Scan mask = read_mask(file.mask, view_like(image, view));
  if (!same_grid(image.grid, mask.grid) || mask.map.shape.channels != 1) {
    throw InputError(file.mask.string(),
                     "it is not one class for each voxel of " + file.path.string() +
                         ": their sizes, spacings or origins differ",
                     "Resample the mask onto the scan's grid");
  }
  return std::move(mask.map);
}

}  // namespace

StoredCase read_scan_case(const ListedFile& file, const Preparer& preparer) {
  StoredCase stored{.subject = file.path.string()};
  if (preparer.model().inputs.size() > 1) {
    throw InputError(stored.subject, "a scan feeds one input, and the model has several",
                     "Give an .npz with an array for each input");
  }
  const ScanView view = scan_view(preparer.preprocessing());
  Scan image = read_scan(file.path, view);
  const int64_t channels = preparer.model().inputs[0].shape.channels;
  if (channels > 1 && is_first_modality(file.path)) {
    add_modalities(image, file.path, channels, view);
  } else if (channels > 1 && image.map.shape.channels == 1) {
    throw InputError(stored.subject,
                     fmt::format("wrong shape: it has 1 channel, and the model takes {}", channels),
                     "Name a case's modalities CASE_0000, CASE_0001 and so on, in the model's "
                     "order, or stack them on a fourth axis");
  }
  if (!file.mask.empty()) {
    stored.labels = about_labels([&] { return mask_on_grid_of(image, file, view); });
  }
  stored.inputs.push_back(std::move(image.map));
  stored.grid = image.grid;
  stored.findings.had_nan = image.had_nan;
  return stored;
}

Scan read_mask(const Path& path, const ScanView& view) {
  constexpr double kRounding = 1e-2;
  Scan mask = read_scan(path, view);
  // Storing moved each label by up to half a step. Coarser steps cannot tell labels apart.
  const double tolerance = kRounding + (mask.step < 1 ? mask.step / 2 : 0);
  for (float& value : mask.map.values) {
    value = std::abs(value - std::rint(value)) < tolerance ? std::rint(value) : value;
  }
  return mask;
}

Shape placed_shape(const Path& path, const Preprocessing& preprocessing) {
  Shape shape = scan_grid(path).shape;
  while (is_first_modality(path) && std::filesystem::exists(modality_file(path, shape.channels))) {
    ++shape.channels;
  }
  if (preprocessing.trained_window) {
    return {shape.channels, *preprocessing.trained_window};
  }
  Preprocessing geometry = preprocessing;
  geometry.mean = geometry.deviation = {};  // They are for all modalities.
  const Scan scan = read_scan(path, scan_view(geometry));
  return {shape.channels,
          place_scan(scan.map, scan.grid, geometry, {}, false, path.string()).image.shape.extent};
}

void drop_later_modalities(std::vector<Path>& files, int64_t channels) {
  std::set<Path> later;
  for (const Path& file : files) {
    if (channels > 1 && is_first_modality(file)) {
      for (int64_t channel = 1; channel <= channels; ++channel) {
        later.insert(modality_file(file, channel));
      }
    }
  }
  std::erase_if(files, [&](const Path& file) { return later.contains(file); });
}

std::string without_first_modality(const std::string& name) {
  return name.ends_with(kFirstModality) ? name.substr(0, name.size() - kFirstModality.size())
                                        : name;
}

void note_nan(const std::vector<std::string>& files, std::vector<std::string>& notes) {
  if (!files.empty()) {
    notes.push_back("NaN is taken for a background of 0 in: " + name_some(files));
  }
}

}  // namespace voxsmith
