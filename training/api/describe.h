#pragma once

#include "scenario/scenario.h"
#include "training/predict/links.h"

namespace shardlab {

/// Adds to the bare figures what every answer has: the framework and whether it can launch the plan, the bottleneck,
/// the likely error, the cost of ragged batches, and the longest sample that fits where the lengths are unknown.
void describe_estimate(const Scenario& scenario, const Program& program, const Links& links, Estimate& estimate);

}  // namespace shardlab
