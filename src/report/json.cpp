#include "report/json.hpp"

#include "report/end_to_end.hpp"
#include "report/scans.hpp"
#include "report/wording.hpp"

namespace voxsmith::report {
namespace {

constexpr int kFormatVersion = 1;

void add_if_present(Json& object, const char* key, const std::optional<double>& value) {
  if (value) {
    object[key] = *value;
  }
}

void add_work(Json& object, const Work& work) {
  object["weights"] = {{"total", work.weights}, {"kept", work.kept_weights}};
  object["macs"] = {
      {"dense", work.macs}, {"kept", work.kept_macs}, {"executed", work.executed_macs}};
}

Json timing_json(const isa::Counters& counters, int64_t host_cycles, const Board& board) {
  const int64_t cycles = counters[isa::kCycles];
  return {{"cycles", cycles},
          {"host_cycles", host_cycles},
          {"latency_ms", milliseconds(cycles + host_cycles, board)},
          {"ddr_bytes", ddr_bytes(counters)},
          {"ddr_bursts", counters[isa::kReadBursts] + counters[isa::kWriteBursts]},
          {"counters", counters_json(counters)}};
}

Json layers_json(const Deployment& deployment, const Board& board) {
  Json layers = Json::array();
  for (size_t index = 0; index < deployment.layers.size(); ++index) {
    const Layer& layer = deployment.layers[index];
    const LayerPrediction& predicted = deployment.prediction.layers[index];
    Json object = {{"name", layer.name}, {"kind", layer.kind}};
    add_work(object, layer.work);
    object.update(timing_json(predicted.counters, predicted.host_cycles, board));
    object["roof"] = roof_name(predicted.roof);
    object["multiplier_use"] =
        share(layer.work.executed_macs, predicted.counters[isa::kCycles] * multipliers(board));
    object["least_ddr_bytes"] = layer.schedule.least_ddr_bytes;
    object["instruction_bytes"] = layer.instruction_bytes;
    object["stage"] = layer.schedule.stage;
    object["tiles"] = layer.schedule.tiles;
    object["tile"] = layer.schedule.tile;
    object["loop_order"] = layer.schedule.channels_outermost ? "channels" : "positions";
    object["output_on_chip"] = layer.schedule.output_on_chip;
    object["weight_entries"] = layer.schedule.weight_entries;
    if (deployment.simulation) {
      object["simulated_cycles"] = deployment.simulation->layer_cycles[index];
    }
    layers.push_back(std::move(object));
  }
  return layers;
}

Json predicted_json(const Deployment& deployment, const Board& board) {
  const Prediction& prediction = deployment.prediction;
  const int64_t cycles = deployment.predicted_cycles() + deployment.host_cycles();
  Json object = timing_json(prediction.counters, deployment.host_cycles(), board);
  object["samples_per_second"] = samples_per_second(cycles, board);
  const EndToEnd whole = end_to_end(deployment, board);
  const ProcessorTime& processor = deployment.processor;
  object["end_to_end_ms"] = whole.milliseconds;
  object["probabilities_ms"] = milliseconds(deployment.probability_cycles(), board);
  object["sustained_samples_per_second"] = whole.samples_per_second;
  object["limited_by"] = whole.limited_by;
  object["processor"] = {{"basis", processor_basis(board)},
                         {"stored_size", processor.stored.extent},
                         {"input_ms", processor.input_ms},
                         {"output_ms", processor.output_ms},
                         {"frame_ms", processor.frame_ms > 0 ? Json(processor.frame_ms) : Json()}};
  object["first_cycles"] = prediction.first_cycles - prediction.host_cycles;
  object["weights_on_chip"] = deployment.weights_stay;
  object["compute_bound_cycles"] = compute_bound_cycles(deployment.work, board);
  object["multiplier_use"] = share(deployment.work.executed_macs, cycles * multipliers(board));
  return object;
}

Json host_steps_json(const std::vector<HostStep>& steps, const Board& board) {
  Json list = Json::array();
  for (const HostStep& step : steps) {
    list.push_back({{"name", step.name},
                    {"kind", step.kind},
                    {"cycles", step.cycles},
                    {"latency_ms", milliseconds(step.cycles, board)}});
  }
  return list;
}

Json deployment_json(const Deployment& deployment, const Board& board) {
  Json object;
  add_work(object, deployment.work);
  object["predicted"] = predicted_json(deployment, board);
  if (deployment.simulation) {
    Json simulated = timing_json(deployment.simulation->counters, deployment.host_cycles(), board);
    simulated["engines"] = 1;
    simulated["bit_exact_samples"] = deployment.verified_samples;
    object["simulated"] = std::move(simulated);
  }
  object["memory_bytes"] = deployment.memory_bytes;
  object["second_sample_bytes"] = deployment.second_sample_bytes;
  object["host_steps"] = host_steps_json(deployment.host_steps, board);
  object["probability_steps"] = host_steps_json(deployment.probability_steps, board);
  object["layers"] = layers_json(deployment, board);
  return object;
}

}  // namespace

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Int8Check, split, samples, error, limit,
                                                  agreement)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Case, name, float_dice, int8_dice, float_hd95_mm,
                                                  int8_hd95_mm, dice_agreement)

