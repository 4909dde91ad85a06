#pragma once

#include <string>

#include "base/files.hpp"
#include "base/shape.hpp"

namespace voxsmith {

/// A whole .npy file of any numeric dtype, order and byte order. Throws InputError.
Array read_npy(const Path& path);

/// The bytes of a float32 .npy file.
std::string format_npy(const Array& array);

/// Atomic.
void write_npy(const Path& path, const Array& array);

}  // namespace voxsmith
