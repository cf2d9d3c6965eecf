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

TrafficTimes time_traffic(const Topology& topology, const std::vector<Copy>& copies);

}  // namespace shardlab
