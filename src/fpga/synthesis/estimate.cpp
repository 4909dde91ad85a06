// Counts of DSPs and RAMs follow from the design. The LUTs and flip-flops of each part were read
// from Yosys's netlists for pynq-z2 and kv260; `./dev bench synthesis` checks them on others.
#include <bit>

#include "base/integers.hpp"
#include "engine/board/rams.hpp"
#include "engine/isa/weights.hpp"
#include "fpga/synthesis/synthesis.hpp"

namespace voxsmith {
namespace {

constexpr int64_t kWordBits = 8 * isa::kWordBytes;
constexpr int64_t kEntryBits = 8 * isa::kEntryBytes;

struct Logic {
  int64_t lut = 0;
  int64_t ff = 0;
};

/// What one of each part takes.
struct PartCosts {
  Logic fixed;
  Logic lane;
  Logic rotator_word;  ///< One stage of the three rotators.
  Logic bank;
  Logic access_word;
  Logic port_word;  ///< A word of a port's segments, in both directions.
  Logic channel_memory_in_luts;
  Logic double_rate;  ///< Besides the single rate's, once and for each lane.
  Logic double_rate_lane;
  int64_t lane_dsps = 0;
  int64_t vector_dsps = 0;
};

constexpr PartCosts kXilinxCosts{.fixed = {14650, 15850},
                                 .lane = {1455, 1710},
                                 .rotator_word = {192, 192},
                                 .bank = {40, 170},
                                 .access_word = {190, 192},
                                 .port_word = {135, 10},
                                 .channel_memory_in_luts = {3900, 280},
                                 .double_rate = {100, 1000},
                                 .double_rate_lane = {60, 810},
                                 .lane_dsps = 34,
                                 .vector_dsps = 8};
/// Only their total has been checked, on the ULX3S's engine.
constexpr PartCosts kEcp5Costs{.fixed = {22700, 19500},
                               .lane = {3500, 2400},
                               .rotator_word = {290, 192},
                               .bank = {60, 170},
                               .access_word = {330, 192},
                               .port_word = {250, 10},
                               .channel_memory_in_luts = {20000, 280},
                               .lane_dsps = 67,
                               .vector_dsps = 16};

}  // namespace

Resources estimate_resources(const Board& board) {
  const EngineConfig& engine = board.engine;
  const PartCosts& costs = board.family == Family::kEcp5 ? kEcp5Costs : kXilinxCosts;
  const int64_t banks = engine.banks();
  const int64_t rotator_stages = engine.pipeline().rotator_latency;
  const int64_t segment_words =
      isa::BurstGeometry(engine.port_bytes, engine.burst_beats, engine.access_words).segment_words;
  const Rams rams = rams_of(board);

  Resources used{
      .dsp = costs.lane_dsps * engine.lanes / (engine.double_rate ? 2 : 1) + costs.vector_dsps,
      .bram = rams.bram,
      .uram = rams.uram};
  const auto add = [&](Logic part, int64_t count) {
    used.lut += part.lut * count;
    used.ff += part.ff * count;
  };
  add(costs.fixed, 1);
  add(costs.lane, engine.lanes);
  if (engine.double_rate) {
    add(costs.double_rate, 1);
    add(costs.double_rate_lane, engine.lanes);
  }
  add(costs.rotator_word, banks * rotator_stages);
  add(costs.bank, banks);
  add(costs.access_word, engine.access_words);
  add(costs.port_word, engine.ports * segment_words);
  // A LUT adds three more inputs to a multiplexer.
  add({.lut = kEntryBits}, ceil_div(rams.ring_parts - 1, 3));
  add(costs.channel_memory_in_luts, rams.channel_memory_in_luts ? 1 : 0);

  const int64_t rows = engine.buffer_words / banks;
  if (engine.buffer_in_uram || !std::has_single_bit(static_cast<uint64_t>(rows))) {
    add({.lut = 2 * kWordBits}, banks);  // Both ports choose among RAMs, or halves of a row.
  }
  return used * board.engines;
}

}  // namespace voxsmith
