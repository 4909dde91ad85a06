#include <fmt/format.h>

#include <algorithm>

#include "engine/isa/arithmetic.hpp"
#include "report/report.hpp"
#include "report/wording.hpp"

namespace voxsmith::report {
namespace {

/// Losses below this share of the latency are not worth a sentence.
constexpr double kNotable = 0.03;
constexpr size_t kMostSentences = 8;
/// A layer that fills more of the multipliers than this has little to gain from another shape.
constexpr double kWellFilled = 0.75;
/// A ring more than this many times as large is unlikely to fit the device.
constexpr int64_t kMostRingGrowth = 4;

struct Finding {
  double cycles = 0;  ///< At stake.
  std::string sentence;
};
using Findings = std::vector<Finding>;

/// Why the vector unit has this layer's work, and what would give it to the array.
std::string_view vector_remedy(const Layer& layer) {
  if (layer.kind == "resample") {
    return "The array takes over linear upsampling by 2, 4 or 8 without align_corners";
  }
  if (layer.kind == "normalize") {
    return "Its statistics go through the host, since it has over 1,024 channels or 256^3 "
           "positions, or comes from an upgraded bundle";
  }
  if (layer.kind == "conv") {
    return "Its stride has its tensor sorted into phases, which pruning will not shorten";
  }
  return "That work is not convolution, so pruning will not shorten it";
}

std::string_view remedy(isa::Counter stall, const Layer& layer) {
  switch (stall) {
    case isa::kStallWeights:
      return "Pruning it further cuts that in proportion";
    case isa::kStallLoad:
    case isa::kStallStore:
      return "Pruning it will not help; a larger buffer or more bandwidth would";
    case isa::kStallVector:
      return vector_remedy(layer);
    case isa::kStallFinished:
      return "That work is not convolution, so pruning will not shorten it";
    case isa::kStallDrain:
      return layer.work.macs > 0 ? "Its weight lists are so short that more pruning buys no time"
                                 : "It has no weights, and takes one pass over its tensor: only "
                                   "fewer channels or positions would shorten it";
    case isa::kStallSerial:
      return "That grows with its channels, and not with its positions";
    default:
      return "Its tiles are small for this engine";
  }
}

void find_stall(Findings& findings, const Layer& layer, const isa::Counters& counters,
                const Board& board) {
  const CycleUse& worst = *std::ranges::max_element(
      kStalls, {}, [&](const CycleUse& use) { return counters[use.counter]; });
  const int64_t lost = counters[worst.counter];
  findings.push_back({static_cast<double>(lost),
                      fmt::format("{} {} for {} of its time ({}). {}.", layer.name, worst.meaning,
                                  percent(lost, counters[isa::kCycles]), time_text(lost, board),
                                  remedy(worst.counter, layer))});
}

std::string why_idle(const LayerSchedule& schedule, const Board& board) {
  if (schedule.longest_list <= isa::kDrainCycles) {
    return fmt::format(
        "Its sums take no longer than the {} cycles of the drain, so only fewer channels would "
        "shorten it",
        isa::kDrainCycles);
  }
  if (schedule.depthwise) {
    return fmt::format("Depthwise, they work on {} channels, {} taps and {} positions at a time",
                       isa::kBlockOutputs, isa::kDepthwiseTaps,
                       board.engine.positions_in_pass(true));
  }
  return fmt::format("They work on {} outputs, {} inputs and {} positions at a time",
                     isa::kBlockOutputs, isa::kSlots * isa::kBlockInputs, board.engine.lanes);
}

void find_idle_multipliers(Findings& findings, const Layer& layer, const isa::Counters& counters,
                           const Board& board) {
  const int64_t issued = counters[isa::kIssueCycles];
  const int64_t needed = compute_bound_cycles(layer.work, board);
  if (layer.work.macs == 0 || share(needed, issued) > kWellFilled) {
    return;
  }
  findings.push_back(
      {static_cast<double>(issued - needed),
       fmt::format("{} fills only {} of the multipliers while it computes, which costs {}. {}.",
                   layer.name, percent(needed, issued), time_text(issued - needed, board),
                   why_idle(layer.schedule, board))});
}

void find_more_ports(Findings& findings, const Report& report) {
  if (!report.more_ports) {
    return;
  }
  const int64_t saved = report.deployment.predicted_cycles() - report.more_ports->cycles;
  findings.push_back({static_cast<double>(saved),
                      fmt::format("{} AXI ports in place of {} would save {} (predicted).",
                                  report.more_ports->ports, report.board.engine.ports,
                                  time_text(saved, report.board))});
}

void find_larger_ring(Findings& findings, const Report& report) {
  const Deployment& deployment = report.deployment;
  int64_t entries = 0;
  for (const Layer& layer : deployment.layers) {
    entries += layer.schedule.weight_entries;
  }
  const int64_t ring = report.board.engine.ring_entries;
  if (entries <= ring || entries > kMostRingGrowth * ring) {
    return;
  }
  const int64_t waited = deployment.prediction.counters[isa::kStallWeights];
  findings.push_back(
      {static_cast<double>(waited),
       fmt::format("The weights take {} entries and the ring holds {}. With a ring that large (see "
                   "`voxsmith explore`) they would stay on chip, saving up to {}.",
                   grouped(entries), grouped(ring), time_text(waited, report.board))});
}

std::string overview(const Report& report) {
  const Deployment& deployment = report.deployment;
  const auto& layers = deployment.prediction.layers;
  const int64_t total = deployment.predicted_cycles() + deployment.host_cycles();
  std::string sentence =
      fmt::format("The array computes for {} of the time",
                  percent(deployment.prediction.counters[isa::kIssueCycles], total));
  const auto longest = std::ranges::max_element(
      layers, {}, [](const LayerPrediction& layer) { return layer.counters[isa::kCycles]; });
  if (longest != layers.end()) {
    sentence +=
        fmt::format(". The longest layer is {}, with {} of it, bound by {}",
                    deployment.layers[longest - layers.begin()].name,
                    percent(longest->counters[isa::kCycles], total), roof_name(longest->roof));
  }
  return sentence + ".";
}

}  // namespace

std::vector<std::string> advice(const Report& report) {
  const Deployment& deployment = report.deployment;
  Findings findings;
  for (size_t index = 0; index < deployment.layers.size(); ++index) {
    const isa::Counters& counters = deployment.prediction.layers[index].counters;
    find_stall(findings, deployment.layers[index], counters, report.board);
    find_idle_multipliers(findings, deployment.layers[index], counters, report.board);
  }
  find_more_ports(findings, report);
  find_larger_ring(findings, report);
  findings.push_back(
      {static_cast<double>(deployment.host_cycles()),
       fmt::format("Steps on the host ({}) take an assumed {}.", deployment.host_steps.size(),
                   time_text(deployment.host_cycles(), report.board))});
  std::ranges::stable_sort(findings, std::greater(), &Finding::cycles);

  std::vector<std::string> sentences{overview(report)};
  for (Finding& finding : findings) {
    if (sentences.size() < kMostSentences &&
        finding.cycles > kNotable * static_cast<double>(deployment.latency_cycles())) {
      sentences.push_back(std::move(finding.sentence));
    }
  }
  return sentences;
}

}  // namespace voxsmith::report
