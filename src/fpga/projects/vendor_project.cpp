#include "fpga/projects/vendor_project.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <optional>
#include <regex>
#include <set>

#include "engine/isa/registers.hpp"
#include "fpga/projects/device_tree.hpp"
#include "fpga/projects/system_files.hpp"
#include "fpga/projects/verilog_top.hpp"

namespace voxsmith {
namespace {

using Names = std::vector<std::string>;

constexpr AxiDialect kZynq7000{.is_axi3 = true, .address_bits = 32, .id_bits = 6};
constexpr AxiDialect kZynqUltraScale{.address_bits = 49, .id_bits = 6, .has_user = true};
constexpr int64_t kHbmChannels = 32;

/// One Tcl word that stands for exactly these bytes.
std::string tcl_word(std::string_view text) {
  std::string word = "\"";
  for (const unsigned char byte : text) {
    const bool is_plain = (byte < 128 && std::isalnum(byte) != 0) || byte == '-' || byte == '_';
    word += is_plain ? std::string(1, static_cast<char>(byte)) : fmt::format("\\u{:04x}", byte);
  }
  return word + "\"";
}

Names ports_in_use(const Board& board) {
  return {board.memory.ports.begin(), board.memory.ports.begin() + board.engine.ports};
}

/// Whether one engine takes distinct ports of a processor, all named like `pattern`.
bool has_processor_ports(const Board& board, const char* pattern) {
  const Names ports = ports_in_use(board);
  const std::regex name(pattern);
  return board.engines == 1 && std::set(ports.begin(), ports.end()).size() == ports.size() &&
         std::ranges::all_of(ports,
                             [&](const std::string& port) { return std::regex_match(port, name); });
}

/// Each engine's range of HBM channels. Engine n's lie n blocks above the first's.
std::optional<Names> hbm_ranges(const Board& board) {
  const std::regex name(R"(HBM\[(\d\d?)(?::(\d\d?))?\])");
  std::set<std::pair<int64_t, int64_t>> ranges;
  for (const std::string& port : ports_in_use(board)) {
    std::smatch match;
    if (!std::regex_match(port, match, name)) {
      return std::nullopt;
    }
    ranges.emplace(std::stoi(match.str(1)), std::stoi(match.str(match[2].matched ? 2 : 1)));
  }
  const auto [lowest, highest] = *ranges.begin();
  const int64_t block = highest - lowest + 1;
  // Bursts take turns on the ports, so every port has to reach the same memory.
  if (ranges.size() != 1 || block < 1 || lowest + block * board.engines > kHbmChannels) {
    return std::nullopt;
  }
  Names engines;
  for (int64_t engine = 0; engine < board.engines; ++engine) {
    const int64_t first = lowest + engine * block;
    engines.push_back(block == 1 ? fmt::format("HBM[{}]", first)
                                 : fmt::format("HBM[{}:{}]", first, first + block - 1));
  }
  return engines;
}

std::vector<SourceFile> top_files(const Board& board, const AxiDialect& dialect) {
  std::vector<SourceFile> files{
      {fmt::format("{}.v", kVerilogTop), verilog_top(board.engine, dialect)}};
  if (board.family != Family::kEcp5) {
    files.push_back(
        {"voxsmith.xdc",
         fmt::format("# For synthesis out of context. In a design, the clock's source sets its "
                     "period.\ncreate_clock -name ap_clk -period {:.3f} [get_ports ap_clk]\n",
                     1000 / board.clock_mhz)});
    if (board.engine.double_rate) {
      files.back().text += fmt::format(
          "# The two clocks rise together, so each path between them has one fast period.\n"
          "create_clock -name ap_clk_2 -period {:.4f} [get_ports ap_clk_2]\n",
          std::round(1e6 / board.clock_mhz) / 2000);
    }
  }
  return files;
}

std::string tcl_script(const Board& board, const std::string& settings, std::string_view body) {
  return fmt::format("# Written by `voxsmith synth`.\nset part {}\n{}\n{}\n{}",
                     tcl_word(board.part), settings,
                     embedded_text(system_files(), "systems/xilinx/project.tcl"),
                     embedded_text(system_files(), body));
}

VendorProject zynq_project(const Board& board, const AxiDialect& dialect) {
  const std::string settings = fmt::format(
      "set is_zynq7000 {}\nset fabric_mhz {}\nset clock_mhz {}\nset control_address 0x{:X}\n"
      "set port_bits {}\nset ports {{{}}}\nset double_rate {}\n",
      dialect.is_axi3, kFabricClockMhz, board.clock_mhz, control_address(board.family),
      8 * board.engine.port_bytes, fmt::join(ports_in_use(board), " "), board.engine.double_rate);
  VendorProject project{top_files(board, dialect),
                        "For voxsmith.bit and voxsmith.hwh: vivado -mode batch -source build.tcl",
                        true};
  project.files.push_back({kZynqScript, tcl_script(board, settings, "systems/xilinx/zynq.tcl")});
  std::ranges::move(device_tree_files(board, ports_in_use(board)),
                    std::back_inserter(project.files));
  return project;
}

/// Vitis connects only the masters that have a pointer argument, so port n gets region n's base.
std::string kernel_xml(const EngineConfig& engine) {
  std::string ports;
  std::string arguments;
  for (int64_t port = 0; port < engine.ports; ++port) {
    ports += fmt::format(R"(      <port name="m_axi{}" mode="master" range="0xFFFFFFFFFFFFFFFF")"
                         R"( dataWidth="{}" portType="addressable" base="0x0"/>)"
                         "\n",
                         port, 8 * engine.port_bytes);
    arguments += fmt::format(
        R"(      <arg name="region{0}" addressQualifier="1" id="{0}" port="m_axi{0}" size="0x8")"
        R"( offset="{1:#x}" type="char*" hostOffset="0x0" hostSize="0x8"/>)"
        "\n",
        port, isa::reg::kRegionBase.value + port * isa::reg::kGroupStride);
  }
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<root versionMajor="1" versionMinor="9">
  <kernel name="{0}" language="ip" vlnv="voxsmith:kernel:{0}:1.0" attributes=""
          preferredWorkGroupSizeMultiple="0" workGroupSize="1" interrupt="true"
          hwControlProtocol="user_managed">
    <ports>
      <port name="s_axi_control" mode="slave" range="0x1000" dataWidth="32"
            portType="addressable" base="0x0"/>
{1}    </ports>
    <args>
{2}    </args>
  </kernel>
</root>
)",
                     kVerilogTop, ports, arguments);
}

std::string link_configuration(const Board& board, const Names& ranges) {
  Names instances;
  std::string connections;
  for (const std::string& channels : ranges) {
    instances.push_back(fmt::format("voxsmith{}", instances.size()));
    for (int64_t port = 0; port < board.engine.ports; ++port) {
      connections += fmt::format("sp={}.m_axi{}:{}\n", instances.back(), port, channels);
    }
  }
  return fmt::format(
      "[clock]\n# On an older shell, without fixed clocks, delete this section and give v++ "
      "--kernel_frequency {0:.0f}.\nfreqHz={1:.0f}:{2}\ntolerance=0.01:{2}\n\n"
      "[connectivity]\nnk={3}:{4}:{5}\n{6}\n[advanced]\n"
      "# Missed timing fails the link, instead of slowing the clock.\n"
      "param=compiler.enableAutoFrequencyScaling=false\n",
      board.clock_mhz, board.clock_mhz * 1e6, fmt::format("{}", fmt::join(instances, ",")),
      kVerilogTop, instances.size(), fmt::join(instances, "."), connections);
}

VendorProject alveo_project(const Board& board, const Names& ranges) {
  VendorProject project{top_files(board, AxiDialect{}),
                        "For voxsmith.xclbin: vivado -mode batch -source package.tcl, and then\n"
                        "v++ --link --target hw --platform PLATFORM --config link.cfg -o "
                        "voxsmith.xclbin voxsmith.xo"};
  project.files.insert(project.files.end(),
                       {{"kernel.xml", kernel_xml(board.engine)},
                        {"package.tcl", tcl_script(board, "", "systems/xilinx/alveo.tcl")},
                        {"link.cfg", link_configuration(board, ranges)}});
  return project;
}

}  // namespace

VendorProject vendor_project(const Board& board) {
  if (board.family == Family::kXilinx7 && board.engine.port_bytes == 8 &&
      has_processor_ports(board, "S_AXI_HP[0-3]")) {
    return zynq_project(board, kZynq7000);
  }
  if (board.family == Family::kUltraScalePlus) {
    if (has_processor_ports(board, "S_AXI_HP([0-3]|C[01])_FPD")) {
      return zynq_project(board, kZynqUltraScale);
    }
    // A shell's two clocks need not rise together.
    if (const auto ranges = hbm_ranges(board); ranges && !board.engine.double_rate) {
      return alveo_project(board, *ranges);
    }
  }
  return {top_files(board, AxiDialect{}),
          fmt::format("There is no build script for this board's engines and memory.ports (see "
                      "docs/hardware.md): put {}.v in a design of your own",
                      kVerilogTop)};
}

}  // namespace voxsmith
