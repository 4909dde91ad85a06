#include "flow/boards.hpp"

#include "cli/command.hpp"

namespace voxsmith::cli {

Command boards_command() {
  return {.name = "boards",
          .summary = "List the built-in boards",
          .examples = {"--json"},
          .run = flow::summarize_builtin_boards};
}

}  // namespace voxsmith::cli
