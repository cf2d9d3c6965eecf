#pragma once

#include "scenario/scenario.h"
#include "shardlab/results.h"
#include "training/predict/links.h"

namespace shardlab {

/// Raises the reserve and the device's figure of a job that fits to where a long run leaves them. The allocator gives
/// such cached blocks back before it fails, so they change no verdict.
void settle_reserve(const Scenario& scenario, const Program& program, const Links& links, MemoryBytes& memory);

}  // namespace shardlab
