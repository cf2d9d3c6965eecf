#pragma once

#include "collectives/transport/processes.h"

namespace shardlab {

/// The processes of this test program: one, or those that mpirun started. All of them run every test together, so a
/// test must not return early on one alone.
Processes& world();

}  // namespace shardlab
