#pragma once

#include <string>
#include <vector>

#include "data/sets/listing.hpp"

/// The scans that make up one case: a file for each modality, and a mask. All throw InputError.
namespace voxsmith {

/// The input, its grid, and the mask if that is a scan.
StoredCase read_scan_case(const ListedFile& file, const Preparer& preparer);

/// With its values made whole again, if they were stored with a slope.
Scan read_mask(const Path& path, const ScanView& view = {});

/// What a model of symbolic size is to take: the trained window, or else all of this scan.
Shape placed_shape(const Path& path, const Preprocessing& preprocessing);

/// Leaves only a_0000 of a_0000, a_0001 and so on, where those are one case's `channels`.
void drop_later_modalities(std::vector<Path>& files, int64_t channels);

/// "a" for "a_0000": nnU-Net numbers an image's modalities, and not its mask or its case.
std::string without_first_modality(const std::string& name);

/// Adds a note that names `files`, if there are any.
void note_nan(const std::vector<std::string>& files, std::vector<std::string>& notes);

}  // namespace voxsmith
