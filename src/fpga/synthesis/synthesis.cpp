#include "fpga/synthesis/synthesis.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <regex>

#include "base/digest.hpp"
#include "base/error.hpp"
#include "base/outputs.hpp"
#include "base/process.hpp"
#include "base/staging.hpp"
#include "engine/board/clock_limit.hpp"
#include "fpga/projects/ulx3s.hpp"
#include "fpga/projects/vendor_project.hpp"
#include "fpga/synthesis/netlist.hpp"
#include "fpga/synthesis/routing_record.hpp"
#include "fpga/synthesis/vivado.hpp"
#include "fpga/synthesis/yosys_script.hpp"

namespace voxsmith {
namespace {

constexpr uintmax_t kMostReportBytes = uintmax_t{1} << 31;
constexpr const char* kLogFile = "yosys.log";

double cell_delay_ns(const Path& timing_file) {
  constexpr double kPicosecondsPerNanosecond = 1000;
  const std::string report = read_file(timing_file, kMostReportBytes);
  // Yosys would drop every path through such a cell, and report too short a delay.
  if (report.find("has no timing arcs") != std::string::npos) {
    throw CheckFailure("Yosys has no timing for a kind of cell that the engine uses");
  }
  const size_t start = report.find("Latest arrival time");
  const std::string line =
      start == std::string::npos ? "" : report.substr(start, report.find('\n', start) - start);
  std::smatch match;
  if (!std::regex_search(line, match, std::regex(R"( is (\d+):)"))) {
    throw CheckFailure("Yosys's timing report names no longest path");
  }
  return std::stod(match.str(1)) / kPicosecondsPerNanosecond;
}

/// Named by its contents, so that another engine's never replaces it.
Path keep_bitstream(const Path& bitstream) {
  const std::string bytes = read_file(bitstream, kMostReportBytes);
  Path kept = std::filesystem::absolute(cache_folder()) / "bitstreams" /
              (Digest().add(bytes).hex() + ".bit");
  write_file(kept, bytes);
  // PYNQ wants the handoff file beside it.
  if (const Path handoff = Path(bitstream).replace_extension(".hwh");
      std::filesystem::exists(handoff)) {
    write_file(Path(kept).replace_extension(".hwh"), read_file(handoff, kMostReportBytes));
  }
  return kept;
}

SynthesisResult run_open_tools(const Board& board, const Path& folder) {
  run_or_fail({"yosys", "-q", "-l", kLogFile, kScriptFile}, folder);
  if (ulx3s::describes(board)) {
    return {.routing = ulx3s::place_and_route(board, folder)};
  }

  const std::string top(kEngineTop);
  const netlist::Design design =
      netlist::parse_blif(read_file(folder / kNetlistFile, kMostReportBytes));
  SynthesisResult result{.used = netlist::count_resources(design, top) * board.engines,
                         .fan_out = netlist::largest_fan_out(design, top)};
  if (board.family == Family::kXilinx7) {
    result.cell_delay_ns = cell_delay_ns(folder / kTimingFile);
  } else if (board.family == Family::kUltraScalePlus) {
    const netlist::LutPath path = netlist::deepest_lut_path(design, top);
    result.lut_levels = path.levels;
    write_file(folder / kTimingFile, fmt::format("The deepest path has {} LUTs. Its nets:\n{}\n",
                                                 path.levels, fmt::join(path.nets, "\n")));
  }
  if (board.engine.double_rate) {
    const std::string fast_paths = read_file(folder / kFastNetlistFile, kMostReportBytes);
    result.fast_lut_levels = netlist::deepest_lut_path(netlist::parse_blif(fast_paths), top).levels;
    if (board.family == Family::kXilinx7) {
      result.fast_cell_delay_ns = cell_delay_ns(folder / kFastTimingFile);
    }
  }
  return result;
}

bool runs_vivado(const Board& board, const VivadoUse& use) {
  return use.is_allowed && vendor_project(board).is_zynq && vivado::is_on_path();
}

SynthesisResult synthesize_in(const Board& board, const Path& folder, const VivadoUse& use) {
  SynthesisResult result = run_open_tools(board, folder);
  if (runs_vivado(board, use)) {
    use.on_start();
    result.routing = vivado::build(board, folder, use.board_part);
  }
  if (result.routing) {
    result.used = result.routing->used;
    if (result.routing->meets_timing) {
      result.bitstream = std::filesystem::absolute(
          folder / (ulx3s::describes(board) ? ulx3s::bitstream_file() : vivado::kBitstreamFile));
    }
    record_routing(board, *result.routing);
  }
  return result;
}

std::string write_files(const Board& board, const Path& folder) {
  require_reachable_clock(board);
  write_sources(yosys_project(board), folder);
  if (ulx3s::describes(board)) {
    ulx3s::write_system(board, folder);
    return "With the bitstream loaded, this runs a bundle: python voxsmith_ulx3s.py PORT BUNDLE";
  }
  const VendorProject project = vendor_project(board);
  write_sources(project.files, folder);
  return project.next_step;
}

/// The tools write straight into the user's folder, so that their logs can be followed.
SynthesisResult synthesize_in_project(const Board& board, const Path& folder,
                                      const NoticeListener& notify, const VivadoUse& use) {
  std::vector<std::string> products{kNetlistFile, kTimingFile, kFastNetlistFile, kFastTimingFile};
  if (ulx3s::describes(board)) {
    products = ulx3s::working_files();
  } else if (runs_vivado(board, use)) {
    std::ranges::copy(vivado::working_files(), std::back_inserter(products));
  }
  products.emplace_back(kLogFile);
  for (const std::string& name : products) {
    std::ranges::for_each(make_way(folder / name, OutputKind::kProject), notify);
  }
  const auto record_products = [&] {
    for (const std::string& name : products) {
      record_output(folder / name, OutputKind::kProject);
    }
  };
  try {
    SynthesisResult result = synthesize_in(board, folder, use);
    record_products();
    return result;
  } catch (const CheckFailure&) {
    record_products();
    throw;
  }
}

}  // namespace

std::string write_project(const Board& board, const Path& folder, const NoticeListener& notify) {
  std::string next_step;
  const Notices notices = write_output_folder(
      folder, OutputKind::kProject,
      [&](const Path& staged) { next_step = write_files(board, staged); },
      // A bitstream from an earlier run would pass for these sources' own.
      [] { return EarlierFiles{.outdated = {ulx3s::bitstream_file()}}; });
  std::ranges::for_each(notices, notify);
  return next_step;
}

SynthesisResult synthesize(const Board& board, const std::optional<Path>& output_folder,
                           const NoticeListener& notify, const VivadoUse& vivado) {
  if (ulx3s::describes(board)) {
    ulx3s::require_router();
  }
  if (output_folder) {
    const std::string next_step = write_project(board, *output_folder, notify);
    SynthesisResult result = synthesize_in_project(board, *output_folder, notify, vivado);
    const bool is_built = result.routing && !ulx3s::describes(board);
    result.next_step = is_built ? "" : next_step;
    return result;
  }
  remove_abandoned_staging(cache_folder());
  // Never committed, so it goes away.
  const StagedOutput workshop(cache_folder() / "synthesis");
  write_files(board, workshop.path());
  SynthesisResult result = synthesize_in(board, workshop.path(), vivado);
  if (result.bitstream) {
    result.bitstream = keep_bitstream(*result.bitstream);
  }
  return result;
}

}  // namespace voxsmith
