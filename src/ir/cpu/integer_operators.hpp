#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "ir/integer/quantized_graph.hpp"

/// The fast forms of the integer operators.
namespace voxsmith::integer {

struct Operand {
  const Int8Map* map = nullptr;
  int32_t zero_point = 0;
};
using Operands = std::span<const Operand>;
using Compute = std::function<Int8Map(Operands)>;

/// What makes the node's output from its inputs. It keeps no reference to either argument.
Compute prepare(const QuantizedGraph& graph, const QuantizedNode& node);

}  // namespace voxsmith::integer
