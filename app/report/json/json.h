// The documents of --json. Each ends with a newline, and writes a number that is not finite as null.
#pragma once

#include "app/report/text/collective_table.h"
#include "app/report/text/estimate_text.h"
#include "app/report/text/link_matrix.h"
#include "app/report/text/presets.h"
#include "scenario/scenario.h"
#include "shardlab/errors.h"
#include "shardlab/results.h"

namespace shardlab::report {

std::string estimate_json(const Scenario& scenario, const Estimate& estimate, int64_t tokens = kDefaultTrainingTokens);
std::string run_json(const Scenario& scenario, const RunResult& result);
std::string collective_json(const Cluster& cluster, const CollectiveTable& sweep);
std::string link_matrix_json(const Cluster& cluster, const LinkMatrix& matrix);
std::string error_json(const std::string& message, const InputPlace& place);
std::string presets_json(const std::vector<PresetGroup>& groups);

}  // namespace shardlab::report
