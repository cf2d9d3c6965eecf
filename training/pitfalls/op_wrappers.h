// The pitfalls that are made as the program runs. Each wraps the correct way to run an op.
#pragma once

#include "training/execute/card.h"

namespace shardlab {

/// The workload must outlive the hooks.
OpHooks hooks_for_pitfalls(const Workload& workload);

/// Leaves what a checkpoint of the weights alone would give back.
void keep_only_weights(WholeState& state);

}  // namespace shardlab
