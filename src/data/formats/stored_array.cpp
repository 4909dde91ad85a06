#include "data/formats/stored_array.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"

namespace voxsmith {
namespace {

constexpr int64_t kChunkElements = 16384;

std::vector<float> from_fortran_order(const std::vector<int64_t>& dims,
                                      const std::vector<float>& stored) {
  std::vector<int64_t> strides;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    strides.push_back(element_count(std::span(dims).first(axis)));
  }
  return rearranged(stored, dims, strides);
}

}  // namespace

std::string format_dims(std::span<const int64_t> dims) {
  return dims.empty() ? "scalar" : fmt::format("{}", fmt::join(dims, "x"));
}

StoredArray::StoredArray(std::string name, NpyHeader header,
                         std::shared_ptr<const ByteSource> bytes)
    : name_(std::move(name)), header_(std::move(header)), bytes_(std::move(bytes)) {}

StoredArray::StoredArray(const Path& path) : name_(path.string()), bytes_(map_file(path)) {
  const std::string_view file(reinterpret_cast<const char*>(bytes_->data()), bytes_->size());
  header_ = parse_npy_header(file.substr(0, kMostNpyHeaderBytes), bytes_->size(), name_);
}

StoredArray::StoredArray(std::string name, Array array) : name_(std::move(name)) {
  ensure(element_count(array.dims) == std::ssize(array.values), "an array has all its values");
  header_.dims = std::move(array.dims);
  const auto values = std::make_shared<std::vector<float>>(std::move(array.values));
  bytes_ = bytes_at({values, values->data()}, std::ssize(*values) * int64_t{sizeof(float)});
}

std::vector<int64_t> StoredArray::entry_dims() const {
  return {dims().begin() + (dims().empty() ? 0 : 1), dims().end()};
}

Array StoredArray::entry(int64_t index) const {
  ensure(!dims().empty() && index >= 0 && index < dims()[0], "an entry lies inside its array");
  return header_.fortran_order ? gather(entry_dims(), index, dims()[0])
                               : gather(entry_dims(), index * element_count(entry_dims()), 1);
}

Array StoredArray::whole() const {
  return gather(dims(), 0, 1);
}

void StoredArray::validate() const {
  bytes_->validate();
  if (header_.type.kind != ElementType::kFloat) {
    return;
  }
  const int64_t count = element_count(dims());
  const int64_t entries = dims().empty() ? 1 : dims()[0];
  std::vector<float> chunk;
  for (int64_t first = 0; first < count; first += kChunkElements) {
    chunk.resize(std::min(kChunkElements, count - first));
    read_run(first, chunk);
    const int64_t found = find_non_finite(chunk);
    if (found >= 0) {
      const int64_t at = first + found;
      const int64_t entry = header_.fortran_order ? at % entries : at / (count / entries);
      require_finite(chunk, fmt::format("{}, sample {}", name_, entry));
    }
  }
}

Array StoredArray::gather(std::vector<int64_t> dims, int64_t first, int64_t step) const {
  const int64_t count = element_count(dims);
  if (count > kMostSampleElements) {
    throw InputError(name_,
                     fmt::format("{} values at once are more than the limit of {}",
                                 format_dims(dims), kMostSampleElements),
                     "Split it into smaller samples");
  }
  std::vector<float> values(count);
  const int64_t run = step == 1 ? kChunkElements : 1;
  for (int64_t done = 0; done < count; done += run) {
    read_run(first + done * step, std::span(values).subspan(done, std::min(run, count - done)));
  }
  if (header_.fortran_order && count > 0) {
    values = from_fortran_order(dims, values);
  }
  return {std::move(dims), std::move(values)};
}

void StoredArray::read_run(int64_t first, std::span<float> values) const {
  std::array<uint8_t, kChunkElements * sizeof(double)> raw;
  bytes_->read(header_.data_offset + first * header_.type.bytes,
               std::span(raw).first(values.size() * header_.type.bytes));
  decode_elements(header_.type, raw.data(), values);
}

}  // namespace voxsmith
