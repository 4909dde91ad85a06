#pragma once

#include "flow/summary.hpp"
#include "program/program.hpp"

namespace voxsmith::flow {

/// Every instruction, by segment and queue, with the layer that it belongs to.
Summary disassemble(const Program& program);

}  // namespace voxsmith::flow
