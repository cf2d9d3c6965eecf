// What an answer says beside its bare figures.
#pragma once

#include "frameworks/emit.h"
#include "shardlab/import.h"
#include "shardlab/results.h"
#include "training/predict/links.h"

namespace shardlab {

/// Adds the framework and whether it can launch the plan, the bottleneck, the likely error, the time and the reserve
/// of ragged batches, and the longest sample that fits where the lengths are unknown.
void describe_estimate(const Scenario& scenario, const Program& program, const Links& links, Estimate& estimate);

/// From the runs in the shipped configs/accuracy.json that are most like the job.
LikelyError likely_error(const Scenario& scenario);

/// Each setting that the figures leave out, with the direction of the error.
std::vector<std::string> unmodelled_sentences(const Scenario& scenario);

/// What emit() gave for the scenario, with its difference from the user's file and the scenario's notes.
JobFile describe_emitted(const Scenario& scenario, Emitted emitted);

}  // namespace shardlab
