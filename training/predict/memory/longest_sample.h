#pragma once

#include "scenario/scenario.h"

namespace shardlab {

/// For a job that does not fit at train.seq: the length up to which it does, with room for what the settings that are
/// not modelled may add. Lengths go in steps of 64 tokens, or more where the plan must divide them. Nothing if the
/// shortest does not fit.
std::optional<int64_t> longest_sample_that_fits(const Scenario& scenario);

}  // namespace shardlab
