#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <charconv>

#include "base/error.hpp"
#include "base/integers.hpp"
#include "data/formats/stored_array.hpp"

namespace voxsmith {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kMostAxes = 8;
constexpr const char* kSaveAgain = "Save it again with numpy.save";

/// Reads the Python dictionary in a header. Nothing in it nests.
class HeaderParser {
 public:
  HeaderParser(std::string_view text, const std::string& subject)
      : text_(text), subject_(subject) {}

  NpyHeader parse() {
    NpyHeader header;
    int seen = 0;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr") {
        header.type = element_type();
        seen |= 1;
      } else if (key == "fortran_order") {
        header.fortran_order = boolean();
        seen |= 2;
      } else if (key == "shape") {
        header.dims = shape();
        seen |= 4;
      } else {
        throw damaged();
      }
      accept(",");
    }
    if (seen != 7) {
      throw damaged();
    }
    return header;
  }

 private:
  InputError damaged() const { return {subject_, "its .npy header is damaged", kSaveAgain}; }

  bool accept(std::string_view token) {
    text_.remove_prefix(std::min(text_.find_first_not_of(" \n"), text_.size()));
    const bool found = text_.starts_with(token);
    text_.remove_prefix(found ? token.size() : 0);
    return found;
  }

  void expect(std::string_view token) {
    if (!accept(token)) {
      throw damaged();
    }
  }

  std::string_view quoted() {
    const size_t end = accept("'") ? text_.find('\'') : accept("\"") ? text_.find('"') : text_.npos;
    if (end == std::string_view::npos) {
      throw damaged();
    }
    const std::string_view content = text_.substr(0, end);
    text_.remove_prefix(end + 1);
    return content;
  }

  bool boolean() {
    if (accept("True")) {
      return true;
    }
    expect("False");
    return false;
  }

  ElementType element_type() {
    const std::string_view code = accept("[") ? "structured" : quoted();
    const bool plain = code.size() == 3 && std::string_view("<>|=").find(code[0]) != code.npos;
    const int64_t bytes = plain ? code[2] - '0' : 0;
    const bool sized = bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8;
    if (sized) {
      const bool swapped = code[0] == (std::endian::native == std::endian::little ? '>' : '<');
      if (code[1] == 'u' || code[1] == 'b') {
        return {ElementType::kUnsigned, bytes, swapped};
      }
      if (code[1] == 'i') {
        return {ElementType::kSigned, bytes, swapped};
      }
      if (code[1] == 'f' && bytes > 1) {
        return {ElementType::kFloat, bytes, swapped};
      }
    }
    throw InputError(subject_, fmt::format("its dtype {:?} is not a plain number", code),
                     "Save bool, integer or float values, for example with astype('float32')");
  }

  std::vector<int64_t> shape() {
    std::vector<int64_t> dims;
    expect("(");
    while (!accept(")")) {
      int64_t size = 0;
      const auto [end, error] = std::from_chars(text_.data(), text_.data() + text_.size(), size);
      if (error != std::errc() || size < 0) {
        throw damaged();
      }
      if (dims.size() == kMostAxes) {
        throw InputError(subject_, fmt::format("it has more than the limit of {} axes", kMostAxes),
                         "Reshape it to samples in the model's layout");
      }
      dims.push_back(size);
      text_.remove_prefix(end - text_.data());
      accept("L");  // Python 2 wrote this.
      accept(",");
    }
    return dims;
  }

  std::string_view text_;
  const std::string& subject_;
};

void check_size(const NpyHeader& header, int64_t file_bytes, const std::string& subject) {
  // In double, which cannot overflow and is exact for any size that a file can have.
  auto needed = static_cast<double>(header.type.bytes);
  for (const int64_t size : header.dims) {
    needed *= static_cast<double>(size);
  }
  const auto present = static_cast<double>(file_bytes - header.data_offset);
  if (needed != present) {
    throw InputError(
        subject,
        fmt::format("it is {}: its header claims {} values in {:.0f} bytes, and it holds {:.0f}",
                    needed > present ? "truncated" : "damaged", format_dims(header.dims), needed,
                    present),
        "Save or copy it again");
  }
}

}  // namespace

NpyHeader parse_npy_header(std::string_view start, int64_t file_bytes, const std::string& subject) {
  if (!start.starts_with(kMagic.substr(0, start.size()))) {
    throw InputError(subject, "not an .npy or .npz file", "Save the array with numpy.save");
  }
  const auto truncated = [&] {
    return InputError(subject, "it is truncated, or its header is too long", kSaveAgain);
  };
  if (start.size() < 12) {
    throw truncated();
  }
  const int version = static_cast<uint8_t>(start[kMagic.size()]);
  if (version < 1 || version > 3) {
    throw InputError(subject, fmt::format("its .npy version {} is unknown", version), kSaveAgain);
  }
  const size_t text_offset = version == 1 ? 10 : 12;
  size_t length = 0;
  for (size_t index = text_offset; index-- > 8;) {
    length = length << 8 | static_cast<uint8_t>(start[index]);
  }
  if (length > start.size() - text_offset) {
    throw truncated();
  }
  NpyHeader header = HeaderParser(start.substr(text_offset, length), subject).parse();
  header.data_offset = static_cast<int64_t>(text_offset + length);
  check_size(header, file_bytes, subject);
  return header;
}

std::string format_npy_header(const std::vector<int64_t>& dims) {
  constexpr int64_t kPrefixBytes = 10;
  std::string text = fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}{}), }}",
                                 fmt::join(dims, ", "), dims.size() == 1 ? "," : "");
  text.resize(round_up(kPrefixBytes + std::ssize(text) + 1, 64) - kPrefixBytes - 1, ' ');
  text += '\n';
  const std::array<char, 4> version_and_length{1, 0, static_cast<char>(text.size() & 255),
                                               static_cast<char>(text.size() >> 8)};
  return std::string(kMagic).append(version_and_length.data(), 4).append(text);
}

void write_npy(const Path& path, const Array& array) {
  const auto* values = reinterpret_cast<const char*>(array.values.data());
  write_file(path,
             format_npy_header(array.dims).append(values, array.values.size() * sizeof(float)));
}

}  // namespace voxsmith
