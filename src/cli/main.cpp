#include "cli/command.hpp"
#include "cli/terminal.hpp"

int main(int argc, char** argv) {
  using namespace voxsmith::cli;
  clean_up_on_interrupt();
  return run_command_line(all_commands(), argc, argv);
}
