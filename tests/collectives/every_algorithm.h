#pragma once

#include <limits>

#include "hardware/topology.h"
#include "tests/hardware/test_card.h"

namespace shardlab {

inline constexpr double kReduceRate = 400e9;
inline constexpr int64_t kChunkElements = 250'000;

/// The cluster with the automatic choice for small and for large collectives, and with each algorithm forced.
inline std::vector<Topology> with_every_algorithm(Cluster cluster) {
  std::vector<Topology> topologies;
  CollectiveLibrarySpec& library = cluster.card.collectives;
  for (const bool large : {true, false}) {
    library.pipeline_bytes = library.pipeline_all_reduce_bytes = large ? 0 : std::numeric_limits<int64_t>::max();
    library.pairwise_all_to_all = large;
    library.across_nodes = {Algorithm::ring, Algorithm::halving_doubling, large ? Algorithm::bruck : Algorithm::nhr};
    topologies.emplace_back(cluster);
  }
  for (const Algorithm algorithm : kAlgorithms) {
    cluster.algorithm = algorithm;
    topologies.emplace_back(cluster);
  }
  return topologies;
}

}  // namespace shardlab
