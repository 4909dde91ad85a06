#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/codegen/compiler.hpp"
#include "engine/board/routing.hpp"
#include "evaluate/metrics.hpp"
#include "report/cases.hpp"
#include "report/devices.hpp"
#include "sim/timing/prediction.hpp"

/// Everything known about one compiled model, and the three forms that it is printed in.
namespace voxsmith::report {

/// A layer's blocks at low resolution: groups of outputs down, inputs and taps across.
struct BlockPicture {
  int64_t rows = 0;
  int64_t columns = 0;
  std::vector<float> kept;  ///< The share of each cell's blocks.
};

/// Of convolutions and dense layers. What is kept lies in blocks that are not all zero.
struct Work {
  int64_t weights = 0;
  int64_t kept_weights = 0;
  int64_t macs = 0;
  int64_t kept_macs = 0;
  int64_t executed_macs = 0;  ///< Those kept, less the channels that nothing reads.
};

struct Layer {
  std::string name;
  std::string kind;
  Work work;
  BlockPicture blocks;
  LayerSchedule schedule;
  int64_t instruction_bytes = 0;  ///< Fetched in the steady state.
};

struct HostStep {
  std::string name;
  std::string kind;  ///< "softmax" or "normalize".
  int64_t cycles = 0;
};

int64_t cycles_of(const std::vector<HostStep>& steps);

/// The board's processor before and after an inference.
struct ProcessorTime {
  Shape stored;  ///< The samples that it is for.
  double input_ms = 0;
  double output_ms = 0;
  double frame_ms = 0;  ///< The part of `input_ms` for one frame, or 0 if they are no frames.
};

/// One inference on the RTL.
struct Simulation {
  isa::Counters counters{};
  std::vector<int64_t> layer_cycles;  ///< One for each layer. They add up to the whole.

  int64_t cycles() const { return counters[isa::kCycles]; }
};

/// One model as scheduled for the board.
struct Deployment {
  std::vector<Layer> layers;  ///< Index for index with those of `prediction`.
  Work work;
  std::vector<HostStep> host_steps;
  /// Final Softmaxes, which a class or a mask does not need. No other figure counts them.
  std::vector<HostStep> probability_steps;
  Prediction prediction;
  bool weights_stay = false;
  int64_t memory_bytes = 0;         ///< Contiguous.
  int64_t second_sample_bytes = 0;  ///< Besides, while a second sample is submitted.
  std::optional<Simulation> simulation;
  int64_t verified_samples = 0;  ///< On which the RTL equalled the CPU executor bit for bit.
  ProcessorTime processor;

  /// Without the host's, like the RTL's own counter.
  int64_t predicted_cycles() const { return prediction.counters[isa::kCycles]; }
  int64_t host_cycles() const { return cycles_of(host_steps); }
  int64_t probability_cycles() const { return cycles_of(probability_steps); }
  /// With the host's: simulated if there is a simulation, and predicted otherwise.
  int64_t latency_cycles() const;
};

/// The samples of each label and answer, where there are any.
using Confusion = std::map<std::pair<int32_t, int32_t>, int64_t>;

/// Per cent, but for AUC and Dice. Figures that need labels are empty without them.
struct Scores {
  std::optional<double> accuracy;
  std::optional<double> balanced_accuracy;
  std::optional<double> area_under_curve;
  std::optional<DiceSummary> dice;
  std::optional<double> top_five_accuracy;  ///< Of more than five classes.
  Confusion confusion;
};

struct Stage {
  std::string name;  ///< "dense_float" and "pruned_float", or "float"; then "int8".
  Scores scores;
  std::optional<double> hd95_mm;  ///< The mean over the classes, of scans with labels.
  /// The rest set a later stage against the first.
  std::optional<double> agreement;
  std::optional<double> dice_agreement;
  std::optional<PairedInterval> change;
  /// Of each case's mean Dice, which runs from 0 to 1. It takes two cases at least.
  std::optional<PairedInterval> dice_change;
  std::optional<PairedInterval> auc_change;
};

/// All stages run on the same samples.
struct Accuracy {
  std::string split;
  int64_t samples = 0;
  std::vector<Stage> stages;
  std::vector<Case> cases;  ///< Of a segmentation.
};

/// INT8 against the float model that it was made from.
struct Int8Check {
  std::string split;  ///< "held-out", "calibration", "validation" or "test".
  int64_t samples = 0;
  double error = 0;  ///< Relative L2, of the worst output.
  double limit = 0;
  double agreement = 0;  ///< Per cent.
};

struct Calibration {
  int64_t samples = 0;
  int64_t added_layers = 0;  ///< That only keep channels of very different sizes apart.
  int64_t blank_answers = 0;
  int64_t window_copies = 0;  ///< Of input channels, beyond the first of each.
  std::vector<Int8Check> checks;
};

/// The same program, predicted on an engine with more AXI ports.
struct MorePorts {
  int64_t ports = 0;
  int64_t cycles = 0;
};

/// The dense float model at batch 1, measured on the machine that made the report.
struct Baseline {
  std::string device;
  double milliseconds = 0;
};

struct Report {
  std::string model;  ///< The file's name.
  Board board;
  std::string schedule;
  Resources resources;             ///< Estimated.
  std::optional<Routing> routing;  ///< If `synth` has routed this design here.
  Deployment deployment;
  std::optional<Deployment> dense;  ///< The model before pruning, on the same engine.
  std::optional<Accuracy> accuracy;
  std::optional<ScanWork> scan;
  std::optional<MorePorts> more_ports;
  Calibration calibration;
  std::string ruin;  ///< Why the answers are ruined, unless they are not or that was accepted.
  std::vector<DeviceSheet> devices;
  std::vector<Baseline> baselines;
  std::vector<std::string> warnings;
  std::vector<std::string> class_names;  ///< May be empty.
};

double milliseconds(double cycles, const Board& board);
int64_t multipliers(const Board& board);
double peak_gmac_per_s(const Board& board);
/// Read and written.
int64_t ddr_bytes(const isa::Counters& counters);
/// If every multiplier were busy in every cycle.
int64_t compute_bound_cycles(const Work& work, const Board& board);
/// Of all the board's engines together, each taking this many cycles a sample.
double samples_per_second(double cycles, const Board& board);

/// What holds the model back and what would help, the largest first. Whole sentences.
std::vector<std::string> advice(const Report& report);

std::string to_text(const Report& report);
std::string to_json(const Report& report);
std::string to_html(const Report& report);

}  // namespace voxsmith::report
