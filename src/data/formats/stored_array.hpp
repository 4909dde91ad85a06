#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/shape.hpp"
#include "base/strided.hpp"
#include "data/formats/byte_source.hpp"
#include "data/formats/elements.hpp"

namespace voxsmith {

/// No .npy header is read past this.
constexpr int64_t kMostNpyHeaderBytes = 16384;

struct NpyHeader {
  ElementType type;
  bool fortran_order = false;
  std::vector<int64_t> dims;
  int64_t data_offset = 0;
};

/// `start` is the first kMostNpyHeaderBytes of a file of `file_bytes`. Throws InputError unless the
/// file holds just what its header describes.
NpyHeader parse_npy_header(std::string_view start, int64_t file_bytes, const std::string& subject);

/// What comes before the values in a float32 .npy file.
std::string format_npy_header(const std::vector<int64_t>& dims);
/// As float32, atomically.
void write_npy(const Path& path, const Array& array);

/// Such as "3x16x112x112".
std::string format_dims(std::span<const int64_t> dims);

/// An array that stays where it is, and is read an entry of its first axis at a time.
class StoredArray {
 public:
  StoredArray(std::string name, NpyHeader header, std::shared_ptr<const ByteSource> bytes);
  /// An .npy file. Throws InputError.
  explicit StoredArray(const Path& path);
  StoredArray(std::string name, Array array);

  /// The file, and the member if it is an archive.
  const std::string& name() const { return name_; }
  const std::vector<int64_t>& dims() const { return header_.dims; }
  std::vector<int64_t> entry_dims() const;

  Array entry(int64_t index) const;
  Array whole() const;

  /// Throws InputError for damage, and for NaN or infinity, naming the first such entry.
  void validate() const;

 private:
  Array gather(std::vector<int64_t> dims, int64_t first, int64_t step) const;
  void read_run(int64_t first, std::span<float> values) const;

  std::string name_;
  NpyHeader header_;
  std::shared_ptr<const ByteSource> bytes_;
};

}  // namespace voxsmith
