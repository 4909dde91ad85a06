#include "engine/rtl/packages.hpp"

#include <fmt/format.h>

#include <cctype>
#include <ranges>
#include <span>

#include "engine/board/rams.hpp"
#include "engine/isa/encoding.hpp"
#include "engine/isa/registers.hpp"
#include "engine/isa/specification.hpp"
#include "engine/isa/weights.hpp"

namespace voxsmith {
namespace {

std::string camel_case(std::string_view snake_case) {
  std::string name;
  bool starts_word = true;
  for (const char letter : snake_case) {
    if (letter != '_') {
      name += starts_word ? static_cast<char>(std::toupper(letter)) : letter;
    }
    starts_word = letter == '_';
  }
  return name;
}

std::string integer(std::string_view name, int64_t value) {
  return fmt::format("  localparam int {} = {};\n", name, value);
}

std::string flag(std::string_view name, bool value) {
  return fmt::format("  localparam bit {} = 1'b{:d};\n", name, value);
}

std::string constants(std::string_view prefix, int bits, std::span<const isa::Constant> table) {
  std::string text = "\n";
  for (const isa::Constant& constant : table) {
    text += fmt::format("  localparam logic [{}:0] {}{} = {}'h{:x};\n", bits - 1, prefix,
                        camel_case(constant.name), bits, constant.value);
  }
  return text;
}

std::string numbering(std::string_view prefix, std::span<const std::string_view> names) {
  std::string text = "\n";
  for (size_t index = 0; index < names.size(); ++index) {
    text += integer(std::string(prefix) + camel_case(names[index]), static_cast<int64_t>(index));
  }
  return text;
}

std::string field_type(const isa::FieldLayout& field) {
  std::string shape;
  if (field.elements > 1) {
    shape += fmt::format("[{}:0]", field.elements - 1);
  }
  if (field.bits.width > 1) {
    shape += fmt::format("[{}:0]", field.bits.width - 1);
  }
  return fmt::format("logic{}{}{}", field.bits.is_signed ? " signed" : "", shape.empty() ? "" : " ",
                     shape);
}

/// A packed struct lists its highest bits first, so the fields appear in reverse.
std::string packed_struct(const std::string& name, const std::vector<isa::FieldLayout>& fields) {
  std::string text = "\n  typedef struct packed {\n";
  for (const isa::FieldLayout& field : fields | std::views::reverse) {
    text += fmt::format("    {} {};\n", field_type(field), field.name);
  }
  return text + fmt::format("  }} {}_t;\n", name);
}

std::string integers(std::initializer_list<std::pair<std::string_view, int64_t>> table) {
  std::string text;
  for (const auto& [name, value] : table) {
    text += integer(name, value);
  }
  return text;
}

std::string instruction_set_sizes() {
  return integers({{"Version", isa::kVersion},
                   {"Magic", isa::kMagic},
                   {"InstructionBytes", isa::kInstructionBytes},
                   {"Queues", isa::kQueues},
                   {"Regions", isa::kRegions},
                   {"Counters", isa::kCounterCount},
                   {"GroupStride", isa::reg::kGroupStride},
                   {"CounterStride", isa::reg::kCounterStride},
                   {"OpcodeBits", isa::kOpcodeBits},
                   {"WaitBits", isa::kWaitBits},
                   {"AddressBits", isa::kAddressBits},
                   {"OffsetBits", isa::kOffsetBits},
                   {"CountBits", isa::kCountBits},
                   {"CoordinateBits", isa::kCoordinateBits},
                   {"DilationBits", isa::kDilationBits},
                   {"TapBits", isa::kTapBits},
                   {"PlaneBits", isa::kPlaneBits},
                   {"ListBits", isa::kListBits},
                   {"ChunkEntries", isa::kChunkEntries},
                   {"TableWords", isa::kTableWords},
                   {"SumBits", isa::kSumBits},
                   {"BaseShift", isa::kBaseShift},
                   {"ResidualFractionBits", isa::kResidualFractionBits},
                   {"ResidualMultiplierBits", isa::kResidualMultiplierBits},
                   {"ResidualAsMultiplierShift", isa::kResidualAsMultiplierShift},
                   {"VectorAccumulatorBits", isa::kVectorAccumulatorBits}});
}

std::string norm_arithmetic() {
  return integers({{"NormCountBits", isa::kNormCountBits},
                   {"MomentFractionBits", isa::kMomentFractionBits},
                   {"DeviationFractionBits", isa::kDeviationFractionBits},
                   {"DeviationBits", isa::kDeviationBits},
                   {"FlatDeviation", isa::kFlatDeviation},
                   {"GainShift", isa::kGainShift},
                   {"MultiplierBits", isa::kMultiplierBits},
                   {"MaxExtraShift", isa::kMaxExtraShift}});
}

std::string specification() {
  return integers({{"Channels", isa::kWordChannels},
                   {"BlockInputs", isa::kBlockInputs},
                   {"Slots", isa::kSlots},
                   {"LineWords", isa::kLineWords},
                   {"DepthwiseTaps", isa::kDepthwiseTaps},
                   {"ChannelPlaneBits", isa::kChannelPlaneBits},
                   {"SummedPositionBits", isa::kSummedPositionBits},
                   {"DrainCycles", isa::kDrainCycles},
                   {"SerialEntryCycles", isa::kSerialEntryCycles},
                   {"TableEntryBytes", isa::kTableEntryBytes},
                   {"RingMargin", isa::kRingMargin},
                   {"VectorReadsAhead", isa::kVectorReadsAhead},
                   {"VectorOutputsAhead", isa::kVectorOutputsAhead},
                   {"RamLatency", isa::kRamLatency},
                   {"WeightFeedLatency", isa::kWeightFeedLatency},
                   {"MultiplierLatency", isa::kMultiplierLatency},
                   {"ResidualLatency", isa::kResidualLatency},
                   {"TallyLatency", isa::kTallyLatency},
                   {"NormLatency", isa::kNormLatency},
                   {"MaximumLatency", isa::kMaximumLatency},
                   {"RawSumLatency", isa::kRawSumLatency},
                   {"ScaledSumLatency", isa::kScaledSumLatency}});
}

/// What the specification derives from one engine's parameters.
std::string specification(const EngineConfig& engine) {
  const isa::BurstGeometry bursts(engine.port_bytes, engine.burst_beats, engine.access_words);
  const isa::Pipeline pipeline = engine.pipeline();
  return integers({{"DepthwiseLanes", isa::depthwise_lanes(engine.lanes, engine.banks())},
                   {"BeatWords", bursts.beat_words},
                   {"BurstWords", bursts.burst_words},
                   {"SegmentWords", bursts.segment_words},
                   {"SegmentBeats", bursts.segment_beats},
                   {"ProductLatency", pipeline.product_latency},
                   {"RequantizerLatency", pipeline.requantizer_latency},
                   {"RotatorLatency", pipeline.rotator_latency},
                   {"ArrayReadLatency", pipeline.array_read_latency},
                   {"SharedReadLatency", pipeline.shared_read_latency},
                   {"HeaderStage", pipeline.header_stage},
                   {"AddressStage", pipeline.address_stage},
                   {"DataStage", pipeline.data_stage},
                   {"LineStage", pipeline.line_stage},
                   {"WindowStage", pipeline.window_stage},
                   {"SumStage", pipeline.sum_stage},
                   {"ResidualStage", pipeline.residual_stage},
                   {"WriteStage", pipeline.write_stage},
                   {"SumsTail", pipeline.sums_tail},
                   {"TableTail", pipeline.table_tail},
                   {"NormTail", pipeline.norm_tail}});
}

std::string package(std::string_view name, std::string_view origin, std::string_view body) {
  return fmt::format(
      "// Generated by Voxsmith from {}. Do not edit.\n"
      "// The tables are complete, whether or not the RTL names every row.\n"
      "/* verilator lint_off UNUSEDPARAM */\n"
      "package {};\n{}endpackage\n"
      "/* verilator lint_on UNUSEDPARAM */\n",
      origin, name, body);
}

}  // namespace

std::string isa_package() {
  constexpr int kRegisterBits = 32;
  std::string body = instruction_set_sizes() + norm_arithmetic() + specification();
  body += numbering("Queue", isa::kQueueNames);
  body += numbering("Region", isa::kRegionNames);
  body += numbering("Kind", isa::kConvKindNames);
  body += numbering("Residual", isa::kResidualUseNames);
  body += numbering("Scales", isa::kScaleSourceNames);
  body += numbering("Mode", isa::kVectorModeNames);
  body += numbering("Fault", isa::kFaultNames);
  body += numbering("Counter", isa::kCounterNames);
  body += constants("Reg", isa::kRegisterAddressBits, isa::reg::kAll);
  body += constants("Control", kRegisterBits, isa::control::kAll);
  body += constants("Status", kRegisterBits, isa::status::kAll);
  for (int queue = 0; queue < isa::kQueues; ++queue) {
    body += packed_struct(fmt::format("{}_op", isa::kQueueNames[queue]),
                          isa::field_layout(static_cast<isa::Queue>(queue)));
  }
  body += packed_struct("norm_entry", isa::norm_entry_layout());
  return package("voxsmith_isa_pkg", "its instruction set tables", body);
}

std::string config_package(const Board& board) {
  const EngineConfig& engine = board.engine;
  std::string body = integer("Lanes", engine.lanes);
  body += integer("Banks", engine.banks());
  body += integer("BufferWords", engine.buffer_words);
  body += integer("RingEntries", engine.ring_entries);
  body += integer("AccessWords", engine.access_words);
  body += integer("Ports", engine.ports);
  body += integer("PortBytes", engine.port_bytes);
  body += integer("BurstBeats", engine.burst_beats);
  body += integer("Outstanding", engine.outstanding);
  body += flag("DoubleRate", engine.double_rate);
  body += flag("BufferInUram", engine.buffer_in_uram);
  body += flag("ChannelMemoryInLuts", rams_of(board).channel_memory_in_luts);
  body += flag("HasDsp48e1", board.family == Family::kXilinx7);
  body += flag("HasDsp48e2", board.family == Family::kUltraScalePlus);
  body += specification(engine);
  return package("voxsmith_config_pkg", "a board file", body);
}

}  // namespace voxsmith
