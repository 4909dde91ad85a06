#include "onnx/import.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/error.hpp"
#include "ir/float/simplify.hpp"
#include "onnx/limits.hpp"
#include "onnx/ports.hpp"
#include "onnx/translate.hpp"

namespace voxsmith {
namespace onnx_io {
namespace {

std::string list_names(const std::vector<Declaration>& declarations) {
  return fmt::format("'{}'",
                     fmt::join(std::views::transform(declarations, &Declaration::name), "', '"));
}

std::string input_subject(const std::string& name) {
  return fmt::format("input '{}'", name);
}

/// The host runs Softmax, and only once the engine is done.
void block_inner_softmaxes(Translation& translation) {
  const std::vector<std::vector<int>> read_by = readers(translation.graph);
  for (const Node& node : translation.graph.nodes) {
    if (std::holds_alternative<Softmax>(node.op) && !read_by[node.output].empty()) {
      translation.block(fmt::format("node '{}' (Softmax)", node.name),
                        {"Softmax is only supported as the last step before an output",
                         "Take the logits before it with --outputs"});
    }
  }
}

class Importer {
 public:
  Importer(const Model& model, const ImportOptions& options) : model_(model) {
    start_.opset = model.opset;
    if (model.opset < kOldestOpset || model.opset > kNewestOpset) {
      start_.block("the model", {fmt::format("its opset {} is outside {} to {}", model.opset,
                                             kOldestOpset, kNewestOpset),
                                 "Export it again, or convert it with onnx.version_converter"});
    }
    std::vector<std::string> outputs = options.outputs;
    for (const StatePorts& state : outputs.empty() ? std::vector<StatePorts>{} : options.states) {
      outputs.push_back(state.output);
    }
    choose_outputs(outputs);
    bind_inputs(options.input_shapes);
  }

  /// Nothing in a file says which axis of an input is its channels. Axis 1 is tried first, and
  /// the others only if the model then mixes channels and spatial axes.
  Translation translate_with_best_layout() {
    constexpr size_t kMostInputsSearched = 4;
    Layout layout(inputs_.size(), 1);
    Translation best = attempt(layout);
    const auto consider = [&](const Layout& candidate) {
      if (best.layout_blockers == 0 || candidate == layout) {
        return;
      }
      Translation other = attempt(candidate);
      if (is_better(other, best)) {
        best = std::move(other);
        layout = candidate;
      }
    };
    Layout channels_last;
    for (const Input& input : inputs_) {
      channels_last.push_back(static_cast<int>(input.dims.size()) - 1);
    }
    consider(channels_last);
    for (size_t index = 0; index < std::min(inputs_.size(), kMostInputsSearched); ++index) {
      const int rank = static_cast<int>(inputs_[index].dims.size());
      for (int axis = rank < kStoredAxes ? kNoChannelAxis : 1; axis < rank; ++axis) {
        Layout candidate = layout;
        candidate[index] = axis;
        consider(candidate);
      }
    }
    if (inputs_.size() == 1 && inputs_[0].dims.size() == 4) {
      consider({inputs_[0].dims[0] > 1 ? kFramesInBatch : kFramesInChannels});
    }
    return best;
  }

 private:
  struct Input {
    const Declaration* declaration;
    Sizes dims;
  };

  /// Each input's channel axis.
  using Layout = std::vector<int>;

  /// An early blocker hides later ones, so the attempt that got further wins.
  static bool is_better(const Translation& first, const Translation& second) {
    const auto progress = [](const Translation& translation) {
      const auto known = std::ranges::count_if(translation.values, [](const auto& entry) {
        return !std::holds_alternative<Unknown>(entry.second);
      });
      return std::pair(known, -translation.layout_blockers);
    };
    return progress(first) > progress(second);
  }

