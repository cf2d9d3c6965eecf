// Whether settings that are not modelled, or the estimate's own error, could decide if a job fits.
#pragma once

#include "program/program.h"
#include "scenario/scenario.h"
#include "shardlab/results.h"

namespace shardlab {

/// The most that the settings which are not ignored, and which make that difference, can add to a peak or take off it.
double most_difference_bytes(const Scenario& scenario, Difference difference, int64_t peak_bytes);

/// The job's cluster, less the HBM that such settings may add. Nothing if that has no bound.
std::optional<Cluster> cluster_with_room_left(const Scenario& scenario);

/// The settings that together could flip the verdict, found by replaying on a card that much smaller or larger.
std::vector<Unmodelled> could_flip_verdict(const Scenario& scenario, const Estimate& estimate);

/// Whether the verdict would change if the job needed that share more memory, or less.
bool is_too_close_to_call(const Program& program, Cluster cluster, const Estimate& estimate, double error);

/// Refuses the job if there are any such.
void require_sure_verdict(const Scenario& scenario, const Estimate& estimate);

}  // namespace shardlab
