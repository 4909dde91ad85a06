#pragma once

#include <stdexcept>
#include <string>

namespace voxsmith::onnx_io {

/// Thrown while translating a node; the importer turns it into a blocker and goes on.
struct Refusal : std::runtime_error {
  Refusal(const std::string& cause, std::string remedy, bool about_layout = false)
      : std::runtime_error(cause), remedy(std::move(remedy)), about_layout(about_layout) {}

  std::string remedy;
  bool about_layout;  ///< Taking another axis of the model's input as its channels might help.
};

/// The node breaks ONNX's own rules.
[[noreturn]] inline void refuse_malformed(const std::string& cause) {
  throw Refusal(cause, "Export the model again, and check --input-shape if you gave it");
}

[[noreturn]] inline void refuse_layout(const std::string& cause) {
  throw Refusal(cause, "Keep the batch, the channels and the spatial axes apart here", true);
}

}  // namespace voxsmith::onnx_io
