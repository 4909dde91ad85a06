#include "fpga/synthesis/yosys_script.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <regex>

#include "base/embedded_file.hpp"
#include "fpga/projects/ulx3s.hpp"

namespace voxsmith {

std::span<const EmbeddedFile> yosys_support_files();

namespace {

constexpr std::string_view kSourceFolder = "rtl";
constexpr std::string_view kSourceList = "sources.f";

/// Modules of which an engine has several alike, each before those that contain it. Synthesising
/// each once is many times faster, and keeps their copies of a register apart.
constexpr std::array kRepeatedModules{"voxsmith_lane",           "voxsmith_rotator_control",
                                      "voxsmith_rotator",        "voxsmith_bank_ram",
                                      "voxsmith_vector_channel", "voxsmith_block_decoder",
                                      "voxsmith_read_port",      "voxsmith_write_port"};

/// In place of synth_xilinx's own mapper, which deepens every path that has slack to save area.
constexpr std::string_view kMapLuts = R"(opt_expr -mux_undef -noclkinv
abc -lut 6 -script +strash;dch,-f;if;mfs2
clean
xilinx_srl -fixed -minlen 3
techmap -map +/xilinx/lut_map.v -map +/xilinx/cells_map.v -D LUT_WIDTH=6
opt_lut_ins -tech xilinx
clean
hierarchy -check
stat -tech xilinx
check -noinit -assert
)";

/// Deletes every cell that lies on no path to or from the fast clock's cells, in a flat design.
constexpr std::string_view kKeepFastPaths = R"(opt_clean -purge
splitnets -ports
select -set fast w:clk_fast_i %co1 w:* %d
select -set before @fast %ci1 %ci*:+{0} %ci1
select -set after @fast %co1 %co*:+{0} %co1
delete {1}/c:* @before %d @after %d
write_blif -conn -noalias {2}
)";
constexpr std::string_view kUnclockedCells =
    "LUT1,LUT2,LUT3,LUT4,LUT5,LUT6,INV,CARRY4,CARRY8,MUXF7,MUXF8,MUXF9";

std::string read_command(std::string_view top) {
  std::string command = fmt::format("read_slang -j 1 -F {}/{}", kSourceFolder, kSourceList);
  for (const EmbeddedFile& file : yosys_support_files()) {
    command += " -v " + Path(file.name).filename().string();
  }
  return fmt::format("{} --top {}", command, top);
}

/// read_slang takes a black box's local constants for parameters, which its module then lacks.
std::string forget_constants(const std::string& module, const std::vector<SourceFile>& sources) {
  const std::string& text = std::ranges::find(sources, module + ".sv", &SourceFile::name)->text;
  const std::regex constant(R"((?:genvar|localparam \w+) (\w+))");
  std::string options;
  for (std::sregex_iterator match(text.begin(), text.end(), constant), end; match != end; ++match) {
    options += " -unset " + match->str(1);
  }
  return options.empty() ? "" : fmt::format("setparam{} t:{}\n", options, module);
}

std::string xilinx_commands(std::string_view family, const std::vector<SourceFile>& sources) {
  std::string script;
  std::string black_boxes;
  std::string repairs;
  for (const std::string module : kRepeatedModules) {
    script += read_command(module) + black_boxes + "\n";
    black_boxes += " --blackboxed-module " + module;
    repairs += forget_constants(module, sources);
  }
  return fmt::format("{}{}{}\n{}synth_xilinx -family {} -top {} -noiopad -run :map_luts\n{}",
                     script, read_command(kEngineTop), black_boxes, repairs, family, kEngineTop,
                     kMapLuts);
}

std::string script(const Board& board, const std::vector<SourceFile>& sources) {
  if (ulx3s::describes(board)) {
    return read_command(kEngineTop) + "\n" + ulx3s::synthesis_commands(board);
  }
  const std::string write_netlist = fmt::format("write_blif -conn -noalias {}\n", kNetlistFile);
  const std::string flatten = "flatten -noscopeinfo\n";
  const std::string keep_fast_paths =
      fmt::format(kKeepFastPaths, kUnclockedCells, kEngineTop, kFastNetlistFile);
  const bool has_fast_clock = board.engine.double_rate;
  switch (board.family) {
    case Family::kXilinx7:
      return xilinx_commands("xc7", sources) + write_netlist + flatten +
             fmt::format(
                 "read_verilog -overwrite -lib -specify +/xilinx/cells_sim.v\ntee -o {} sta\n",
                 kTimingFile) +
             (has_fast_clock ? fmt::format("{}tee -o {} sta\n", keep_fast_paths, kFastTimingFile)
                             : "");
    case Family::kUltraScalePlus:
      return xilinx_commands("xcup -uram", sources) + write_netlist +
             (has_fast_clock ? flatten + keep_fast_paths : "");
    case Family::kEcp5:
      break;
  }
  return fmt::format("{}\nsynth_ecp5 -top {}\n{}", read_command(kEngineTop), kEngineTop,
                     write_netlist);
}

}  // namespace

std::vector<SourceFile> yosys_project(const Board& board) {
  std::vector<SourceFile> files = engine_sources(board);
  const std::string commands = script(board, files);
  std::string list;
  for (SourceFile& file : files) {
    list += file.name + "\n";
    file.name = fmt::format("{}/{}", kSourceFolder, file.name);
  }
  files.push_back({fmt::format("{}/{}", kSourceFolder, kSourceList), list});
  for (const EmbeddedFile& file : yosys_support_files()) {
    files.push_back({Path(file.name).filename().string(), std::string(file.text)});
  }
  files.push_back({kScriptFile, commands});
  return files;
}

}  // namespace voxsmith
