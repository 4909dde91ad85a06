// The only file that includes CLI11.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>

#include "base/error.hpp"
#include "base/suggest.hpp"
#include "cli/command.hpp"
#include "cli/terminal.hpp"
#include "flow/version.hpp"

namespace voxsmith::cli {
namespace {

constexpr int kDone = 0;
constexpr int kFailed = 1;
constexpr int kBadInput = 2;

constexpr const char* kFooter =
    R"(Examples:
  voxsmith check model.onnx --board pynq-z2
  voxsmith build model.onnx --board pynq-z2 --data clips.npz --ratio 4.5 -o out
  voxsmith run out --input clip.mp4 -o scores.npy --backend rtl

`voxsmith COMMAND --help` lists a command's options.
Exit status: 0 done; 1 a target was missed or a verification failed; 2 bad input or usage.)";

void declare(CLI::App& parser, const Option& option) {
  if (option.kind == Option::Kind::kFlag) {
    parser.add_flag(option.names, option.help)->group(option.group);
    return;
  }
  CLI::Option* declared = parser.add_option(option.names, CLI::callback_t{}, option.help);
  declared->type_name(option.value_name)->required(option.required)->group(option.group);
  if (option.kind == Option::Kind::kRepeated) {
    declared->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  }
}

void declare(CLI::App& program, const Command& command) {
  CLI::App* parser = program.add_subcommand(command.name, command.summary)->group("Commands");
  parser->get_help_ptr()->group("Options");
  for (const Option& option : command.options) {
    declare(*parser, option);
  }
  parser->add_flag("--json", "Print one JSON object in place of the text")->group("Options");
  std::string footer = "Examples:";
  for (const std::string& example : command.examples) {
    footer += fmt::format("\n  voxsmith {} {}", command.name, example);
  }
  parser->footer(footer);
}

/// Comes before parsing, which would rather report the required option that a slip left out.
void refuse_unknown_names(const CLI::App& program, const std::vector<std::string>& arguments) {
  if (arguments.empty() || arguments[0].starts_with('-')) {
    return;
  }
  std::vector<std::string> names;
  for (const CLI::App* parser : program.get_subcommands({})) {
    names.push_back(parser->get_name());
  }
  if (std::ranges::find(names, arguments[0]) == names.end()) {
    throw InputError(arguments[0], "no such command", suggest_name(arguments[0], names));
  }
  std::vector<std::string> flags;
  for (const CLI::Option* option : program.get_subcommand(arguments[0])->get_options()) {
    for (const std::string& name : option->get_lnames()) {
      flags.push_back("--" + name);
    }
  }
  for (const std::string& argument : arguments) {
    if (argument == "--") {
      return;
    }
    const std::string name = argument.substr(0, argument.find('='));
    if (name.starts_with("--") && std::ranges::find(flags, name) == flags.end()) {
      throw InputError(name, fmt::format("`voxsmith {}` has no such option", arguments[0]),
                       suggest_name(name, flags));
    }
  }
}

Summary run_parsed(const Command& command, const CLI::App& parser) {
  for (const Option& option : command.options) {
    const std::string first_name = option.names.substr(0, option.names.find(','));
    for (const std::string& value : parser.get_option(first_name)->results()) {
      option.set(value);
    }
  }
  return command.run();
}

Summary parse_and_run(const std::vector<Command>& commands, std::vector<std::string> arguments) {
  CLI::App program(
      "Voxsmith puts 3D CNNs on FPGAs: it prunes an ONNX model in blocks, quantises "
      "it to INT8 and compiles it for a block-sparse engine.",
      "voxsmith");
  program.get_formatter()->enable_footer_formatting(false);
  program.get_formatter()->column_width(34);
  program.set_help_flag("-h,--help", "Print this help")->group("Options");
  program.set_version_flag("--version", fmt::format("voxsmith {}", flow::version()))
      ->group("Options");
  program.footer(kFooter);
  program.require_subcommand(0, 1);
  for (const Command& command : commands) {
    declare(program, command);
  }
  refuse_unknown_names(program, arguments);

  try {
    std::ranges::reverse(arguments);
    program.parse(arguments);
  } catch (const CLI::CallForVersion& version) {
    return {fmt::format("{}\n", version.what()),
            fmt::format(R"({{"version": "{}"}})", flow::version())};
  } catch (const CLI::Success&) {
    return {program.help(), ""};
  } catch (const CLI::ParseError& error) {
    throw InputError("usage", error.what(), "See --help");
  }
  for (const Command& command : commands) {
    if (const CLI::App* parser = program.get_subcommand(command.name); parser->parsed()) {
      return run_parsed(command, *parser);
    }
  }
  fmt::print(stderr, "{}", program.help());
  throw InputError("usage", "no command was given", "Choose one of those above");
}

Summary run_guarded(const std::vector<Command>& commands,
                    const std::vector<std::string>& arguments) {
  try {
    return parse_and_run(commands, arguments);
  } catch (const InputError& error) {
    return refusal_summary(error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    return refusal_summary(fmt::format("{}: {}.", error.path1().string(), error.code().message()));
  } catch (const std::bad_alloc&) {
    return failure_summary("out of memory. Use a smaller --input-shape, or a larger machine.");
  } catch (const std::exception& error) {
    return failure_summary(error.what());
  }
}

}  // namespace

int run_command_line(const std::vector<Command>& commands, int argc, const char* const* argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const Summary summary = run_guarded(commands, arguments);
  clear_progress();

  const bool wants_json = std::ranges::find(arguments, "--json") != arguments.end();
  const std::string printed = wants_json && !summary.json.empty()
                                  ? shown_warnings().add_to(summary.json) + "\n"
                                  : printable(summary.text);
  std::fwrite(printed.data(), 1, printed.size(), stdout);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    print_message("voxsmith: error: the result could not be written to stdout.");
    return kBadInput;
  }
  if (!summary.refusal.empty()) {
    print_message("voxsmith: error: " + summary.refusal);
    return kBadInput;
  }
  if (!summary.failure.empty()) {
    print_message("voxsmith: failed: " + summary.failure);
    return kFailed;
  }
  return kDone;
}

}  // namespace voxsmith::cli
