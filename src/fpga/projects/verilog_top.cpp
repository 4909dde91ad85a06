#include "fpga/projects/verilog_top.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <vector>

#include "engine/isa/registers.hpp"
#include "engine/rtl/sources.hpp"

namespace voxsmith {
namespace {

constexpr int64_t kEngineAddressBits = 40;
constexpr int64_t kEngineLengthBits = 8;
/// Normal, bufferable and not cached.
constexpr int kCacheAttributes = 0b0011;

struct BusSignal {
  std::string name;  ///< Such as "araddr".
  bool is_output = false;
  int64_t bits = 1;
  /// Its width on the engine. With 0 the engine lacks it, and an output holds `constant`.
  int64_t engine_bits = 0;
  int constant = 0;
};

BusSignal input(std::string name, int64_t bits = 1) {
  return {std::move(name), false, bits, bits};
}

BusSignal output(std::string name, int64_t bits = 1) {
  return {std::move(name), true, bits, bits};
}

BusSignal tied(std::string name, int64_t bits, int value = 0) {
  return {std::move(name), true, bits, 0, value};
}

BusSignal ignored(std::string name, int64_t bits) {
  return {std::move(name), false, bits, 0};
}

std::vector<BusSignal> control_signals() {
  return {input("awaddr", isa::kRegisterAddressBits),
          input("awvalid"),
          output("awready"),
          input("wdata", 32),
          input("wstrb", 4),
          input("wvalid"),
          output("wready"),
          output("bresp", 2),
          output("bvalid"),
          input("bready"),
          input("araddr", isa::kRegisterAddressBits),
          input("arvalid"),
          output("arready"),
          output("rdata", 32),
          output("rresp", 2),
          output("rvalid"),
          input("rready")};
}

std::vector<BusSignal> memory_signals(int64_t port_bytes, const AxiDialect& dialect) {
  std::vector<BusSignal> signals;
  for (const std::string channel : {"aw", "ar"}) {
    signals.insert(signals.end(),
                   {tied(channel + "id", dialect.id_bits),
                    {channel + "addr", true, dialect.address_bits, kEngineAddressBits},
                    {channel + "len", true, dialect.is_axi3 ? 4 : 8, kEngineLengthBits},
                    output(channel + "size", 3),
                    output(channel + "burst", 2),
                    tied(channel + "lock", dialect.is_axi3 ? 2 : 1),
                    tied(channel + "cache", 4, kCacheAttributes),
                    tied(channel + "prot", 3),
                    tied(channel + "qos", 4),
                    output(channel + "valid"),
                    input(channel + "ready")});
    if (dialect.has_user) {
      signals.push_back(tied(channel + "user", 1));
    }
  }
  if (dialect.is_axi3) {
    signals.push_back(tied("wid", dialect.id_bits));
  }
  signals.insert(signals.end(),
                 {output("wdata", 8 * port_bytes), output("wstrb", port_bytes), output("wlast"),
                  output("wvalid"), input("wready"), ignored("bid", dialect.id_bits),
                  input("bresp", 2), input("bvalid"), output("bready"),
                  ignored("rid", dialect.id_bits), input("rdata", 8 * port_bytes),
                  input("rresp", 2), input("rlast"), input("rvalid"), output("rready")});
  return signals;
}

std::string range(int64_t bits) {
  return bits == 1 ? "" : fmt::format("[{}:0] ", bits - 1);
}

/// The port declarations of one AXI interface, with the attributes that group them in Vivado.
std::vector<std::string> declare(const std::string& bus, const std::vector<BusSignal>& signals,
                                 const std::string& parameters) {
  std::vector<std::string> ports;
  for (const BusSignal& signal : signals) {
    std::string logical = signal.name;
    std::ranges::transform(logical, logical.begin(),
                           [](unsigned char letter) { return std::toupper(letter); });
    ports.push_back(fmt::format(
        "    (* X_INTERFACE_INFO = \"xilinx.com:interface:aximm:1.0 {} {}\" *)\n    {} wire "
        "{}{}_{}",
        bus, logical, signal.is_output ? "output" : "input", range(signal.bits), bus, signal.name));
  }
  ports.front().insert(0, fmt::format("\n    (* X_INTERFACE_PARAMETER = \"{}\" *)\n", parameters));
  return ports;
}

std::string memory_parameters(const EngineConfig& engine, const AxiDialect& dialect) {
  return fmt::format(
      "PROTOCOL {0}, MAX_BURST_LENGTH {1}, NUM_READ_OUTSTANDING {2}, NUM_WRITE_OUTSTANDING {2}, "
      "SUPPORTS_NARROW_BURST 0",
      dialect.is_axi3 ? "AXI3" : "AXI4", engine.burst_beats, engine.outstanding);
}

/// Joins one signal of one port to its slice of the engine's vector.
std::string assignment(const BusSignal& signal, int64_t port) {
  const std::string pin = fmt::format("m_axi{}_{}", port, signal.name);
  if (signal.engine_bits == 0) {
    return signal.is_output
               ? fmt::format("  assign {} = {}'d{};\n", pin, signal.bits, signal.constant)
               : "";
  }
  std::string slice = fmt::format("{}[{}+:{}]", signal.name, port * signal.engine_bits,
                                  std::min(signal.bits, signal.engine_bits));
  if (signal.bits > signal.engine_bits) {
    slice = fmt::format("{{{}'d0, {}}}", signal.bits - signal.engine_bits, slice);
  }
  return signal.is_output ? fmt::format("  assign {} = {};\n", pin, slice)
                          : fmt::format("  assign {} = {};\n", slice, pin);
}

constexpr std::string_view kFastClockPort = R"(
    // Twice as fast as ap_clk, rising with it, and from the same MMCM.
    (* X_INTERFACE_INFO = "xilinx.com:signal:clock:1.0 ap_clk_2 CLK" *)
    input wire ap_clk_2,)";

constexpr std::string_view kModule =
    R"(// Written by `voxsmith synth`: the engine, with one named AXI interface a port.
// Every transaction has ID 0. Address and length bits that a port lacks are dropped.
/* verilator lint_off UNUSEDSIGNAL */
/* verilator lint_off SYMRSVDWORD */
module {top} (
    (* X_INTERFACE_INFO = "xilinx.com:signal:clock:1.0 ap_clk CLK" *)
    (* X_INTERFACE_PARAMETER = "ASSOCIATED_BUSIF {buses}, ASSOCIATED_RESET ap_rst_n" *)
    input wire ap_clk,{fast_clock_port}
    (* X_INTERFACE_INFO = "xilinx.com:signal:reset:1.0 ap_rst_n RST" *)
    (* X_INTERFACE_PARAMETER = "POLARITY ACTIVE_LOW" *)
    input wire ap_rst_n,
    (* X_INTERFACE_INFO = "xilinx.com:signal:interrupt:1.0 interrupt INTERRUPT" *)
    (* X_INTERFACE_PARAMETER = "SENSITIVITY LEVEL_HIGH" *)
    output wire interrupt,
{ports}
);
  // The reset may come from far away on the device.
  reg reset_n_q;
  always @(posedge ap_clk) reset_n_q <= ap_rst_n;

{body}
  {engine} u_engine (
      .clk_i(ap_clk),
      .clk_fast_i({fast_clock}),
      .rst_ni(reset_n_q),
      .irq_o(interrupt),
      {connections}
  );
endmodule
)";

}  // namespace

