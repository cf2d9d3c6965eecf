#pragma once

#include <string>

#include "collectives/algorithms/algorithms.h"
#include "collectives/algorithms/groups.h"
#include "collectives/algorithms/rounds.h"

namespace shardlab {

/// A step as it is, or played backwards for a reduce-scatter, in which receivers add.
struct PlannedStep : Step {
  bool reduce = false;
};

/// False for one card or an empty buffer. A length that the collective cannot have is a fault.
bool moves_data(const Groups& groups, const Collective& collective);

/// Steps count in chunks: one for each rank, or the whole buffer for a shift.
int chunk_count(const Groups& groups, CollectiveKind kind);
/// Of the longest chunk.
int64_t chunk_bytes(const Groups& groups, const Collective& collective);

/// All that the choice of algorithm takes from a collective's size.
bool large_enough_to_pipeline(const Topology& topology, const Groups& groups, const Collective& collective);

/// False where halving-doubling is forced on groups with surplus members, whose parts depend on their numbers.
bool pods_of_a_sort_work_alike(const Topology& topology, const Groups& groups, CollectiveKind kind);

/// One member's steps, by the cluster's forced algorithm or the one that the vendor's library would pick.
std::vector<PlannedStep> choose_steps(const Topology& topology, const Groups& groups, const Collective& collective,
                                      Member member);
std::string describe_choice(const Topology& topology, const Groups& groups, const Collective& collective, int group);

}  // namespace shardlab
