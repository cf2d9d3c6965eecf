#pragma once

#include "scenario/keys/keys.h"

namespace shardlab {

/// The key's value in the scenario as JSON, or nothing where it has none.
std::string json_of(const Key& key, const Scenario& scenario);

/// Fills `stated`, `imported` and `written`. `defaults` are the keys whose value is only a framework's default.
void record_written(Scenario& scenario, const Settings& settings, const std::set<std::string>& defaults);

}  // namespace shardlab
