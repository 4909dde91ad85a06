#pragma once

#include <string>
#include <unordered_set>
#include <vector>

#include "onnx/model.hpp"
#include "onnx/site.hpp"

namespace voxsmith::onnx_io {

/// The part of a body that some of its values need.
struct Cone {
  std::vector<const Operation*> operations;  ///< Producers first, and otherwise in file order.
  std::unordered_set<std::string> values;
};

Cone cone_of(const Body& body, const std::vector<Declaration>& wanted);

/// Translates the cone's operations. One that is refused adds a blocker, and the rest go on.
void translate(Translation& translation, const Body& body, const Cone& cone);

}  // namespace voxsmith::onnx_io
