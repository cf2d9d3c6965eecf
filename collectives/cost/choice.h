#pragma once

#include <string>

#include "collectives/algorithms/algorithms.h"
#include "collectives/algorithms/groups.h"
#include "collectives/algorithms/rounds.h"

namespace shardlab {

/// A step of an all-gather, or of its reverse, a reduce-scatter, in which receivers add.
struct PlannedStep : Step {
  bool reduce = false;
};

/// False for one card or an empty buffer. Fails if the buffer must divide evenly among the ranks and does not.
bool moves_data(const Groups& groups, const Collective& collective);

/// Steps count in chunks: one for each rank, or the whole buffer for a shift.
int chunk_count(const Groups& groups, CollectiveKind kind);
/// The size of the longest chunk.
int64_t chunk_bytes(const Groups& groups, const Collective& collective);

/// The only way in which a collective's size affects the choice of algorithm.
bool large_enough_to_pipeline(const Topology& topology, const Groups& groups, const Collective& collective);

/// Whether representative pods can stand for the rest. They cannot when halving-doubling is forced on a group whose
/// size is no power of two, because a member's steps then depend on its index.
bool pods_are_interchangeable(const Topology& topology, const Groups& groups, CollectiveKind kind);

/// One member's steps, by the cluster's forced algorithm or the one that the vendor's library would pick.
std::vector<PlannedStep> choose_steps(const Topology& topology, const Groups& groups, const Collective& collective,
                                      Member member);
std::string describe_choice(const Topology& topology, const Groups& groups, const Collective& collective, int group);

}  // namespace shardlab
