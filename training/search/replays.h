// The last and slowest check of a plan: the replay of its allocator.
#pragma once

#include "scenario/scenario.h"
#include "shardlab/results.h"
#include "training/predict/workers.h"

namespace shardlab::search {

/// Less that share of them.
inline int64_t with_margin(int64_t bytes, double margin) {
  return static_cast<int64_t>(static_cast<double>(bytes) * (1 - margin));
}

/// What estimate_program gives for each scenario, or nothing for one in which a stage does not leave that share of its
/// budget unreserved. Stages are replayed apart, so even one scenario keeps several cores busy.
std::vector<std::optional<Estimate>> estimate_those_that_fit(const std::vector<Scenario>& scenarios, double margin,
                                                             Workers& workers);

}  // namespace shardlab::search
