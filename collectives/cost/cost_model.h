// Links are shared in the same proportions whatever the size of a chunk. So a collective is simulated once, with chunks
// of one byte, and the result gives its time at any size.
#pragma once

#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "collectives/algorithms/groups.h"
#include "collectives/algorithms/rounds.h"

namespace shardlab {

/// The time of one collective, as a function of its chunk size.
struct CostModel {
  struct Arrival {
    double latency_s = 0;
    double s_per_byte = 0;
    bool operator==(const Arrival&) const = default;
  };
  /// Consecutive rounds of equal cost. Each lasts until its last transfer has arrived and been reduced.
  struct Phase {
    int rounds = 0;
    std::vector<Arrival> arrivals;  ///< the slowest transfer of each latency
    double reduce_s_per_byte = 0;
  };
  struct Slowest {
    int shape = 0;
    double seconds = 0;
  };

  std::vector<std::vector<Phase>> phases;  ///< by shape of group
  PerLinkClass<double> busy_s_per_byte{};  ///< of the busiest link of each class in each round
  std::vector<double> port_s_per_byte;     ///< likewise, of each of a card's ports

  [[nodiscard]] Slowest slowest(double chunk_bytes) const;
};

/// The cost models of one communicator, each built when first needed. Thread-safe.
class CostModelCache {
 public:
  const CostModel& of(const Topology& topology, const Groups& groups, const Collective& collective);

 private:
  std::mutex mutex_;
  std::map<std::pair<CollectiveKind, bool>, CostModel> models_;
};

}  // namespace shardlab
