#include "data/formats/scan_files.hpp"

#include <algorithm>
#include <array>
#include <fstream>

#include "base/error.hpp"
#include "data/formats/text.hpp"

namespace voxsmith {
namespace {

namespace fs = std::filesystem;

constexpr int kDicomPreambleBytes = 128;

Path without_gzip(const Path& path) {
  return lower_case(path.extension().string()) == ".gz" ? Path(path).replace_extension() : path;
}

/// The file that differs from `path` only in having one of `endings`, or an empty path.
Path sibling(const Path& path, std::initializer_list<std::string_view> endings) {
  for (const std::string_view ending : endings) {
    Path other = without_gzip(path).replace_extension(ending);
    if (std::error_code ignored; fs::is_regular_file(other, ignored)) {
      return other;
    }
  }
  return {};
}

}  // namespace

Path scan_header_of(const Path& path) {
  const std::string ending = lower_case(without_gzip(path).extension().string());
  const Path header = ending == ".img" ? sibling(path, {".hdr", ".HDR", ".hdr.gz", ".HDR.GZ"})
                      : text::is_one_of(ending, {".raw", ".zraw"})
                          ? sibling(path, {".mhd", ".MHD", ".nhdr", ".NHDR"})
                          : Path();
  return header.empty() ? path : header;
}

Path pair_voxels_of(const Path& header) {
  Path voxels = sibling(header, {".img", ".IMG", ".img.gz", ".IMG.GZ"});
  if (voxels.empty()) {
    throw InputError(header.string(), "it is a header alone, and no .img file has its name",
                     "Put the .img file beside it");
  }
  return voxels;
}

bool is_dicom_file(const Path& path) {
  if (std::error_code ignored; !fs::is_regular_file(path, ignored)) {
    return false;
  }
  // Old files have no preamble.
  if (lower_case(path.extension().string()) == ".dcm") {
    return true;
  }
  std::array<char, 4> magic{};
  std::ifstream(path, std::ios::binary).seekg(kDicomPreambleBytes).read(magic.data(), magic.size());
  return std::string_view(magic.data(), magic.size()) == "DICM" &&
         !text::is_one_of(lower_case(path.extension().string()), {".csv", ".txt", ".md", ".json"});
}

std::vector<Path> dicom_files(const Path& folder, size_t most) {
  std::vector<Path> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end;
       !error && entry != end && files.size() < most; entry.increment(error)) {
    const std::string name = lower_case(entry->path().filename().string());
    // A DICOMDIR is only an index of other files.
    if (!name.starts_with('.') && name != "dicomdir" && is_dicom_file(*entry)) {
      files.push_back(entry->path());
    }
  }
  std::ranges::sort(files);
  return files;
}

bool is_dicom_folder(const Path& path) {
  return !dicom_files(path, 1).empty();
}

}  // namespace voxsmith
