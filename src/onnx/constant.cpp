#include "onnx/constant.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <utility>

namespace voxsmith::onnx_io {
namespace {

static_assert(std::endian::native == std::endian::little, "ONNX stores little-endian values");

struct Bfloat16 {
  uint16_t bits;

  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

template <class Stored, auto kValues = &Constant::integers>
void decode(std::string_view bytes, Constant& constant) {
  (constant.*kValues).resize(bytes.size() / sizeof(Stored));
  for (auto& value : constant.*kValues) {
    Stored stored{};
    std::memcpy(&stored, &bytes.front(), sizeof(Stored));
    bytes.remove_prefix(sizeof(Stored));
    value = static_cast<std::decay_t<decltype(value)>>(stored);
  }
}

const std::map<ElementType, ElementFormat> kFormats{
    {ElementType::kFloat, {4, decode<float, &Constant::reals>}},
    {ElementType::kDouble, {8, decode<double, &Constant::reals>}},
    {ElementType::kFloat16, {2, decode<_Float16, &Constant::reals>}},
    {ElementType::kBfloat16, {2, decode<Bfloat16, &Constant::reals>}},
    {ElementType::kBool, {1, decode<uint8_t>, 0, 1}},
    {ElementType::kUint8, {1, decode<uint8_t>, 0, UINT8_MAX}},
    {ElementType::kInt8, {1, decode<int8_t>, INT8_MIN, INT8_MAX}},
    {ElementType::kUint16, {2, decode<uint16_t>, 0, UINT16_MAX}},
    {ElementType::kInt16, {2, decode<int16_t>, INT16_MIN, INT16_MAX}},
    {ElementType::kUint32, {4, decode<uint32_t>, 0, UINT32_MAX}},
    {ElementType::kInt32, {4, decode<int32_t>, INT32_MIN, INT32_MAX}},
    {ElementType::kUint64, {8, decode<int64_t>, 0, INT64_MAX}},
    {ElementType::kInt64, {8, decode<int64_t>, INT64_MIN, INT64_MAX}},
};

}  // namespace

bool is_real(ElementType type) {
  using enum ElementType;
  return type == kFloat || type == kFloat16 || type == kDouble || type == kBfloat16;
}

bool is_integer(ElementType type) {
  return format_of(type).most > 0;
}

ElementFormat format_of(ElementType type) {
  const auto found = kFormats.find(type);
  return found != kFormats.end() ? found->second : ElementFormat{};
}

void Constant::append(const Constant& source, int64_t first, int64_t count) {
  if (is_real(type)) {
    reals.insert(reals.end(), source.reals.begin() + first, source.reals.begin() + first + count);
  } else {
    const auto begin = source.integers.begin() + first;
    integers.insert(integers.end(), begin, begin + count);
  }
}

Constant real_constant(Sizes dims, std::vector<float> values) {
  return {.type = ElementType::kFloat, .dims = std::move(dims), .reals = std::move(values)};
}

Constant integer_list(Sizes values) {
  return {.type = ElementType::kInt64, .dims = {std::ssize(values)}, .integers = std::move(values)};
}

Sizes sequence(int64_t first, int64_t count, int64_t step) {
  Sizes numbers(count);
  std::ranges::generate(numbers, [&] { return std::exchange(first, first + step); });
  return numbers;
}

Sizes strides_of(const Sizes& dims) {
  Sizes strides(dims.size());
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    strides[axis] = element_count(std::span(dims).subspan(axis + 1));
  }
  return strides;
}

std::string to_text(const Sizes& dims) {
  constexpr size_t kMostShown = 16;
  const auto shown = std::span(dims).first(std::min(dims.size(), kMostShown));
  return fmt::format("[{}{}]", fmt::join(shown, ", "), dims.size() > kMostShown ? ", ..." : "");
}

Constant rearranged(const Constant& source, const Sizes& dims, const Sizes& strides,
                    int64_t first) {
  Constant result{.type = source.type, .dims = dims};
  if (is_real(source.type)) {
    result.reals = rearranged(source.reals, dims, strides, first);
  } else {
    result.integers = rearranged(source.integers, dims, strides, first);
  }
  return result;
}

Constant transposed(const Constant& source, const std::vector<int>& permutation) {
  const Sizes source_strides = strides_of(source.dims);
  Sizes dims;
  Sizes strides;
  for (const int axis : permutation) {
    dims.push_back(source.dims[axis]);
    strides.push_back(source_strides[axis]);
  }
  return rearranged(source, dims, strides);
}

}  // namespace voxsmith::onnx_io
