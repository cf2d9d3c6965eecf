#pragma once

#include "hardware/cluster.h"
#include "program/program.h"
#include "shardlab/results.h"

namespace shardlab {

/// One sentence on what most holds the job back. `estimate` is that of this program on this cluster.
std::string describe_bottleneck(const Program& program, const Cluster& cluster, const Estimate& estimate);

}  // namespace shardlab
