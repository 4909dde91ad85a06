#include "data/formats/byte_source.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "base/file_error.hpp"

namespace voxsmith {
namespace {

class MemoryBytes final : public ByteSource {
 public:
  MemoryBytes(std::shared_ptr<const void> start, int64_t size)
      : start_(std::move(start)), size_(size) {}

  int64_t size() const override { return size_; }
  const uint8_t* data() const override { return static_cast<const uint8_t*>(start_.get()); }
  void read(int64_t offset, std::span<uint8_t> target) const override {
    std::memcpy(target.data(), data() + offset, target.size());
  }

 private:
  std::shared_ptr<const void> start_;
  int64_t size_;
};

}  // namespace

std::shared_ptr<const ByteSource> bytes_at(std::shared_ptr<const void> start, int64_t size) {
  return std::make_shared<MemoryBytes>(std::move(start), size);
}

std::shared_ptr<const ByteSource> map_file(const Path& path) {
  require_file(path);
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  if (!file) {
    throw cannot_read(path, errno);
  }
  return map_descriptor(fileno(file.get()), path.string());
}

std::shared_ptr<const ByteSource> map_descriptor(int descriptor, const std::string& subject) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0) {
    throw cannot_read(subject, errno);
  }
  const int64_t size = status.st_size;
  void* const start = mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor, 0);
  if (start == MAP_FAILED) {
    throw cannot_read(subject, errno);
  }
  return bytes_at({start, [size](void* mapped) { munmap(mapped, size); }}, size);
}

}  // namespace voxsmith
