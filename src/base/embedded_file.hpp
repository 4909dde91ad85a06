#pragma once

#include <span>
#include <string_view>

namespace voxsmith {

/// A file of the source tree that voxsmith_embed() compiled into the program.
struct EmbeddedFile {
  std::string_view name;  ///< Relative to the root, such as "boards/kv260.toml".
  std::string_view text;
};

}  // namespace voxsmith
