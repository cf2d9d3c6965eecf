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

struct FlowTimes {
  std::vector<double> finish_s;     ///< of each flow, without latency
  std::vector<double> port_busy_s;  ///< by port: how long it is busy on the card where it is busiest
};

/// The flows' routes hold the topology's link numbers.
FlowTimes time_flows(const Topology& topology, std::vector<Flow> flows);
PerLinkClass<double> busiest_by_class(const Topology& topology, const std::vector<double>& port_busy_s);

}  // namespace shardlab
