#pragma once

#include <string>
#include <vector>

#include "onnx/model.hpp"
#include "onnx/unique_names.hpp"

namespace voxsmith::onnx_io {

/// Appends operations to a model, keeping the names of nodes and of values unique.
class ModelBuilder {
 public:
  /// Names that add() and the others must leave free.
  void reserve_value_name(const std::string& name) { value_names_.claim(name); }

  /// Returns the name of the result.
  std::string add(std::string type, const std::string& name, std::vector<std::string> inputs,
                  Attributes attributes = {});

  std::string reals(const std::string& name, Sizes dims, std::vector<float> values);
  std::string integers(const std::string& name, Sizes values);

  std::string reshape(const std::string& name, const std::string& input, Sizes dims);

  /// Makes `value` the graph output `declaration`.
  void add_output(const std::string& value, const Declaration& declaration);
  void add_input(const Declaration& declaration) { model_.body.inputs.push_back(declaration); }

  void require_opset(int64_t opset) { model_.opset = std::max(model_.opset, opset); }

  Model finish();

 private:
  std::string add_constant(const std::string& name, Constant constant);

  Model model_{.opset = 17};
  UniqueNames node_names_;
  UniqueNames value_names_;
  std::map<std::string, std::string> renamed_;  ///< From values to the outputs that they are.
};

}  // namespace voxsmith::onnx_io
