#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "data/sets/blending.hpp"
#include "data/sets/layout.hpp"
#include "data/sets/splits.hpp"
#include "data/sets/transforms.hpp"
#include "evaluate/metrics.hpp"
#include "flow/compile_steps.hpp"
#include "optimize/quantize/comparison.hpp"

namespace voxsmith::flow {
namespace {

constexpr int64_t kVolumes = 3;
/// Of the masks in the new window against those in the model's own.
constexpr double kRuinousDice = 0.9;
constexpr double kNotableDice = 0.99;

bool sees_whole_window(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    const bool pools_all = graph.tensors[node.output].positions() == 1 &&
                           graph.tensors[node.inputs[0]].positions() > 1;
    return pools_all || std::holds_alternative<Normalize>(node.op);
  });
}

FeatureMap<int32_t> mask_of(const Graph& graph, const Samples& samples, int64_t index,
                            const Preprocessing& preprocessing) {
  return predict_classes({signature_of(graph), preprocessing}, float_predictor(graph),
                         whole_case(samples, index));
}

/// The model at the size that it was trained on, if that is known and it imports.
std::optional<Graph> at_own_size(const Graph& graph, const ModelSource& model,
                                 const std::optional<Dims>& trained_window) {
  ImportOptions options;
  for (const Port& output : graph.outputs) {
    options.outputs.push_back(output.name);
  }
  for (const ShapedPort& input : signature_of(graph).inputs) {
    for (const char letter : trained_window ? port_axes(input) : "") {
      options.input_shapes[input.port.name].push_back(
          letter == 'C' ? input.shape.channels
                        : trained_window->at(std::string_view("DHW").find(letter)));
    }
  }
  return inspect_onnx(model.path, options).graph;
}

double agreement_in_dice(const Graph& own, const Graph& changed, const DataSource& data,
                         const Feedback& feedback) {
  const auto open = [&](const Graph& graph) {
    const Dataset opened =
        open_data(data, signature_of(graph), {}, LargeVolumes::kWhole, Labels::kIgnore);
    return random_subset(calibration_split(opened, data.name()), kVolumes, 0);
  };
  const auto own_samples = open(own);
  const auto samples = open(changed);
  const int64_t classes = Preparer(signature_of(own), data.preprocessing).classes();
  const auto progress = feedback.begin("Comparing the window with the model's own");
  std::vector<CaseDice> cases;
  for (int64_t index = 0; index < samples->size(); ++index) {
    const FeatureMap<int32_t> mask = mask_of(changed, *samples, index, data.preprocessing);
    const FeatureMap<int32_t> right = mask_of(own, *own_samples, index, data.preprocessing);
    // Under --crop, the two see different amounts of an array.
    Dims origin{};
    std::ranges::transform(right.shape.extent, mask.shape.extent, origin.begin(),
                           [](int64_t whole, int64_t part) { return (whole - part) / 2; });
    cases.push_back(case_dice(mask.values, cut(right, origin, mask.shape.extent).values, classes));
    progress(index + 1, samples->size());
  }
  return summarize_dice(cases).mean;
}

}  // namespace

void check_window(report::Report& report, const Graph& graph, const CompileJob& job,
                  const Feedback& feedback) {
  const Signature signature = signature_of(graph);
  const Dims& window = signature.inputs[0].shape.extent;
  const std::optional<Dims>& trained_window = job.data.preprocessing.trained_window;
  const bool may_differ =
      trained_window ? *trained_window != window : !job.model.import.input_shapes.empty();
  if (!may_differ || !Preparer(signature, {}).slides() || !sees_whole_window(graph)) {
    return;
  }
  const auto warn = [&](const std::string& text) { add_warning(report, text, feedback); };
  const std::string cause = fmt::format(
      "the model's norms or global pools take their statistics from the window, which is now {}",
      fmt::join(window, "x"));
  const std::optional<Graph> own = at_own_size(graph, job.model, trained_window);
  if (!own) {
    if (trained_window) {
      warn(cause + ". It does not import at its trained window, to be compared");
    } else {
      feedback.note(
          fmt::format("If it was trained at another size, give --trained-window: {}.", cause));
    }
    return;
  }
  const Dims& own_window = own->tensors[own->inputs[0].tensor].extent;
  if (own_window == window) {
    return;
  }
  const std::string change = fmt::format("{} and not {}", cause, fmt::join(own_window, "x"));
  double dice = 0;
  try {
    dice = agreement_in_dice(*own, graph, job.data, feedback);
  } catch (const InputError& error) {
    warn(fmt::format("{}. The effect could not be measured at the model's own size: {}", change,
                     error.cause()));
    return;
  }
  const std::string measured = fmt::format(
      "{}. In float, its masks then agree with its own at a Dice of {:.3f}", change, dice);
  if (dice < kRuinousDice) {
    const std::string remedy =
        ". Compile it at its own size, on a larger board if need be, or fine-tune it at the new "
        "one.";
    add_ruin(report, measured + remedy, job, feedback);
  } else if (dice < kNotableDice) {
    warn(measured);
  }
}

}  // namespace voxsmith::flow
