#pragma once

#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <variant>
#include <vector>

#include "ir/float/graph.hpp"
#include "onnx/import.hpp"
#include "onnx/model.hpp"
#include "onnx/mosaic.hpp"
#include "onnx/refusal.hpp"
#include "onnx/unique_names.hpp"
#include "onnx/view.hpp"

namespace voxsmith::onnx_io {

/// The result of a node that was refused, or that reads such a result.
struct Unknown {
  bool depends_on_sample = true;
};

/// Whether a feature map lies below one number, or above it. Only a Where that clips can read it.
struct Comparison {
  View map;
  float bound = 0;
  bool below = false;
};

/// gain * Erf(input) + offset. Only the rest of a Gelu can read it.
struct ErfTerm {
  View input;
  float gain = 1;
  float offset = 0;
};
[[noreturn]] void refuse_erf();

using Value = std::variant<Unknown, SharedConstant, View, Comparison, ErfTerm, Mosaic>;

/// Thrown on reading an Unknown. Its cause is already listed, so the node is passed over.
struct Skipped : std::exception {};

/// What has been made of a model so far.
struct Translation {
  int64_t opset = 0;
  Graph graph;
  std::unordered_map<std::string, Value> values;
  std::unordered_map<std::string, const Operation*> makers;  ///< Of `values`.
  /// For each tensor that assemble() made, what it selects from which other.
  std::unordered_map<TensorId, std::pair<TensorId, Selection>> selections;
  std::vector<Blocker> blockers;
  int layout_blockers = 0;
  std::vector<std::string> notes;
  UniqueNames node_names;
  int64_t derived_elements = 0;

  void block(const std::string& subject, const Refusal& refusal);
  void note(const std::string& text);

  /// Refuses a shape that is empty or past the limits.
  TensorId add_tensor(const Shape& shape);
};

/// One ONNX node as its translator sees it. Every accessor refuses what ONNX does not allow.
/// Translators check what they can before they ask for a view, so that a node behind a refused one
/// still has its own blockers listed.
class Site {
 public:
  Site(Translation& translation, const Operation& operation)
      : translation_(translation), operation_(operation) {}

  const std::string& type() const { return operation_.type; }
  int64_t opset() const { return translation_.opset; }
  std::string name() const;
  std::string subject() const;

  template <class Type>
  std::optional<Type> attribute(std::string_view name) const {
    const auto found = operation_.attributes.find(name);
    if (found == operation_.attributes.end()) {
      return std::nullopt;
    }
    if (!std::holds_alternative<Type>(found->second)) {
      refuse_malformed("its attribute '" + std::string(name) + "' has the wrong type");
    }
    return std::get<Type>(found->second);
  }

  template <class Type>
  Type required(std::string_view name) const {
    std::optional<Type> value = attribute<Type>(name);
    if (!value) {
      refuse_malformed("it lacks the attribute '" + std::string(name) + "'");
    }
    return *std::move(value);
  }

  int64_t integer(std::string_view name, int64_t fallback) const;
  float real(std::string_view name, float fallback) const;  ///< Finite.
  std::string text(std::string_view name, std::string fallback) const;

  int input_count() const { return static_cast<int>(operation_.inputs.size()); }
  int output_count() const { return static_cast<int>(operation_.outputs.size()); }
  bool has_input(int index) const;
  const Value& value(int index) const;
  bool depends_on_sample(int index) const;
  Sizes dims(int index) const;
  /// Whether it has two inputs, which are the same value.
  bool reads_twice() const;
  /// The node that made an input, and which of its outputs that is.
  std::optional<std::pair<Site, int>> maker_of(int index) const;

  const Constant& constant(int index) const;
  const Constant& weights(int index) const;  ///< Real, finite and not empty.
  Sizes integers(int index) const;

  /// A list that older opsets give as an attribute and newer ones as an input.
  std::optional<Sizes> integers(std::string_view attribute_name, int index) const;

  View any_view(int index) const;
  View view(int index) const;  ///< Of a real type.

  /// Null for an input of the graph. It lasts until the next node is added.
  const Node* producer(TensorId tensor) const;

  /// Adds a node to the graph, under this node's name and the suffix.
  TensorId emit(Operator op, std::vector<TensorId> inputs, const Shape& shape,
                std::string_view suffix = "");

  /// The same for an operator that keeps its one input's shape and layout.
  View apply(Operator op, View input, std::string_view suffix = "");

  void define(Value value, int output = 0);
  void define(Constant constant, int output = 0);

  /// Call before deriving an array: refuses one that is past the limits.
  void reserve(const Sizes& dims);

  /// Lists a blocker without giving up on the node.
  void block(const Refusal& refusal) { translation_.block(subject(), refusal); }
  void note(const std::string& text) { translation_.note(text); }
  void note_selection(TensorId tensor, TensorId source, const Selection& selection) {
    translation_.selections[tensor] = {source, selection};
  }

 private:
  Translation& translation_;
  const Operation& operation_;
};

/// Refuses a result of more than kMaxRank axes.
void check_result_rank(int64_t rank);

/// An axis that may count from the end.
int checked_axis(int64_t axis, int64_t rank);
std::vector<int> checked_axes(const Sizes& axes, int64_t rank);  ///< Also refuses repeats.

}  // namespace voxsmith::onnx_io
