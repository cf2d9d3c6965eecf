// The passes, in the order that they run. Each has a file of its name.
#pragma once

#include "training/compile/draft.h"

namespace shardlab {

/// Writes the forward pass of the whole model on one card, from unfused ops.
void write_model(Draft& draft);

/// Merges ops into the kernels that the plan asks for. It comes before differentiation as it changes what is saved.
void fuse(Draft& draft);

/// Writes each unit's backward pass, by one rule for each kind of op.
void differentiate(Draft& draft);

/// Makes the blocks that run each unit, with what the plan recomputes.
void recompute(Draft& draft);

/// Lays the parameters out in buckets, and makes the blocks that gather, reduce and update them.
void shard(Draft& draft);

/// Places the waits for other streams, and frees each tensor after its last use.
void assign_lifetimes(Draft& draft);

/// Strings the blocks into routines, and those into each stage's actions.
void schedule(Draft& draft);

}  // namespace shardlab
