#pragma once

#include <functional>

#include "collectives/algorithms/rounds.h"
#include "collectives/transport/processes.h"
#include "hardware/topology.h"

namespace shardlab::cli {

/// Carries out each card's rounds on real buffers, and counts the elements, over all cards, that differ from what the
/// collective is defined to give. All processes call it together and get the same answer.
int64_t count_wrong_elements(const Collective& collective, const Topology& topology,
                             const std::function<Rounds(int card)>& rounds_of, Processes& processes);

}  // namespace shardlab::cli
