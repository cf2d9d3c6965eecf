#pragma once

#include "program/program.h"

namespace shardlab {

/// Every stage, except one for which an earlier stage has the same layers, and as many passes of each chunk in flight.
std::vector<int> stages_to_replay(const Program& program);

}  // namespace shardlab
