#include "flow/rtl_engine.hpp"

#include <array>
#include <numeric>
#include <utility>

namespace voxsmith::flow {
namespace {

constexpr double kStallProbability = 0.3;

std::unique_ptr<RtlSimulator> make_simulator(const Bundle& bundle,
                                             std::optional<uint64_t> stall_seed,
                                             const Feedback& feedback) {
  const RtlOptions options{
      .stall_probability = stall_seed ? kStallProbability : 0,
      .seed = stall_seed.value_or(0),
      .record_completions = true,
      .on_build = [&] { feedback.begin("Building this engine's simulator (once)"); }};
  return make_rtl_simulator(bundle.board, memory_needed(bundle.program), options);
}

/// Follows the prediction's rule: a cycle belongs to the layer whose Conv runs, or else to the one
/// whose instruction the array waits for.
std::vector<int64_t> cycles_by_layer(const Program& program,
                                     const std::vector<Completion>& completions, int64_t total) {
  constexpr std::array<std::pair<isa::Counter, isa::Queue>, 3> kWaits{
      {{isa::kStallLoad, isa::kLoadQueue},
       {isa::kStallVector, isa::kVectorQueue},
       {isa::kStallStore, isa::kStoreQueue}}};
  std::vector<int64_t> cycles(program.layers.size());
  std::array<int64_t, isa::kQueues> owed{};
  Completion previous;
  for (const Completion& completion : completions) {
    if (completion.run != previous.run) {
      previous = {};
    }
    const auto passed = [&](isa::Counter counter) {
      return completion.counters[counter] - previous.counters[counter];
    };
    owed[isa::kConvQueue] += passed(isa::kCycles) - passed(isa::kStallFinished);
    owed[completion.queue] += passed(isa::kStallFinished);
    for (const auto& [counter, queue] : kWaits) {
      owed[queue] += passed(counter);
      owed[isa::kConvQueue] -= passed(counter);
    }
    const Stream& stream = program.segments.at(completion.run).streams[completion.queue];
    cycles.at(stream.layers.at(completion.index)) += std::exchange(owed[completion.queue], 0);
    previous = completion;
  }
  if (!cycles.empty()) {
    cycles.back() += total - std::reduce(cycles.begin(), cycles.end());
  }
  return cycles;
}

}  // namespace

RtlEngine::RtlEngine(const Bundle& bundle, std::optional<uint64_t> stall_seed,
                     const Feedback& feedback)
    : program_(&bundle.program),
      simulator_(make_simulator(bundle, stall_seed, feedback)),
      runner_(*simulator_, bundle.program, bundle.graph, bundle.board.engine) {}

std::vector<Int8Map> RtlEngine::run(const std::vector<Int8Map>& inputs) {
  simulator_->take_completions();
  RunResult result = runner_.run(inputs);
  last_instructions_ = simulator_->take_completions();
  last_run_ = {result.counters,
               cycles_by_layer(*program_, last_instructions_, result.counters[isa::kCycles])};
  return std::move(result.outputs);
}

}  // namespace voxsmith::flow
