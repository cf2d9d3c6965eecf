// What the documents of several commands have in common.
#pragma once

#include <nlohmann/json.hpp>

#include "scenario/unmodelled.h"
#include "shardlab/results.h"

namespace shardlab {

void to_json(nlohmann::ordered_json& json, const Event& event);
void to_json(nlohmann::ordered_json& json, const Finding& finding);
void to_json(nlohmann::ordered_json& json, const Miniature& miniature);
void to_json(nlohmann::ordered_json& json, const RunClock& clock);
void to_json(nlohmann::ordered_json& json, const StepParts& time);
void to_json(nlohmann::ordered_json& json, const StepRecord& record);
void to_json(nlohmann::ordered_json& json, const Unmodelled& unmodelled);

/// A file's name need not be UTF-8, which JSON must be.
inline std::string compact(const nlohmann::ordered_json& json, int indent = -1) {
  return json.dump(indent, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}
inline std::string written(const nlohmann::ordered_json& json) { return compact(json, 2) + "\n"; }

}  // namespace shardlab
