// The documents of --json. Each ends with a newline, and writes a number that is not finite as null.
#pragma once

#include "app/report/presets.h"
#include "scenario/scenario.h"
#include "shardlab/results.h"

namespace shardlab::report {

std::string estimate_json(const Scenario& scenario, const Estimate& estimate);
std::string run_json(const Scenario& scenario, const RunResult& result);
std::string presets_json(const std::vector<PresetGroup>& groups);

}  // namespace shardlab::report
