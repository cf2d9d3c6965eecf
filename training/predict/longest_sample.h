#pragma once

#include "scenario/scenario.h"

namespace shardlab {

/// For a job that does not fit at train.seq: a shorter length at which it does, when the next one up does not. Lengths
/// go in steps of 64 tokens, or more where the plan must divide them. Nothing if the shortest does not fit.
std::optional<int64_t> longest_sample_that_fits(const Scenario& scenario);

}  // namespace shardlab
