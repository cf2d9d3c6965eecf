#pragma once

#include "hardware/cluster.h"
#include "program/program.h"

namespace shardlab {

/// The most bytes that a stage's tensors take at once in two applied steps. No allocator can do with less.
int64_t least_peak_bytes(const Program& program, int stage);

bool fits_host(const Program& program, const Cluster& cluster);

/// False only if the program cannot fit. It costs far less than a memory replay.
bool may_fit(const Program& program, const Cluster& cluster);

/// The verdict alone, which takes a memory replay unless that rules it out.
bool fits_cards(const Program& program, const Cluster& cluster);

}  // namespace shardlab
