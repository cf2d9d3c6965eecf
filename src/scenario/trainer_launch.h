// What LLaMA-Factory's own checks stop at, beyond the lists of a profile's `launches`.
#pragma once

#include "scenario/scenario.h"

namespace shardlab {

/// An option of the job's file that does not go with the plan, as in "use_galore with DeepSpeed".
std::optional<std::string> trainer_launch_fault(const Scenario& scenario, bool under_deepspeed);

}  // namespace shardlab
