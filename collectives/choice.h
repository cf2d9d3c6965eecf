#pragma once

#include "collectives/groups.h"
#include "collectives/rounds.h"

namespace shardlab {

/// A step of an all-gather as it is, or of a reduce-scatter, in which receivers add.
struct PlannedStep : Step {
  bool reduce = false;
};

/// One member's steps in a collective, by the algorithm that the vendor's library would pick.
std::vector<PlannedStep> choose_steps(const Topology& topology, const Groups& groups, const Collective& collective,
                                      Member member);

}  // namespace shardlab
