#include "synth/yosys_script.hpp"

#include <fmt/format.h>

#include "base/embedded_file.hpp"
#include "handoff/ulx3s.hpp"

namespace voxsmith {

std::span<const EmbeddedFile> yosys_support_files();

namespace {

constexpr std::string_view kSourceList = "sources.f";

/// Modules of which an engine has many alike. Synthesising each once is many times faster.
constexpr std::array kRepeatedModules{"voxsmith_lane", "voxsmith_rotator",
                                      "voxsmith_vector_channel"};

std::string read_command(std::string_view top) {
  std::string command = fmt::format("read_slang -j 1 -F {}/{}", kSourceFolder, kSourceList);
  for (const EmbeddedFile& file : yosys_support_files()) {
    command += " -v " + Path(file.name).filename().string();
  }
  return fmt::format("{} --top {}", command, top);
}

std::string xilinx_commands(std::string_view family) {
  std::string script;
  std::string black_boxes;
  for (const std::string_view module : kRepeatedModules) {
    script += read_command(module) + "\n";
    black_boxes += fmt::format(" --blackboxed-module {}", module);
  }
  script += read_command(kEngineTop) + black_boxes + "\n";
  script +=
      "# read_slang takes the constants of a black box's generate loops for its parameters.\n"
      "setparam -unset channel -unset stage -unset bank -unset AmountBits -unset Stride "
      "t:voxsmith_*\n";
  return script + fmt::format("synth_xilinx -family {} -top {} -noiopad -noclkbuf -nowidelut\n",
                              family, kEngineTop);
}

std::string script(const Board& board) {
  if (ulx3s::describes(board)) {
    return fmt::format("{0}\nread_verilog {1}.v\nsynth_ecp5 -top {1} -json {1}.json\n",
                       read_command(kEngineTop), ulx3s::kTop);
  }
  const std::string write_netlist = fmt::format("write_blif -conn -noalias {}\n", kNetlistFile);
  switch (board.family) {
    case Family::kXilinx7:
      return xilinx_commands("xc7") + write_netlist +
             fmt::format("flatten\ntee -o {} sta\n", kTimingFile);
    case Family::kUltraScalePlus:
      return xilinx_commands("xcup -uram") + write_netlist;
    case Family::kEcp5:
      break;
  }
  return fmt::format("{}\nsynth_ecp5 -top {}\n{}", read_command(kEngineTop), kEngineTop,
                     write_netlist);
}

}  // namespace

std::vector<SourceFile> yosys_project(const Board& board) {
  std::vector<SourceFile> files = engine_sources(board);
  std::string list;
  for (SourceFile& file : files) {
    list += file.name + "\n";
    file.name = fmt::format("{}/{}", kSourceFolder, file.name);
  }
  files.push_back({fmt::format("{}/{}", kSourceFolder, kSourceList), list});
  for (const EmbeddedFile& file : yosys_support_files()) {
    files.push_back({Path(file.name).filename().string(), std::string(file.text)});
  }
  files.push_back({std::string(kScriptFile), script(board)});
  return files;
}

}  // namespace voxsmith
