// What the documents of several commands have in common.
#pragma once

#include <nlohmann/json.hpp>

#include "shardlab/results.h"

namespace shardlab {

void to_json(nlohmann::ordered_json& json, const Event& event);
void to_json(nlohmann::ordered_json& json, const Miniature& miniature);
void to_json(nlohmann::ordered_json& json, const RunClock& clock);

}  // namespace shardlab
