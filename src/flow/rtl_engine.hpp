#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "bundle/bundle.hpp"
#include "bundle/runner.hpp"
#include "flow/feedback.hpp"
#include "report/report.hpp"
#include "sim/rtl/rtl_simulator.hpp"

namespace voxsmith::flow {

/// A bundle loaded on the simulated RTL. The bundle must outlive it.
class RtlEngine {
 public:
  /// With a seed, the bus stalls at random, and cycle counts say nothing about the board.
  RtlEngine(const Bundle& bundle, std::optional<uint64_t> stall_seed, const Feedback& feedback);

  std::vector<Int8Map> run(const std::vector<Int8Map>& inputs);
  /// Makes the next run a steady-state one.
  void warm_up() { runner_.warm_up(); }
  const report::Simulation& last_run() const { return last_run_; }
  const std::vector<Completion>& last_instructions() const { return last_instructions_; }

 private:
  const Program* program_;
  std::unique_ptr<RtlSimulator> simulator_;
  Runner runner_;
  report::Simulation last_run_;
  std::vector<Completion> last_instructions_;
};

}  // namespace voxsmith::flow
