#include <onnx/checker.h>
#include <onnx/onnx_pb.h>

#include "base/error.hpp"
#include "base/overloaded.hpp"
#include "onnx/limits.hpp"
#include "onnx/model.hpp"

namespace voxsmith::onnx_io {
namespace {

template <class Element>
std::string_view bytes_of(const std::vector<Element>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Element)};
}

void write_tensor(const std::string& name, const Constant& constant, onnx::TensorProto& proto) {
  const bool real = is_real(constant.type);
  proto.set_name(name);
  proto.set_data_type(real ? onnx::TensorProto::FLOAT : onnx::TensorProto::INT64);
  proto.mutable_dims()->Assign(constant.dims.begin(), constant.dims.end());
  proto.set_raw_data(real ? bytes_of(constant.reals) : bytes_of(constant.integers));
}

void write_declaration(const Declaration& declaration, onnx::ValueInfoProto& proto) {
  proto.set_name(declaration.name);
  auto& tensor = *proto.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(static_cast<int32_t>(declaration.type));
  auto& shape = *tensor.mutable_shape();
  for (const DeclaredAxis& axis : declaration.axes.value()) {
    auto& dimension = *shape.add_dim();
    if (axis.size > 0) {
      dimension.set_dim_value(axis.size);
    } else if (!axis.name.empty()) {
      dimension.set_dim_param(axis.name);
    }
  }
}

void write_attribute(const Attribute& attribute, onnx::AttributeProto& proto) {
  std::visit(Overloaded{
                 [&](int64_t value) {
                   proto.set_type(onnx::AttributeProto::INT);
                   proto.set_i(value);
                 },
                 [&](float value) {
                   proto.set_type(onnx::AttributeProto::FLOAT);
                   proto.set_f(value);
                 },
                 [&](const std::string& value) {
                   proto.set_type(onnx::AttributeProto::STRING);
                   proto.set_s(value);
                 },
                 [&](const Sizes& values) {
                   proto.set_type(onnx::AttributeProto::INTS);
                   proto.mutable_ints()->Assign(values.begin(), values.end());
                 },
                 [](const auto&) { ensure(false, "the exporter uses only plain attributes"); },
             },
             attribute);
}

void write_operation(const Operation& operation, onnx::NodeProto& proto) {
  proto.set_name(operation.name);
  proto.set_op_type(operation.type);
  proto.mutable_input()->Assign(operation.inputs.begin(), operation.inputs.end());
  proto.mutable_output()->Assign(operation.outputs.begin(), operation.outputs.end());
  for (const auto& [name, attribute] : operation.attributes) {
    onnx::AttributeProto& written = *proto.add_attribute();
    written.set_name(name);
    write_attribute(attribute, written);
  }
}

}  // namespace

void write_model(const Model& model, const Path& path) {
  onnx::ModelProto proto;
  // The oldest that the opset allows, so that older runtimes open the file.
  proto.set_ir_version(model.opset <= 18 ? 8 : 10);
  proto.set_producer_name("voxsmith");
  onnx::OperatorSetIdProto& opset = *proto.add_opset_import();
  opset.set_domain("");
  opset.set_version(model.opset);

  onnx::GraphProto& graph = *proto.mutable_graph();
  graph.set_name("main");
  for (const Declaration& input : model.body.inputs) {
    write_declaration(input, *graph.add_input());
  }
  for (const Declaration& output : model.body.outputs) {
    write_declaration(output, *graph.add_output());
  }
  for (const auto& [name, constant] : model.body.constants) {
    write_tensor(name, *constant, *graph.add_initializer());
  }
  for (const Operation& operation : model.body.operations) {
    write_operation(operation, *graph.add_node());
  }
  if (proto.ByteSizeLong() > kMaxFileBytes) {
    throw InputError(path.string(), "the model is larger than the 2 GiB that an ONNX file can hold",
                     "Use a smaller model");
  }
  onnx::checker::check_model(proto);
  write_file(path, proto.SerializeAsString());
}

}  // namespace voxsmith::onnx_io
