#pragma once

#include <functional>

#include "collectives/algorithms/rounds.h"
#include "collectives/transport/processes.h"
#include "hardware/topology.h"

namespace shardlab::microbench {

/// Carries out each card's rounds on real buffers, and counts the elements, over all cards, that differ from what the
/// collective is defined to give. Every process calls it, and gets the same answer.
int64_t count_wrong_elements(const Collective& collective, const Topology& topology,
                             const std::function<Rounds(int card)>& rounds_of, Processes& processes);

}  // namespace shardlab::microbench
