#pragma once

#include <memory>
#include <string>
#include <vector>

#include "collectives/algorithms/groups.h"
#include "collectives/algorithms/rounds.h"
#include "hardware/topology.h"

namespace shardlab {

/// What the link model says of one transfer or collective on links that are otherwise idle.
struct TransferCost {
  double seconds = 0;
  PerLinkClass<double> busy_s{};  ///< how long the busiest link of each class is occupied
};

class CostModelCache;

/// The groups of one kind, such as all data-parallel groups, which run their collectives at the same moment.
class Communicator {
 public:
  /// Groups are disjoint and of one size, and list their cards by rank. The topology must outlive the communicator.
  Communicator(const Topology& topology, std::vector<std::vector<int>> groups);
  /// The groups must have been built for this topology.
  Communicator(const Topology& topology, Groups groups);

  /// One card's sends and receives, by the algorithm that the vendor's library would pick.
  [[nodiscard]] Rounds rounds(const Collective& collective, int card) const;

  /// The time of those same rounds in the slowest group, with every chunk taken to be as long as the longest. The
  /// first call for a kind of collective works out the rounds, and later ones take about a microsecond.
  [[nodiscard]] TransferCost cost(const Collective& collective) const;

  /// What that card sends in those rounds.
  [[nodiscard]] PerLinkClass<int64_t> sent_bytes(const Collective& collective, int card) const;

  /// The algorithm chosen, such as "ring" or "hierarchical (mesh, nhr)".
  [[nodiscard]] std::string algorithm_name(const Collective& collective) const;

  /// The link that is busy for longest, such as "HCCS", "PCIe uplink" or "RoCE"; "latency" if waiting takes longer.
  [[nodiscard]] std::string limiting_link(const Collective& collective) const;

 private:
  const Topology* topology_;
  Groups groups_;
  std::shared_ptr<CostModelCache> cost_models_;
};

/// The cost when every card of a node copies this much from or to its host at once.
TransferCost host_copy_cost(const Topology& topology, int64_t bytes, bool to_host);

}  // namespace shardlab
