#include "flow/check.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "flow/feasibility.hpp"
#include "ir/integer/engine_scales.hpp"
#include "optimize/prune/unread_channels.hpp"
#include "report/json.hpp"
#include "report/wording.hpp"

namespace voxsmith::flow {
namespace {

using report::Json;

void describe_graph(CheckResult& result, const Graph& graph) {
  result.inputs = graph.inputs;
  result.outputs = graph.outputs;
  result.nodes = std::ssize(graph.nodes);
  result.work = count_weights(gather_dead_channels(graph));
  for (const Node& node : graph.nodes) {
    if (std::holds_alternative<Normalize>(node.op) && !engine_can_sum(graph.tensors[node.output])) {
      result.host_steps.push_back({node.name, "normalize"});
    } else if (std::holds_alternative<Softmax>(node.op)) {
      result.probability_steps.push_back({node.name, "softmax"});
    }
  }
}

std::string check_text(const CheckResult& result) {
  std::string text;
  for (const Port& port : result.inputs) {
    text += fmt::format("Input    {}: {}\n", port.name, fmt::join(port.dims, "x"));
  }
  for (const Port& port : result.outputs) {
    text += fmt::format("Output   {}: {}\n", port.name, fmt::join(port.dims, "x"));
  }
  if (!result.inputs.empty()) {
    text +=
        fmt::format("Size     {} nodes, {} weights ({} kept), {} MACs\n", result.nodes,
                    report::grouped(result.work.weights), report::grouped(result.work.kept_weights),
                    report::scaled(result.work.macs));
  }
  for (const report::HostStep& step : result.host_steps) {
    text += fmt::format("On host  {}: {}\n", step.name, step.kind);
  }
  for (const report::HostStep& step : result.probability_steps) {
    text += fmt::format("On host  {}: {}, only where probabilities are asked for\n", step.name,
                        step.kind);
  }
  for (const std::string& note : result.notes) {
    text += fmt::format("Note     {}\n", note);
  }
  for (const Blocker& blocker : result.blockers) {
    text += fmt::format("Blocker  {}: {}. {}.\n", blocker.subject, blocker.cause, blocker.remedy);
  }
  if (result.blockers.empty()) {
    text += fmt::format("{} has no blockers{}.\n", result.model.string(),
                        result.board ? " for " + result.board->name : "");
  }
  return text;
}

Json steps_json(const std::vector<report::HostStep>& steps) {
  Json list = Json::array();
  for (const report::HostStep& step : steps) {
    list.push_back({{"name", step.name}, {"kind", step.kind}});
  }
  return list;
}

Json ports_json(const std::vector<Port>& ports) {
  Json list = Json::array();
  for (const Port& port : ports) {
    list.push_back({{"name", port.name}, {"shape", port.dims}});
  }
  return list;
}

Json check_json(const CheckResult& result) {
  Json object = {{"model", result.model.string()},
                 {"board", result.board ? Json(result.board->name) : Json()},
                 {"ok", result.blockers.empty()},
                 {"blockers", Json::array()},
                 {"notes", result.notes},
                 {"host_steps", steps_json(result.host_steps)},
                 {"probability_steps", steps_json(result.probability_steps)},
                 {"inputs", ports_json(result.inputs)},
                 {"outputs", ports_json(result.outputs)}};
  for (const Blocker& blocker : result.blockers) {
    object["blockers"].push_back(
        {{"subject", blocker.subject}, {"cause", blocker.cause}, {"remedy", blocker.remedy}});
  }
  if (!result.inputs.empty()) {
    object["nodes"] = result.nodes;
    object["weights"] = {{"total", result.work.weights}, {"kept", result.work.kept_weights}};
    object["macs"] = {{"dense", result.work.macs}, {"kept", result.work.kept_macs}};
  }
  return object;
}

}  // namespace

CheckResult check(const ModelSource& model, const std::optional<Board>& board) {
  Inspection inspection = inspect_onnx(model.path, model.import);
  CheckResult result{model.path, board, std::move(inspection.blockers),
                     std::move(inspection.notes)};
  std::vector<InputError> refused;
  if (inspection.graph) {
    describe_graph(result, *inspection.graph);
    refused = refusals(*inspection.graph, board);
  } else if (board) {
    refused = refusals(*board);
  }
  for (const InputError& error : refused) {
    result.blockers.push_back({error.subject(), error.cause(), error.remedy()});
  }
  return result;
}

Summary summarize(const CheckResult& result) {
  Summary summary{check_text(result), report::dump(check_json(result))};
  if (!result.blockers.empty()) {
    const Blocker& first = result.blockers.front();
    summary.refusal = fmt::format("{}: {} blocker(s), first {}: {}.", result.model.string(),
                                  result.blockers.size(), first.subject, first.cause);
  }
  return summary;
}

}  // namespace voxsmith::flow
