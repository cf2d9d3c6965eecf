#pragma once

#include "scenario/scenario.h"
#include "shardlab/results.h"

namespace shardlab {

/// Changes under which a job that runs out of memory fits, each one compiled and replayed. The job's framework can
/// launch them. They keep the model and the sequence, touch as few keys as will do, and come fastest first. More cards
/// are the last resort.
std::vector<Remedy> find_remedies(const Scenario& scenario);

}  // namespace shardlab
