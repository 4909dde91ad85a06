#include "flow/version.hpp"

namespace voxsmith::flow {

std::string_view version() {
  return VOXSMITH_VERSION;
}

}  // namespace voxsmith::flow
