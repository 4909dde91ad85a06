#include "flow/executor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <sstream>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "data/sets/scan_settings.hpp"
#include "flow/earlier_bundle.hpp"
#include "flow/logits.hpp"
#include "flow/settle.hpp"
#include "ir/cpu/float_executor.hpp"
#include "ir/integer/inference.hpp"

namespace voxsmith::flow {
namespace {

/// Inputs that span less than this share of calibration's range lose three of their eight bits.
constexpr float kNarrowest = 1.0F / 8;
/// Inputs may pass calibration's range by this share of it before they count as far.
constexpr float kMargin = 0.5F;
constexpr int64_t kMostParallelElements = 1 << 20;

Preprocessing overridden(Preprocessing stored, const DataSource& data) {
  constexpr std::string_view kSeparator = " = ";
  std::istringstream lines(format_preprocessing(data.preprocessing));
  for (std::string line; std::getline(lines, line);) {
    const size_t split = line.find(kSeparator);
    set_preprocessing(stored, line.substr(0, split), line.substr(split + kSeparator.size()));
  }
  for (const auto& [name, value] : data.named_settings) {
    set_preprocessing(stored, name, value);
  }
  return stored;
}

template <class Work>
auto timed(std::atomic<double>& seconds, const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  auto result = work();
  seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

}  // namespace

Executor::Executor(const ModelSource& model, const DataSource& data, const RunSettings& settings,
                   const Feedback& feedback) {
  if (settings.bus_stalls && settings.backend != Backend::kRtl) {
    throw InputError("--bus-stalls", "only the RTL has a bus", "Add --backend rtl");
  }
  if (std::filesystem::is_directory(model.path)) {
    open_bundle(model, settings, feedback);
    preprocessing_ = overridden(bundle_->preprocessing, data);
    if (!data.preprocessing.axes.empty()) {
      make_axes_apply_to_scans(preprocessing_);
    }
    if ((preprocessing_.orientation.empty() || !preprocessing_.states_spacing()) &&
        signature_.segments() && holds_scans(data.path)) {
      feedback.warn(
          "the bundle does not know the orientation or the spacing that its model takes, so scans "
          "are taken as stored. Compile it with scans, or give --orientation and --spacing");
    }
    return;
  }
  require_file(model.path);
  if (settings.backend == Backend::kRtl) {
    throw InputError(model.path.string(), "the RTL runs bundles, and this is a file",
                     "Make a bundle of the model with `voxsmith compile`");
  }
  DataSource settled = data;
  graph_ = load_for_data(model, data, feedback);
  settle_preprocessing(*graph_, settled, feedback);
  preprocessing_ = settled.preprocessing;
  signature_ = signature_of(*graph_);
  state_.emplace(signature_);
}

void Executor::open_bundle(const ModelSource& model, const RunSettings& settings,
                           const Feedback& feedback) {
  if (!model.import.input_shapes.empty() || !model.import.outputs.empty() ||
      !model.import.states.empty()) {
    throw InputError(model.path.string(), "a bundle's shapes, outputs and state are fixed",
                     "Give --input-shape, --outputs and --state to `voxsmith compile`");
  }
  bundle_ = settings.backend == Backend::kRtl ? read_bundle_for_engine(model.path, feedback)
                                              : read_bundle(model.path);
  signature_ = signature_of(bundle_->graph);
  state_.emplace(signature_);
  ranges_.resize(signature_.inputs.size());
  if (settings.backend == Backend::kRtl) {
    rtl_ = std::make_unique<RtlEngine>(*bundle_, settings.bus_stalls, feedback);
  } else {
    cpu_.emplace(bundle_->graph);
  }
}

void Executor::drop_needless_softmax() {
  if (graph_ && has_needless_softmax(*graph_, preprocessing_)) {
    graph_ = without_softmax(std::move(*graph_));
    signature_.threshold = 0;
  } else if (bundle_ && has_needless_softmax(bundle_->graph, preprocessing_)) {
    bundle_->graph = without_softmax(std::move(bundle_->graph));
    signature_.threshold = 0;
  }
}

Predictor Executor::predictor() {
  return [this](const std::vector<FloatMap>& inputs) {
    return state_->step(std::bind_front(&Executor::predict, this), inputs);
  };
}

std::vector<FloatMap> Executor::predict(const std::vector<FloatMap>& inputs) {
  ++inferences_;
  if (graph_) {
    return timed(seconds_, [&] { return run_float(*graph_, inputs); });
  }
  note_ranges(inputs);
  return infer(bundle_->graph, inputs, [&](const std::vector<Int8Map>& levels) {
    return timed(seconds_, [&] { return rtl_ ? rtl_->run(levels) : cpu_->run(levels); });
  });
}

void Executor::note_ranges(const std::vector<FloatMap>& inputs) {
  for (size_t index = 0; index < ranges_.size(); ++index) {
    const auto [min, max] = std::ranges::minmax(inputs[index].values);
    const std::scoped_lock lock(ranges_mutex_);
    ranges_[index] = {std::min(ranges_[index].min, min), std::max(ranges_[index].max, max)};
  }
}

void Executor::warn_of_ranges(const Feedback& feedback) const {
  for (size_t index = 0; index < ranges_.size(); ++index) {
    const QuantizedInput& input = bundle_->graph.inputs[index];
    const auto [min, max] = ranges_[index];
    const float span = input.seen_max - input.seen_min;
    const bool beyond =
        min < input.seen_min - kMargin * span || max > input.seen_max + kMargin * span;
    const bool narrow = min < max && max - min < kNarrowest * span;
    if (beyond || narrow) {
      feedback.warn(
          fmt::format("input '{}' has the range {:.4g} to {:.4g}, far from the {:.4g} to {:.4g} of "
                      "calibration. Is it scaled as the calibration data was, and only once?",
                      input.port.name, min, max, input.seen_min, input.seen_max));
    }
  }
}

bool suits_parallel_samples(const Signature& model, int64_t samples) {
  return model.states.empty() && samples >= 4 * thread_count() &&
         model.inputs.at(0).shape.elements() <= kMostParallelElements;
}

}  // namespace voxsmith::flow
