#include "onnx/translate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "onnx/rules.hpp"

namespace voxsmith::onnx_io {
namespace {

/// An operation's inputs, and whatever its subgraphs read from outside them or within.
void collect_reads(const Operation& operation, std::vector<std::string>& names) {
  names.insert(names.end(), operation.inputs.begin(), operation.inputs.end());
  for (const auto& [name, attribute] : operation.attributes) {
    if (const auto* body = std::get_if<SharedBody>(&attribute)) {
      for (const Operation& inner : (*body)->operations) {
        collect_reads(inner, names);
      }
      std::ranges::transform((*body)->outputs, std::back_inserter(names), &Declaration::name);
    }
  }
}

/// From each operation's index to the indices of those that it waits for.
using Dependencies = std::map<int, std::set<int>>;

/// Operations on a cycle come last, where they are refused for reading what is not yet produced.
std::vector<int> producers_first(Dependencies waiting) {
  std::map<int, std::vector<int>> dependents;
  std::set<int> ready;
  for (const auto& [index, producers] : waiting) {
    for (const int producer : producers) {
      dependents[producer].push_back(index);
    }
    if (producers.empty()) {
      ready.insert(index);
    }
  }
  std::vector<int> order;
  while (!ready.empty()) {
    const int index = ready.extract(ready.begin()).value();
    order.push_back(index);
    waiting.erase(index);
    for (const int dependent : dependents[index]) {
      waiting[dependent].erase(index);
      if (waiting[dependent].empty()) {
        ready.insert(dependent);
      }
    }
  }
  for (const auto& entry : waiting) {
    order.push_back(entry.first);
  }
  return order;
}

const Rule* find_rule(std::string_view type) {
  for (const auto* rules : {&kArithmeticRules, &kActivationRules, &kConstantRules,
                            &kNormalizationRules, &kReshapingRules, &kResamplingRules,
                            &kSelectionRules, &kShuffleRules, &kVideoRules, &kWindowRules}) {
    const auto found = std::ranges::find(*rules, type, &Rule::type);
    if (found != rules->end()) {
      return &*found;
    }
  }
  return nullptr;
}

bool is_listed(std::string_view word, std::string_view words) {
  return word.find(' ') == std::string_view::npos && !word.empty() &&
         fmt::format(" {} ", words).find(fmt::format(" {} ", word)) != std::string::npos;
}

std::string remedy_for(std::string_view type) {
  if (type == "LogSoftmax") {
    return "Use Softmax, or take the logits before it with --outputs";
  }
  if (is_listed(type,
                "ConvInteger MatMulInteger QLinearConv QLinearMatMul DynamicQuantizeLinear")) {
    return "Export the float model, or quantise it in QDQ form";
  }
  if (type.find('.') != std::string_view::npos) {
    return "Export with standard operators only, and inline functions with onnx.inliner";
  }
  return "Replace it with operators from docs/operators.md, or cut the model before it with "
         "--outputs";
}

/// When one of these is refused its input stands in for its result, so that the nodes behind it
/// are still checked in full.
bool keeps_shape(std::string_view type) {
  return is_listed(type,
                   "Abs BatchNormalization Ceil Celu Clip Cos CumSum Dropout Erf Exp Floor Gelu "
                   "GroupNormalization Hardmax InstanceNormalization LRN LayerNormalization Log "
                   "LogSoftmax LpNormalization MeanVarianceNormalization Mish PRelu "
                   "RMSNormalization Reciprocal Round Shrink Sign Sin Softmax Softplus Softsign "
                   "Sqrt Tan ThresholdedRelu");
}

void take_branch(Translation& translation, Site& site) {
  const Constant& condition = site.constant(0);
  if (condition.size() != 1) {
    refuse_malformed("its condition is not one value");
  }
  const auto branch =
      site.required<SharedBody>(condition.at(0) != 0 ? "then_branch" : "else_branch");
  const std::vector<Declaration>& results = branch->outputs;
  translate(translation, *branch, cone_of(*branch, results));
  for (int index = 0; index < results.size(); ++index) {
    const auto found = translation.values.find(results[index].name);
    if (found == translation.values.end()) {
      refuse_malformed(fmt::format("its branch does not produce '{}'", results[index].name));
    }
    site.define(found->second, index);
  }
}

void apply_rule(const Operation& operation, Site& site) {
  const Rule* rule = find_rule(operation.type);
  if (rule == nullptr) {
    throw Refusal("this operator is not supported", remedy_for(operation.type));
  }
  for (const auto& [name, attribute] : operation.attributes) {
    if (!is_listed(name, rule->attributes)) {
      throw Refusal(fmt::format("its attribute '{}' is not supported", name),
                    "Export the model without it");
    }
  }
  bool on_maps = false;
  for (int index = 0; index < site.input_count(); ++index) {
    on_maps = on_maps || (site.has_input(index) && site.depends_on_sample(index));
  }
  if (on_maps && rule->on_maps == nullptr) {
    throw Refusal("this operator is only supported on constants and shapes",
                  remedy_for(operation.type));
  }
  if (!on_maps && rule->on_constants == nullptr) {
    throw Refusal("this operator is not supported on constants alone",
                  "Fold constants when exporting");
  }
  if (operation.type == "ScatterND" || !continue_mosaic(site)) {
    (on_maps ? rule->on_maps : rule->on_constants)(site);
  }
}

/// What the results of an operation that could not be translated are taken to be.
Value stand_in(const Translation& translation, const Operation& operation) {
  Unknown unknown{operation.type == "If"};
  for (const std::string& input : operation.inputs) {
    const auto found = translation.values.find(input);
    if (found == translation.values.end()) {
      unknown.depends_on_sample |= !input.empty();
    } else if (const auto* other = std::get_if<Unknown>(&found->second)) {
      unknown.depends_on_sample |= other->depends_on_sample;
    } else if (!std::holds_alternative<SharedConstant>(found->second)) {
      if (keeps_shape(operation.type) && input == operation.inputs[0]) {
        return found->second;
      }
      unknown.depends_on_sample = true;
    }
  }
  return is_listed(operation.type, "Shape Size") ? Unknown{false} : unknown;
}

void translate_operation(Translation& translation, const Operation& operation, const Cone& cone) {
  Site site(translation, operation);
  const auto give_up = [&] {
    const Value result = stand_in(translation, operation);
    for (const std::string& output : operation.outputs) {
      translation.values.try_emplace(output, result);
    }
  };
  try {
    if (operation.type == "If") {
      take_branch(translation, site);
    } else {
      apply_rule(operation, site);
    }
    for (const std::string& output : operation.outputs) {
      if (cone.values.contains(output) && !translation.values.contains(output)) {
        throw Refusal(fmt::format("its extra output '{}' is not supported", output),
                      "Change the model to use only the first output");
      }
    }
  } catch (const Refusal& refusal) {
    site.block(refusal);
    give_up();
  } catch (const Skipped&) {
    give_up();
  }
}

}  // namespace

Cone cone_of(const Body& body, const std::vector<Declaration>& wanted) {
  std::unordered_map<std::string_view, int> producers;
  for (int index = 0; index < body.operations.size(); ++index) {
    for (const std::string& output : body.operations[index].outputs) {
      producers.try_emplace(output, index);
    }
  }
  producers.erase("");

  Cone cone;
  Dependencies dependencies;
  std::vector<std::string> pending;
  std::ranges::transform(wanted, std::back_inserter(pending), &Declaration::name);
  while (!pending.empty()) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    if (name.empty() || !cone.values.insert(name).second || !producers.contains(name)) {
      continue;
    }
    const auto [entry, is_new] = dependencies.try_emplace(producers[name]);
    if (is_new) {
      const size_t first = pending.size();
      collect_reads(body.operations[entry->first], pending);
      for (const std::string& read : std::span(pending).subspan(first)) {
        if (producers.contains(read)) {
          entry->second.insert(producers[read]);
        }
      }
    }
  }
  for (const int index : producers_first(std::move(dependencies))) {
    cone.operations.push_back(&body.operations[index]);
  }
  return cone;
}

void translate(Translation& translation, const Body& body, const Cone& cone) {
  for (const auto& [name, constant] : body.constants) {
    translation.values[name] = constant;
  }
  for (const Operation* operation : cone.operations) {
    translate_operation(translation, *operation, cone);
  }
}

}  // namespace voxsmith::onnx_io
