// Times copies that start together on the link graph.
#pragma once

#include <vector>

#include "hardware/topology.h"

namespace shardlab {

struct Copy {
  int from = 0;  ///< a card, or kHost
  int to = 0;
  int64_t bytes = 0;
};

struct TrafficTimes {
  std::vector<double> arrival_s;  ///< of each copy, latency included
  PerLinkClass<double> busy_s{};  ///< of the busiest link of each class
};

enum class TrafficScope : std::uint8_t {
  whole_cluster,
  /// The copies are those that leave one cell, and every cell sends and receives the like. So what a copy takes from a
  /// link of another cell, some other cell's copy takes from the same link of this one.
  every_cell_alike
};

TrafficTimes time_traffic(const Topology& topology, const std::vector<Copy>& copies, TrafficScope scope);

}  // namespace shardlab
