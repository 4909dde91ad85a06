#include "flow/compile_steps.hpp"
#include "flow/outputs.hpp"

namespace voxsmith::flow {

CompileObserver dump_stages(const Path& folder, const Feedback& feedback) {
  if (folder.empty()) {
    return {};
  }
  require_output_folder(folder);
  return {.dump = [&](std::string_view stage, const CompileObserver::Text& text) {
    write_text((folder / stage).concat(".txt"), OutputKind::kResults, text(), feedback);
  }};
}

}  // namespace voxsmith::flow
