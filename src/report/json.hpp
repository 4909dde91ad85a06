#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "report/report.hpp"

/// Pieces that several commands' JSON shares. This header is slow to compile.
namespace voxsmith::report {

using Json = nlohmann::ordered_json;

/// Indented. Bytes that are not UTF-8, which a node's name may hold, become U+FFFD.
std::string dump(const Json& value);

Json counters_json(const isa::Counters& counters);
Json resources_json(const Resources& resources);
/// Only the figures that are there.
Json scores_json(const Scores& scores);
Json accuracy_json(const Accuracy& accuracy);
Json host_steps_json(const std::vector<HostStep>& steps, const Board& board);

}  // namespace voxsmith::report
