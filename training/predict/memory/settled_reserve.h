#pragma once

#include "scenario/scenario.h"
#include "shardlab/results.h"

namespace shardlab {

/// Raises the reserve and the device's figure of a job that fits to where its ragged batches leave them.
void settle_reserve(const Scenario& scenario, MemoryBytes& memory);

}  // namespace shardlab
