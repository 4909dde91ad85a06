#include "cpu/integer_executor.hpp"

#include "cpu/reference_executor.hpp"

namespace voxsmith {

struct IntegerExecutor::Plan {
  QuantizedGraph graph;
};

IntegerExecutor::IntegerExecutor(const QuantizedGraph& graph)
    : plan_(std::make_shared<Plan>(graph)) {}

std::vector<Int8Map> IntegerExecutor::run(const std::vector<Int8Map>& inputs,
                                          const Observer& observer) const {
  const QuantizedGraph& graph = plan_->graph;
  const std::vector<Int8Map> values = reference_tensors(graph, inputs);
  if (observer) {
    for (const QuantizedInput& input : graph.inputs) {
      observer(input.port.tensor, values[input.port.tensor]);
    }
    for (const QuantizedNode& node : graph.nodes) {
      observer(node.output, values[node.output]);
    }
  }
  std::vector<Int8Map> outputs;
  for (const QuantizedOutput& output : graph.outputs) {
    outputs.push_back(values[output.port.tensor]);
  }
  return outputs;
}

}  // namespace voxsmith
