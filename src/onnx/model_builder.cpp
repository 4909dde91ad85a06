#include "onnx/model_builder.hpp"

#include <algorithm>

namespace voxsmith::onnx_io {

std::string ModelBuilder::add(std::string type, const std::string& name,
                              std::vector<std::string> inputs, Attributes attributes) {
  std::string output = value_names_.claim(name + "_output");
  model_.body.operations.push_back({node_names_.claim(name),
                                    std::move(type),
                                    std::move(inputs),
                                    {output},
                                    std::move(attributes)});
  return output;
}

std::string ModelBuilder::add_constant(const std::string& name, Constant constant) {
  std::string unique = value_names_.claim(name);
  model_.body.constants[unique] = std::make_shared<const Constant>(std::move(constant));
  return unique;
}

std::string ModelBuilder::reals(const std::string& name, Sizes dims, std::vector<float> values) {
  return add_constant(name, real_constant(std::move(dims), std::move(values)));
}

std::string ModelBuilder::integers(const std::string& name, Sizes values) {
  return add_constant(name, integer_list(std::move(values)));
}

std::string ModelBuilder::reshape(const std::string& name, const std::string& input, Sizes dims) {
  return add("Reshape", name, {input, integers(name + ".shape", std::move(dims))});
}

void ModelBuilder::add_output(const std::string& value, const Declaration& declaration) {
  model_.body.outputs.push_back(declaration);
  const auto is_input = [&](const std::string& name) {
    return std::ranges::count(model_.body.inputs, name, &Declaration::name) > 0;
  };
  if (is_input(declaration.name)) {
    return;
  }
  const bool has_fixed_name = is_input(value) || renamed_.contains(value);
  renamed_[has_fixed_name ? add("Identity", declaration.name + "/copy", {value}) : value] =
      declaration.name;
}

Model ModelBuilder::finish() {
  for (Operation& operation : model_.body.operations) {
    for (auto* names : {&operation.inputs, &operation.outputs}) {
      for (std::string& name : *names) {
        if (const auto found = renamed_.find(name); found != renamed_.end()) {
          name = found->second;
        }
      }
    }
  }
  return std::move(model_);
}

}  // namespace voxsmith::onnx_io
