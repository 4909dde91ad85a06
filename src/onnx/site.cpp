#include "onnx/site.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "onnx/limits.hpp"

namespace voxsmith::onnx_io {

void Translation::block(const std::string& subject, const Refusal& refusal) {
  blockers.push_back({subject, refusal.what(), refusal.remedy});
  layout_blockers += refusal.about_layout ? 1 : 0;
}

void Translation::note(const std::string& text) {
  if (std::ranges::find(notes, text) == notes.end()) {
    notes.push_back(text);
  }
}

TensorId Translation::add_tensor(const Shape& shape) {
  const Sizes sizes{shape.channels, shape.extent[0], shape.extent[1], shape.extent[2]};
  if (std::ranges::min(sizes) <= 0) {
    throw Refusal("its result would be empty", "Give the model a larger input");
  }
  if (std::ranges::max(sizes) > kMaxAxisSize || element_count(sizes) > kMaxMapElements) {
    throw Refusal(fmt::format("the map {} is past the limit of {} along an axis or {} in all",
                              to_text(sizes), kMaxAxisSize, kMaxMapElements),
                  "Give the model a smaller input");
  }
  graph.tensors.push_back(shape);
  return static_cast<TensorId>(graph.tensors.size() - 1);
}

std::string Site::name() const {
  if (!operation_.name.empty()) {
    return operation_.name;
  }
  return output_count() > 0 && !operation_.outputs[0].empty() ? operation_.outputs[0] : type();
}

std::string Site::subject() const {
  return fmt::format("node '{}' ({})", name(), type());
}

int64_t Site::integer(std::string_view name, int64_t fallback) const {
  return attribute<int64_t>(name).value_or(fallback);
}

float Site::real(std::string_view name, float fallback) const {
  const float value = attribute<float>(name).value_or(fallback);
  if (!std::isfinite(value)) {
    refuse_malformed(fmt::format("its attribute '{}' is {}", name, value));
  }
  return value;
}

std::string Site::text(std::string_view name, std::string fallback) const {
  return attribute<std::string>(name).value_or(std::move(fallback));
}

bool Site::has_input(int index) const {
  return index < input_count() && !operation_.inputs[index].empty();
}

const Value& Site::value(int index) const {
  if (!has_input(index)) {
    refuse_malformed(fmt::format("it lacks input {}", index));
  }
  const auto found = translation_.values.find(operation_.inputs[index]);
  if (found == translation_.values.end()) {
    refuse_malformed(
        fmt::format("it reads '{}', which nothing produces before it", operation_.inputs[index]));
  }
  return found->second;
}

bool Site::depends_on_sample(int index) const {
  const auto* unknown = std::get_if<Unknown>(&value(index));
  return unknown != nullptr ? unknown->depends_on_sample
                            : !std::holds_alternative<SharedConstant>(value(index));
}

bool Site::reads_twice() const {
  return input_count() == 2 && operation_.inputs[0] == operation_.inputs[1];
}

std::optional<std::pair<Site, int>> Site::maker_of(int index) const {
  const std::string& name = operation_.inputs.at(index);
  const auto found = translation_.makers.find(name);
  if (found == translation_.makers.end()) {
    return std::nullopt;
  }
  const std::vector<std::string>& outputs = found->second->outputs;
  return std::pair(Site(translation_, *found->second),
                   static_cast<int>(std::ranges::find(outputs, name) - outputs.begin()));
}

Sizes Site::dims(int index) const {
  if (const auto* mosaic = std::get_if<Mosaic>(&value(index))) {
    return mosaic->dims;
  }
  return depends_on_sample(index) ? any_view(index).dims : constant(index).dims;
}

const Constant& Site::constant(int index) const {
  if (depends_on_sample(index)) {
    throw Refusal(
        fmt::format("its input '{}' depends on the sample, where only a constant is "
                    "supported",
                    operation_.inputs[index]),
        "Store that input in the model, or cut the model before this node with --outputs");
  }
  const auto* constant = std::get_if<SharedConstant>(&value(index));
  if (constant == nullptr) {
    throw Skipped();
  }
  if (!(*constant)->defect.empty()) {
    throw Refusal(fmt::format("its input '{}' {}", operation_.inputs[index], (*constant)->defect),
                  "Export the model again, with plain float weights");
  }
  return **constant;
}

const Constant& Site::weights(int index) const {
  const Constant& weights = constant(index);
  if (weights.reals.empty()) {
    refuse_malformed(fmt::format("its input '{}' holds no real values", operation_.inputs[index]));
  }
  if (!std::ranges::all_of(weights.reals, [](float value) { return std::isfinite(value); })) {
    throw Refusal(fmt::format("its weights '{}' hold NaN or infinity", operation_.inputs[index]),
                  "Export a checkpoint from before the training diverged");
  }
  return weights;
}

Sizes Site::integers(int index) const {
  const Constant& list = constant(index);
  if (!is_integer(list.type)) {
    refuse_malformed(fmt::format("its input '{}' is not of integers", operation_.inputs[index]));
  }
  return list.integers;
}

std::optional<Sizes> Site::integers(std::string_view attribute_name, int index) const {
  return has_input(index) ? integers(index) : attribute<Sizes>(attribute_name);
}

View Site::any_view(int index) const {
  if (!depends_on_sample(index)) {
    throw Refusal(fmt::format("its input '{}' is a constant, where only a feature map is supported",
                              operation_.inputs[index]),
                  "Fold the constant into the model's weights before exporting");
  }
  if (std::holds_alternative<Comparison>(value(index))) {
    throw Refusal("it reads a comparison of a feature map, which is only supported for clipping",
                  "Cut the model before the comparison with --outputs");
  }
  if (std::holds_alternative<ErfTerm>(value(index))) {
    refuse_erf();
  }
  if (const auto* mosaic = std::get_if<Mosaic>(&value(index))) {
    Site reader = *this;
    return assemble(reader, *mosaic);
  }
  const auto* view = std::get_if<View>(&value(index));
  if (view == nullptr) {
    throw Skipped();
  }
  return *view;
}

View Site::view(int index) const {
  View view = any_view(index);
  if (!is_real(view.type)) {
    throw Refusal(
        fmt::format("it computes on '{}', which holds integers", operation_.inputs[index]),
        "Export the float model, or cast the input to float first");
  }
  return view;
}

const Node* Site::producer(TensorId tensor) const {
  // Each node makes a new tensor, so they are in the order of their outputs.
  const std::vector<Node>& nodes = translation_.graph.nodes;
  const auto found = std::ranges::lower_bound(nodes, tensor, {}, &Node::output);
  return found != nodes.end() && found->output == tensor ? &*found : nullptr;
}

TensorId Site::emit(Operator op, std::vector<TensorId> inputs, const Shape& shape,
                    std::string_view suffix) {
  const TensorId output = translation_.add_tensor(shape);
  // An operator holds at most a few values for each channel or index, besides its weights.
  reserve({shape.channels + std::ranges::max(shape.extent), 4});
  translation_.graph.nodes.push_back({translation_.node_names.claim(name() + std::string(suffix)),
                                      std::move(op), std::move(inputs), output});
  return output;
}

View Site::apply(Operator op, View input, std::string_view suffix) {
  input.tensor = emit(std::move(op), {input.tensor}, input.shape, suffix);
  return input;
}

void Site::define(Value value, int output) {
  if (output >= output_count()) {
    refuse_malformed("it has too few outputs");
  }
  if (const auto* view = std::get_if<View>(&value)) {
    check_result_rank(std::ssize(view->dims));
  } else if (const auto* mosaic = std::get_if<Mosaic>(&value)) {
    check_result_rank(std::ssize(mosaic->dims));
  }
  translation_.makers[operation_.outputs[output]] = &operation_;
  translation_.values[operation_.outputs[output]] = std::move(value);
}

void Site::define(Constant constant, int output) {
  define(std::make_shared<const Constant>(std::move(constant)), output);
}

void Site::reserve(const Sizes& dims) {
  if (std::ranges::any_of(dims, [](int64_t size) { return size < 0; })) {
    refuse_malformed("it asks for the negative size " + to_text(dims));
  }
  // An empty array counts as if it were not, because loops over its other axes still run.
  Sizes filled = dims;
  std::ranges::replace(filled, 0, 1);
  const int64_t count = element_count(filled);
  if (std::ssize(dims) > kMaxRank || count > kMaxConstantElements ||
      translation_.derived_elements + count > kMaxTotalElements) {
    throw Refusal(fmt::format("an array of {} is past the limit of {} axes, {} values, or {} "
                              "values in the whole model",
                              to_text(dims), kMaxRank, kMaxConstantElements, kMaxTotalElements),
                  "Export a smaller model");
  }
  translation_.derived_elements += count;
}

void check_result_rank(int64_t rank) {
  if (rank > kMaxRank) {
    refuse_malformed(fmt::format("its result has more than the limit of {} axes", kMaxRank));
  }
}

int checked_axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) {
    refuse_malformed(fmt::format("there is no axis {} among {}", axis, rank));
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> checked_axes(const Sizes& axes, int64_t rank) {
  std::vector<int> result;
  for (const int64_t axis : axes) {
    const int checked = checked_axis(axis, rank);
    if (std::ranges::count(result, checked) > 0) {
      refuse_malformed("it names an axis twice in " + to_text(axes));
    }
    result.push_back(checked);
  }
  return result;
}

}  // namespace voxsmith::onnx_io