std::string dump(const Json& value) {
  return value.dump(2, ' ', false, Json::error_handler_t::replace);
}

Json counters_json(const isa::Counters& counters) {
  Json object;
  for (size_t index = 0; index < counters.size(); ++index) {
    object[std::string(isa::kCounterNames[index])] = counters[index];
  }
  return object;
}

Json scores_json(const Scores& scores) {
  Json object = Json::object();
  add_if_present(object, "accuracy", scores.accuracy);
  add_if_present(object, "top5_accuracy", scores.top_five_accuracy);
  add_if_present(object, "balanced_accuracy", scores.balanced_accuracy);
  add_if_present(object, "auc", scores.area_under_curve);
  for (const auto& [classes, count] : scores.confusion) {
    object["confusion"].push_back(
        {{"label", classes.first}, {"answer", classes.second}, {"samples", count}});
  }
  if (scores.dice) {
    object["dice"] = {{"mean", scores.dice->mean},
                      {"per_class", scores.dice->per_class},
                      {"worst", scores.dice->worst},
                      {"worst_case", scores.dice->worst_case}};
  }
  return object;
}

void add_interval(Json& object, const std::string& key,
                  const std::optional<PairedInterval>& interval) {
  if (interval) {
    object[key] = interval->difference;
    object[key + "_half_width"] = interval->half_width;
  }
}

Json accuracy_json(const Accuracy& accuracy) {
  Json object = {{"split", accuracy.split}, {"samples", accuracy.samples}};
  for (const Stage& stage : accuracy.stages) {
    Json figures = scores_json(stage.scores);
    if (stage.hd95_mm) {
      figures["hd95_mm"]["mean"] = *stage.hd95_mm;
    }
    add_if_present(figures, "agreement", stage.agreement);
    add_if_present(figures, "dice_agreement", stage.dice_agreement);
    add_interval(figures, "change", stage.change);
    add_interval(figures, "dice_change", stage.dice_change);
    add_interval(figures, "auc_change", stage.auc_change);
    object[stage.name] = std::move(figures);
  }
  if (!accuracy.cases.empty()) {
    object["cases"] = accuracy.cases;
  }
  return object;
}

std::string to_json(const Report& report) {
  const Board& board = report.board;
  Json object = {{"format_version", kFormatVersion},
                 {"model", report.model},
                 {"board", board.name},
                 {"clock_mhz", board.clock_mhz},
                 {"engines", board.engines},
                 {"multipliers", multipliers(board)},
                 {"schedule", report.schedule},
                 {"calibration_samples", report.calibration.samples},
                 {"added_layers", report.calibration.added_layers},
                 {"blank_answers", report.calibration.blank_answers},
                 {"window_copies", report.calibration.window_copies},
                 {"int8_checks", report.calibration.checks},
                 {"ruin", report.ruin.empty() ? Json() : Json(report.ruin)}};

  object.update(deployment_json(report.deployment, board));
  if (report.scan) {
    object["predicted"]["scan"] = scan_time_json(report);
  }
  if (report.dense) {
    object["dense"] = deployment_json(*report.dense, board);
    object["speedup"] = share(report.dense->latency_cycles(), report.deployment.latency_cycles());
  }
  if (report.accuracy) {
    object["accuracy"] = accuracy_json(*report.accuracy);
  }
  object["resources"] = {{"estimated", report.resources}, {"available", board.available}};
  if (const std::optional<Routing>& routing = report.routing) {
    object["resources"]["routed"] = routing->used;
    object["routed"] = {{"by", routing->tool},
                        {"fmax_mhz", routing->fmax_mhz},
                        {"meets_timing", routing->meets_timing}};
  }
  object["baselines"] = Json::array();
  for (const Baseline& baseline : report.baselines) {
    object["baselines"].push_back(
        {{"device", baseline.device}, {"latency_ms", baseline.milliseconds}});
  }
  object["class_names"] = report.class_names;
  object["advice"] = advice(report);
  object["warnings"] = report.warnings;
  return dump(object);
}

}  // namespace voxsmith::report
