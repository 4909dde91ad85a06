#include "report/report.hpp"

#include "base/integers.hpp"
#include "engine/isa/arithmetic.hpp"

namespace voxsmith::report {
int64_t cycles_of(const std::vector<HostStep>& steps) {
  int64_t cycles = 0;
  for (const HostStep& step : steps) {
    cycles += step.cycles;
  }
  return cycles;
}

int64_t Deployment::latency_cycles() const {
  return (simulation ? simulation->cycles() : predicted_cycles()) + host_cycles();
}

double milliseconds(double cycles, const Board& board) {
  return cycles / (board.clock_mhz * 1e3);
}

int64_t multipliers(const Board& board) {
  return board.engine.lanes * isa::kSlots * isa::kBlockOutputs * isa::kBlockInputs;
}

double peak_gmac_per_s(const Board& board) {
  return multipliers(board) * board.clock_mhz / 1e3;
}

int64_t ddr_bytes(const isa::Counters& counters) {
  return counters[isa::kReadBytes] + counters[isa::kWriteBytes];
}

int64_t compute_bound_cycles(const Work& work, const Board& board) {
  return ceil_div(work.executed_macs, multipliers(board));
}

double samples_per_second(double cycles, const Board& board) {
  return static_cast<double>(board.engines) * 1e3 / milliseconds(cycles, board);
}

}  // namespace voxsmith::report
