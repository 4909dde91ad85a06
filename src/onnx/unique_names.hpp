#pragma once

#include <string>
#include <unordered_map>

namespace voxsmith::onnx_io {

/// Hands out each name once: a second "conv" becomes "conv_2".
class UniqueNames {
 public:
  std::string claim(const std::string& wanted) {
    int& uses = uses_[wanted];
    std::string name = wanted;
    while (++uses > 1) {
      name = wanted + "_" + std::to_string(uses);
      if (uses_.try_emplace(name, 1).second) {
        break;
      }
    }
    return name;
  }

 private:
  std::unordered_map<std::string, int> uses_;
};

}  // namespace voxsmith::onnx_io
