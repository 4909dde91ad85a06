#include "flow/inputs.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "data/sets/label_error.hpp"
#include "data/sets/splits.hpp"
#include "onnx/model.hpp"

namespace voxsmith::flow {
namespace {

using Sizes = std::vector<int64_t>;

constexpr int64_t kSymbolic = -1;

/// Of one sample, without the batch axis.
Sizes declared_sizes(const onnx_io::Declaration& input) {
  Sizes sizes;
  for (size_t axis = 1; input.axes && axis < input.axes->size(); ++axis) {
    const int64_t size = (*input.axes)[axis].size;
    sizes.push_back(size > 0 ? size : kSymbolic);
  }
  return sizes;
}

bool agrees(const Sizes& declared, const Sizes& sizes) {
  return std::ranges::equal(declared, sizes, [](int64_t wanted, int64_t size) {
    return wanted == kSymbolic || wanted == size;
  });
}

/// Stored samples may lack the channel axis, or have it first where the model has it last.
std::optional<Sizes> bind_axes(const Sizes& declared, const Sizes& stored) {
  Sizes channel_first = stored;
  channel_first.insert(channel_first.begin(), 1);
  Sizes channel_last = stored;
  channel_last.push_back(1);
  Sizes rotated = stored;
  if (!rotated.empty()) {
    std::ranges::rotate(rotated, rotated.begin() + 1);
  }
  for (const Sizes& candidate : {stored, channel_first, channel_last, rotated}) {
    if (agrees(declared, candidate)) {
      return candidate;
    }
  }
  return std::nullopt;
}

std::optional<Sizes> stored_sizes(const DataSource& data, size_t input) {
  if (!data.path.empty()) {
    return input == 0 ? std::optional(sample_dims(data.path, data.preprocessing)) : std::nullopt;
  }
  for (const ArraySplit* split : {&data.train, &data.validation, &data.test}) {
    if (input < split->inputs.size() && !split->inputs[input].dims.empty()) {
      const Sizes& dims = split->inputs[input].dims;
      return Sizes(dims.begin() + 1, dims.end());
    }
  }
  return std::nullopt;
}

/// Returns whether the data settled any input.
bool bind_inputs(ImportOptions& options, const Path& model, const DataSource& data) {
  bool bound = false;
  const std::vector<onnx_io::Declaration> inputs = onnx_io::read_model(model).body.inputs;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const onnx_io::Declaration& input = inputs[index];
    const Sizes declared = declared_sizes(input);
    if (std::ranges::count(declared, kSymbolic) == 0 || options.input_shapes.contains("") ||
        options.input_shapes.contains(input.name)) {
      continue;
    }
    const std::optional<Sizes> stored = stored_sizes(data, index);
    if (const auto sizes = stored ? bind_axes(declared, *stored) : std::nullopt) {
      options.input_shapes[input.name] = *sizes;
      bound = true;
    }
  }
  return bound;
}

}  // namespace

bool DataSource::empty() const {
  return path.empty() && train.inputs.empty() && validation.inputs.empty() && test.inputs.empty();
}

std::string DataSource::name() const {
  return path.empty() ? "data" : path.string();
}

Graph load_model(const ModelSource& model, const DataSource& data, const Feedback& feedback) {
  ImportOptions options = model.import;
  Inspection inspection = inspect_onnx(model.path, options);
  if (!inspection.graph && bind_inputs(options, model.path, data)) {
    inspection = inspect_onnx(model.path, options);
  }
  if (!inspection.graph) {
    return import_onnx(model.path, options);  // It words the refusal.
  }
  std::ranges::for_each(inspection.notes, feedback.note);
  return std::move(*inspection.graph);
}

Dataset open_data(const DataSource& data, const Signature& model, const Feedback& feedback,
                  LargeVolumes large, Labels labels) {
  if (data.empty()) {
    throw InputError("data", "there is none", "Give samples of the model's input");
  }
  if (data.ignore_labels) {
    labels = Labels::kIgnore;
  }
  if (!data.path.empty()) {
    Dataset dataset = open_dataset(data.path, model, data.preprocessing, large, labels);
    std::ranges::for_each(dataset.notes, feedback.warn);
    return dataset;
  }
  const auto open = [&](const ArraySplit& split, const char* name) {
    return split.inputs.empty()
               ? nullptr
               : samples_from_arrays(split.inputs,
                                     labels == Labels::kRead ? split.labels : std::nullopt, model,
                                     data.preprocessing, name, large);
  };
  return {open(data.train, "training data"), open(data.validation, "validation data"),
          open(data.test, "test data")};
}

Dataset open_for_calibration(const DataSource& data, const Signature& model,
                             const Feedback& feedback) {
  Dataset opened;
  try {
    opened = open_data(data, model, feedback);
  } catch (const LabelError& error) {
    opened = open_data(data, model, feedback, LargeVolumes::kWindows, Labels::kIgnore);
    feedback.note("Calibrating without labels. " + error.subject() + ": " + error.cause() + ".");
  }
  calibration_split(opened, data.name());  // It refuses data that has only a test split.
  opened.test = nullptr;
  return opened;
}

}  // namespace voxsmith::flow
