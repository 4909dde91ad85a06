#include "onnx/constant.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

namespace voxsmith::onnx_io {
namespace {

template <class Integer>
IntegerRange range_of() {
  return {std::numeric_limits<Integer>::min(), std::numeric_limits<Integer>::max()};
}

struct Loop {
  int64_t count;
  int64_t stride;
};

/// Joins axes that continue each other, so that the innermost loop is as long as it can be.
std::vector<Loop> joined_loops(const Sizes& dims, const Sizes& strides) {
  std::vector<Loop> loops{{1, 0}};
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] == 1) {
      continue;
    }
    if (loops.back().stride == dims[axis] * strides[axis]) {
      loops.back() = {loops.back().count * dims[axis], strides[axis]};
    } else {
      loops.push_back({dims[axis], strides[axis]});
    }
  }
  return loops;
}

template <class Element>
Element* copy_loops(const Element* source, std::span<const Loop> loops, Element* target) {
  const Loop loop = loops.front();
  if (loops.size() == 1) {
    for (int64_t index = 0; index < loop.count; ++index) {
      target[index] = source[index * loop.stride];
    }
    return target + loop.count;
  }
  for (int64_t index = 0; index < loop.count; ++index) {
    target = copy_loops(source + index * loop.stride, loops.subspan(1), target);
  }
  return target;
}

template <class Element>
std::vector<Element> strided_copy(const std::vector<Element>& source, const Sizes& dims,
                                  const Sizes& strides, int64_t first) {
  std::vector<Element> result(element_count(dims));
  if (!result.empty()) {
    copy_loops(source.data() + first, joined_loops(dims, strides), result.data());
  }
  return result;
}

}  // namespace

bool is_real(ElementType type) {
  using enum ElementType;
  return type == kFloat || type == kFloat16 || type == kDouble || type == kBfloat16;
}

bool is_integer(ElementType type) {
  return integer_range(type).most > 0;
}

IntegerRange integer_range(ElementType type) {
  switch (type) {
    case ElementType::kBool:
      return {0, 1};
    case ElementType::kUint8:
      return range_of<uint8_t>();
    case ElementType::kInt8:
      return range_of<int8_t>();
    case ElementType::kUint16:
      return range_of<uint16_t>();
    case ElementType::kInt16:
      return range_of<int16_t>();
    case ElementType::kUint32:
      return range_of<uint32_t>();
    case ElementType::kInt32:
      return range_of<int32_t>();
    case ElementType::kUint64:
      return {0, std::numeric_limits<int64_t>::max()};
    case ElementType::kInt64:
      return range_of<int64_t>();
    default:
      return {};
  }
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

int64_t element_count(std::span<const int64_t> dims) {
  int64_t count = 1;
  for (const int64_t size : dims) {
    if (__builtin_mul_overflow(count, size, &count)) {
      count = std::numeric_limits<int64_t>::max();
    }
  }
  return count;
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

std::vector<float> rearranged(const std::vector<float>& source, const Sizes& dims,
                              const Sizes& strides, int64_t first) {
  return strided_copy(source, dims, strides, first);
}

Constant rearranged(const Constant& source, const Sizes& dims, const Sizes& strides,
                    int64_t first) {
  Constant result{.type = source.type, .dims = dims};
  if (is_real(source.type)) {
    result.reals = strided_copy(source.reals, dims, strides, first);
  } else {
    result.integers = strided_copy(source.integers, dims, strides, first);
  }
  return result;
}

}  // namespace voxsmith::onnx_io
