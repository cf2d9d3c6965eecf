#pragma once

#include "scenario/scenario.h"
#include "shardlab/job.h"

namespace shardlab {

/// Trains the scenario, or its miniature, until the last step or the first failure.
RunResult run_steps(const Scenario& scenario, Processes& processes, const RunOptions& options);

}  // namespace shardlab
