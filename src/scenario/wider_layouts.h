// Ways to cut one replica over more of the same cards, for a job that is short of memory.
#pragma once

#include <vector>

#include "scenario/scenario.h"

namespace shardlab {

/// The plan with a larger tp, a larger pp or both: the smallest replica first, and of equals the one with fewer stages.
/// Each is valid, and has sequence parallelism wherever the framework can launch that. The rest may be unlaunchable.
std::vector<Plan> wider_layouts(const Scenario& scenario);

}  // namespace shardlab