  void choose_outputs(const std::vector<std::string>& chosen) {
    const std::vector<Declaration>& declared = model_.body.outputs;
    std::vector<Declaration> listed = chosen.empty() ? declared : std::vector<Declaration>{};
    for (const std::string& name : chosen) {
      const auto found = std::ranges::find(declared, name, &Declaration::name);
      listed.push_back(found != declared.end() ? *found : Declaration{name});
    }
    std::unordered_set<std::string> seen;
    for (const Declaration& output : listed) {
      if (seen.insert(output.name).second) {
        outputs_.push_back(output);
      }
    }
    if (outputs_.empty()) {
      start_.block("the model", {"it has no outputs", "Export it again"});
    }
    cone_ = cone_of(model_.body, outputs_);
  }

  void bind_inputs(const std::map<std::string, Sizes>& shapes) {
    const std::vector<Declaration>& declared = model_.body.inputs;
    for (const auto& [name, shape] : shapes) {
      if (name.empty() ? declared.size() != 1
                       : std::ranges::count(declared, name, &Declaration::name) == 0) {
        start_.block("--input-shape", {name.empty() ? "it names no input"
                                                    : "the model has no " + input_subject(name),
                                       "Name one of " + list_names(declared)});
      }
    }
    for (const Declaration& input : declared) {
      if (!cone_.values.contains(input.name)) {
        start_.notes.push_back(input_subject(input.name) + " is left out: no output needs it");
        continue;
      }
      const auto given =
          shapes.find(declared.size() == 1 && !shapes.contains(input.name) ? "" : input.name);
      start_.values[input.name] = Unknown{};
      try {
        const Sizes dims = bind_input(input, given != shapes.end() ? &given->second : nullptr);
        if (!inputs_.empty() && dims[0] != inputs_[0].dims[0]) {
          throw Refusal("its batch size differs from the first input's",
                        "Give every input the batch as its first axis");
        }
        inputs_.push_back({&input, dims});
      } catch (const Refusal& refusal) {
        start_.block(input_subject(input.name), refusal);
      }
    }
  }

  Translation attempt(const Layout& layout) const {
    Translation translation = start_;
    for (size_t index = 0; index < inputs_.size(); ++index) {
      const Input& input = inputs_[index];
      try {
        add_input(translation, *input.declaration, input.dims, layout[index]);
      } catch (const Refusal& refusal) {
        translation.block(input_subject(input.declaration->name), refusal);
      }
    }
    translate(translation, model_.body, cone_);
    for (const Declaration& output : outputs_) {
      try {
        add_output(translation, output);
      } catch (const Refusal& refusal) {
        translation.block(fmt::format("output '{}'", output.name), refusal);
      }
    }
    return translation;
  }

  const Model& model_;
  Translation start_;
  std::vector<Input> inputs_;
  std::vector<Declaration> outputs_;
  Cone cone_;
};

}  // namespace
}  // namespace onnx_io

Inspection inspect_onnx(const Path& path, const ImportOptions& options) {
  const onnx_io::Model model = onnx_io::read_model(path);
  onnx_io::Translation translation = onnx_io::Importer(model, options).translate_with_best_layout();
  if (translation.blockers.empty()) {
    onnx_io::fold_selections(translation);
    simplify(translation.graph);
    onnx_io::mark_states(translation, options.states);
  }
  onnx_io::block_inner_softmaxes(translation);
  Inspection inspection{std::move(translation.blockers), std::move(translation.notes)};
  if (inspection.blockers.empty()) {
    verify(translation.graph);
    inspection.graph = std::move(translation.graph);
  }
  return inspection;
}

Graph import_onnx(const Path& path, const ImportOptions& options) {
  Inspection inspection = inspect_onnx(path, options);
  if (inspection.graph) {
    return *std::move(inspection.graph);
  }
  const std::vector<Blocker>& blockers = inspection.blockers;
  std::string cause = blockers.size() > 1 ? fmt::format("{} blockers", blockers.size()) : "";
  for (const Blocker& blocker : blockers) {
    cause +=
        fmt::format("{}{}: {}", blockers.size() > 1 ? "\n  " : "", blocker.subject, blocker.cause);
    if (&blocker != &blockers.back()) {
      cause += fmt::format(". {}.", blocker.remedy);
    }
  }
  throw InputError(path.string(), cause, blockers.back().remedy);
}

}  // namespace voxsmith
