#pragma once

#include "scenario/scenario.h"
#include "shardlab/job.h"

namespace shardlab {

/// Runs the step loop with the scenario's faults, the detectors and the recovery policies plugged into it. It trains
/// the scenario, or its miniature, until the last step, a stop, or a failure that no policy answers.
RunResult run_supervised(const Scenario& scenario, Processes& processes, const RunOptions& options = {});

}  // namespace shardlab
