#pragma once

#include <cstdint>
#include <vector>

#include "base/files.hpp"

/// Scans that take more than one file.
namespace voxsmith {

/// The header beside a file of bare voxels, such as a.hdr for a.img or a.mhd for a.raw. Any other
/// path is returned as it is.
Path scan_header_of(const Path& path);

/// The .img file beside a .hdr file. Throws InputError if there is none.
Path pair_voxels_of(const Path& header);

bool is_dicom_file(const Path& path);

/// Up to `most` DICOM files that lie directly in a folder, sorted. None if `folder` is not one.
std::vector<Path> dicom_files(const Path& folder, size_t most = SIZE_MAX);

/// Whether `path` is a folder that stands for one scan: DICOM files lie directly in it.
bool is_dicom_folder(const Path& path);

}  // namespace voxsmith
