#pragma once

#include <string>
#include <vector>

#include "flow/compile.hpp"

/// The steps that compile() and build() share.
namespace voxsmith::flow {

constexpr double kMillisecondsInNs = 1e-6;

struct Compiled {
  Bundle bundle;
  report::Deployment deployment;
  report::Calibration calibration;
  std::string ruin;  ///< Why INT8 has ruined the answers, or empty.
  std::vector<std::string> warnings;
};

/// Checks the job's paths and devices, and fills in what is known before compiling.
report::Report begin_report(const CompileJob& job);

/// Shows the warning now, if there is one, and keeps it for the report.
void add_warning(report::Report& report, const std::string& warning, const Feedback& feedback);

/// A bundle that is only timed is calibrated roughly, and its answers are not checked.
enum class Purpose : uint8_t { kDeployment, kTiming };

Compiled compile_graph(Graph graph, const Dataset& data, const CompileJob& job,
                       const Feedback& feedback, Purpose purpose = Purpose::kDeployment);

/// Refuses a bundle that the board's memory cannot hold; otherwise adds it to the report.
void accept_compiled(report::Report& report, const Compiled& compiled, const CompileJob& job,
                     const Feedback& feedback);

/// Makes `ruin`, if there is one, the command's failure, or a warning where the job accepts it.
void add_ruin(report::Report& report, const std::string& ruin, const CompileJob& job,
              const Feedback& feedback);

std::vector<report::Baseline> measure_baselines(const Graph& graph, const Feedback& feedback);

/// Instance and group norms, and global pools, take statistics from the whole window, so another
/// window makes another model. Where such a model is not at its own size, which --trained-window or
/// else its file gives, this compares the masks of the two, in float, on a few calibration volumes.
/// The report gets a warning, or its ruin.
void check_window(report::Report& report, const Graph& graph, const CompileJob& job,
                  const Feedback& feedback);

/// Adds what a bundle remembers of its data to `bundle`: the length of its clips and the names of
/// its classes. Returns the shape that the first input's samples are stored in.
Shape remember_data(const CompileJob& job, const Signature& model, Bundle& bundle);

/// Writes each stage's text to a file in `folder`, or does nothing if that is empty. Both arguments
/// must outlive the result.
CompileObserver dump_stages(const Path& folder, const Feedback& feedback);

/// What the board's processor does around one inference, at the board file's costs, for samples
/// that are stored as `stored`. For a model that slides, that is one window.
report::ProcessorTime processor_time(const Bundle& bundle, const Shape& stored);

/// For the scan of median size among those in `data` that calibrate. Empty unless there are some,
/// and the bundle makes masks of them. `window` is the processor's time for a window that is ready.
std::optional<report::ScanWork> scan_work(const Bundle& bundle, const Path& data,
                                          const report::ProcessorTime& window);

ExtraFiles report_files(const report::Report& report);

}  // namespace voxsmith::flow
