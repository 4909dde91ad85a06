#include "ir/cpu/integer_executor.hpp"

#include "base/error.hpp"
#include "ir/cpu/integer_operators.hpp"

namespace voxsmith {

struct IntegerExecutor::Plan {
  struct Step {
    integer::Compute compute;
    std::vector<TensorId> inputs;
    TensorId output = 0;
  };
  std::vector<QuantizedTensor> tensors;
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  std::vector<Step> steps;
  std::vector<int> uses;  ///< For each tensor, how often a step or an output reads it.
};

IntegerExecutor::IntegerExecutor(const QuantizedGraph& graph) {
  Plan plan{.tensors = graph.tensors, .uses = std::vector<int>(graph.tensors.size())};
  for (const QuantizedInput& input : graph.inputs) {
    plan.inputs.push_back(input.port.tensor);
  }
  for (const QuantizedOutput& output : graph.outputs) {
    plan.outputs.push_back(output.port.tensor);
    ++plan.uses[output.port.tensor];
  }
  for (const QuantizedNode& node : graph.nodes) {
    plan.steps.push_back({integer::prepare(graph, node), node.inputs, node.output});
    for (const TensorId input : node.inputs) {
      ++plan.uses[input];
    }
  }
  plan_ = std::make_shared<const Plan>(std::move(plan));
}

std::vector<Int8Map> IntegerExecutor::run(const std::vector<Int8Map>& inputs,
                                          const Observer& observer) const {
  ensure(inputs.size() == plan_->inputs.size(), "there is a map for each input");
  std::vector<int> uses = plan_->uses;
  std::vector<Int8Map> computed(plan_->tensors.size());
  std::vector<const Int8Map*> maps(plan_->tensors.size());
  const auto publish = [&](TensorId tensor, const Int8Map& map) {
    const Shape& shape = plan_->tensors[tensor].shape;
    ensure(map.shape == shape && std::ssize(map.values) == shape.elements(),
           "a map has its tensor's shape");
    maps[tensor] = &map;
    if (observer) {
      observer(tensor, map);
    }
  };
  for (size_t index = 0; index < inputs.size(); ++index) {
    publish(plan_->inputs[index], inputs[index]);
  }
  for (const Plan::Step& step : plan_->steps) {
    std::vector<integer::Operand> operands;
    for (const TensorId input : step.inputs) {
      operands.push_back({maps[input], plan_->tensors[input].zero_point});
    }
    computed[step.output] = step.compute(operands);
    publish(step.output, computed[step.output]);
    for (const TensorId input : step.inputs) {
      if (--uses[input] == 0) {
        computed[input] = Int8Map();
      }
    }
  }
  std::vector<Int8Map> outputs;
  for (const TensorId tensor : plan_->outputs) {
    outputs.push_back(std::move(computed[tensor]));
  }
  return outputs;
}

}  // namespace voxsmith