std::string verilog_top(const EngineConfig& engine, const AxiDialect& dialect) {
  const std::vector<BusSignal> control = control_signals();
  const std::vector<BusSignal> memory = memory_signals(engine.port_bytes, dialect);
  std::vector<std::string> buses{"s_axi_control"};
  std::vector<std::string> ports = declare(buses.back(), control, "PROTOCOL AXI4LITE");
  std::vector<std::string> connections;
  std::string body;
  for (const BusSignal& signal : control) {
    connections.push_back(fmt::format(".s_axil_{0}(s_axi_control_{0})", signal.name));
  }
  for (const BusSignal& signal : memory) {
    if (signal.engine_bits > 0) {
      body +=
          fmt::format("  wire [{}:0] {};\n", engine.ports * signal.engine_bits - 1, signal.name);
      connections.push_back(fmt::format(".m_axi_{0}({0})", signal.name));
    }
  }
  for (int64_t port = 0; port < engine.ports; ++port) {
    buses.push_back(fmt::format("m_axi{}", port));
    std::ranges::move(declare(buses.back(), memory, memory_parameters(engine, dialect)),
                      std::back_inserter(ports));
    body += "\n";
    for (const BusSignal& signal : memory) {
      body += assignment(signal, port);
    }
  }
  return fmt::format(kModule, fmt::arg("top", kVerilogTop), fmt::arg("engine", kEngineTop),
                     fmt::arg("fast_clock_port", engine.double_rate ? kFastClockPort : ""),
                     fmt::arg("fast_clock", engine.double_rate ? "ap_clk_2" : "1'b0"),
                     fmt::arg("buses", fmt::join(buses, ":")),
                     fmt::arg("ports", fmt::join(ports, ",\n")), fmt::arg("body", body),
                     fmt::arg("connections", fmt::join(connections, ",\n      ")));
}

}  // namespace voxsmith
