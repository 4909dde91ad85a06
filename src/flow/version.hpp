#pragma once

#include <string_view>

namespace voxsmith::flow {

std::string_view version();

}  // namespace voxsmith::flow
