#pragma once

#include "hardware/cluster.h"
#include "program/program.h"

namespace shardlab {

/// The most bytes that a stage's tensors take at once in two applied steps. No allocator can do with less.
struct StagePeak {
  int stage = 0;
  int64_t bytes = 0;
};

/// Of each stage that can be the fullest, the largest first.
std::vector<StagePeak> least_peaks(const Program& program);

bool fits_host(const Program& program, const Cluster& cluster);

/// False only if the program cannot fit. It costs far less than a memory replay.
bool may_fit(const Program& program, const Cluster& cluster);

/// The verdict alone, which takes a memory replay unless that rules it out.
bool fits_cards(const Program& program, const Cluster& cluster);

}  // namespace shardlab
