// The last and slowest check of a plan: the replay of its allocator.
#pragma once

#include "scenario/scenario.h"
#include "shardlab/results.h"
#include "training/predict/workers.h"

namespace shardlab::search {

/// What estimate_program gives for each scenario, or nothing for one that runs out of memory. Stages are replayed
/// apart, so even one scenario keeps several cores busy.
std::vector<std::optional<Estimate>> estimate_those_that_fit(const std::vector<Scenario>& scenarios, Workers& workers);

}  // namespace shardlab::search
