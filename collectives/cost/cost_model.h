// Links are shared in the same proportions whatever the size of a chunk, so a collective's rounds are put on the link
// graph once, with chunks of one byte, and that prices every size.
#pragma once

#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "collectives/algorithms/groups.h"
#include "collectives/algorithms/rounds.h"

namespace shardlab {

/// Times are for each byte of a chunk.
struct Tariff {
  struct Arrival {
    double latency_s = 0;
    double s_per_byte = 0;
    bool operator==(const Arrival&) const = default;
  };
  /// Each of these rounds lasts until its last transfer has arrived and been added.
  struct Stretch {
    int rounds = 0;
    std::vector<Arrival> arrivals;  ///< the last of each latency
    double reduce_s_per_byte = 0;
  };
  struct Slowest {
    int shape = 0;
    double seconds = 0;
  };

  std::vector<std::vector<Stretch>> stretches;  ///< by shape of group
  PerLinkClass<double> busy_s_per_byte{};       ///< of the busiest link of each class in each round
  std::vector<double> port_s_per_byte;          ///< likewise, of each of a card's ports

  [[nodiscard]] Slowest slowest(double chunk_bytes) const;
};

/// The tariffs of one communicator, each made when first needed. Threads may share it.
class Tariffs {
 public:
  const Tariff& of(const Topology& topology, const Groups& groups, const Collective& collective);

 private:
  std::mutex mutex_;
  std::map<std::pair<CollectiveKind, bool>, Tariff> made_;
};

}  // namespace shardlab
