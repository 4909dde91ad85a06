find_package(ONNX REQUIRED CONFIG GLOBAL)
find_package(Protobuf REQUIRED CONFIG GLOBAL)
voxsmith_component(onnx PUBLIC voxsmith_graph
                   PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
