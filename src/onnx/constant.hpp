#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/strided.hpp"

namespace voxsmith::onnx_io {

using Sizes = std::vector<int64_t>;

/// ONNX's numbers. A file may hold others.
// NOLINTNEXTLINE(performance-enum-size)
enum class ElementType : int32_t {
  kUndefined = 0,
  kFloat = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kBool = 9,
  kFloat16 = 10,
  kDouble = 11,
  kUint32 = 12,
  kUint64 = 13,
  kBfloat16 = 16,
};

bool is_real(ElementType type);
bool is_integer(ElementType type);  ///< Booleans too.

struct Constant;

/// How a file stores the values of one type. All is zero for a type that is not supported.
struct ElementFormat {
  int64_t bytes = 0;
  void (*decode)(std::string_view bytes, Constant& constant) = nullptr;
  int64_t least = 0;  ///< Of an integer type, like `most`.
  int64_t most = 0;
};

ElementFormat format_of(ElementType type);

/// A tensor that is known before any sample is. Real types are held as float, all others as int64.
struct Constant {
  ElementType type = ElementType::kFloat;
  Sizes dims;
  std::vector<float> reals;
  std::vector<int64_t> integers;
  std::string
      defect;  ///< Why the file's values could not be read. It matters only if they are used.

  int64_t size() const { return std::ssize(reals) + std::ssize(integers); }

  /// Wide enough for either kind of value.
  long double at(int64_t index) const {
    return is_real(type) ? static_cast<long double>(reals[index]) : integers[index];
  }

  /// Appends values of a constant of the same kind.
  void append(const Constant& source, int64_t first, int64_t count);
};
using SharedConstant = std::shared_ptr<const Constant>;

Constant real_constant(Sizes dims, std::vector<float> values);
Constant integer_list(Sizes values);

template <class Element>
std::string_view bytes_of(const std::vector<Element>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Element)};
}

/// `count` numbers: first, first + step, and so on.
Sizes sequence(int64_t first, int64_t count, int64_t step = 1);

/// Of an array in C order.
Sizes strides_of(const Sizes& dims);

/// Such as "[1, 3, 16]".
std::string to_text(const Sizes& dims);

/// The same as for vectors, which this would otherwise hide.
using voxsmith::rearranged;
Constant rearranged(const Constant& source, const Sizes& dims, const Sizes& strides,
                    int64_t first = 0);

/// Axis i of the result is axis permutation[i] of the source.
Constant transposed(const Constant& source, const std::vector<int>& permutation);

}  // namespace voxsmith::onnx_io
