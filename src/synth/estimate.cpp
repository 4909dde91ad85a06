#include "base/integers.hpp"
#include "synth/synthesis.hpp"

namespace voxsmith {

Resources estimate_resources(const Board& board) {
  const EngineConfig& engine = board.engine;
  const bool is_ecp5 = board.family == Family::kEcp5;
  const int64_t buffer_blocks = engine.buffer_in_uram ? 0 : engine.buffer_words / 512;
  Resources one{
      .dsp = is_ecp5 ? 67 * engine.lanes + 16 : 34 * engine.lanes + 8,
      .bram = (buffer_blocks + engine.ring_entries / 64) * (is_ecp5 ? 2 : 1),
      .uram = engine.buffer_in_uram
                  ? 2 * engine.banks() * ceil_div(engine.buffer_words / engine.banks(), 8192)
                  : 0,
      .lut = 16000 + 1300 * engine.lanes + 600 * engine.banks(),
      .ff = 16000 + 1300 * engine.lanes + 600 * engine.banks()};
  const int64_t engines = board.engines;
  return {one.dsp * engines, one.bram * engines, one.uram * engines, one.lut * engines,
          one.ff * engines};
}

}  // namespace voxsmith
