#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "base/files.hpp"

namespace voxsmith {

/// Bytes with random access, from several threads at once.
class ByteSource {
 public:
  virtual ~ByteSource() = default;
  virtual int64_t size() const = 0;
  /// The range must lie within size().
  virtual void read(int64_t offset, std::span<uint8_t> target) const = 0;
  /// Null unless the bytes lie in one piece in memory.
  virtual const uint8_t* data() const { return nullptr; }
  /// Finds any damage now that a later read would find.
  virtual void validate() const {}
};

/// Shares the ownership of the bytes at `start`.
std::shared_ptr<const ByteSource> bytes_at(std::shared_ptr<const void> start, int64_t size);

/// A file, mapped into memory. Throws InputError.
std::shared_ptr<const ByteSource> map_file(const Path& path);

/// The same for an open file that is not empty. The caller may close it afterwards.
std::shared_ptr<const ByteSource> map_descriptor(int descriptor, const std::string& subject);

}  // namespace voxsmith
