// What LLaMA-Factory's own checks stop at, beyond the lists of a profile's `launches`.
#pragma once

#include "scenario/scenario.h"

namespace shardlab {

/// Whether the plan is beyond PyTorch's DDP, so that a Trainer job needs a DeepSpeed config for it, or else FSDP.
inline bool outgrows_ddp(const Plan& plan) { return plan.zero > 0 || plan.tp > 1; }

/// An option of the job's file that does not go with the plan, as in "use_galore with DeepSpeed". A job that
/// `leaves_ddp` runs under DeepSpeed, unless its shards are FSDP's.
std::optional<std::string> trainer_launch_fault(const Scenario& scenario, bool leaves_ddp);

}  // namespace shardlab
