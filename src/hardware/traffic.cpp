#include "hardware/traffic.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace shardlab {

FlowTimes time_flows(const Topology& topology, std::vector<Flow> flows) {
  std::vector<double> port_busy_s(topology.ports());
  // Only the links in use are numbered, so that the work does not grow with the cluster.
  std::unordered_map<int, int> index_of(2 * flows.size());
  std::vector<double> link_bytes_per_s;
  std::vector<double> link_busy_s;
  for (Flow& flow : flows) {
    for (const int link : std::exchange(flow.route, {})) {
      const int index = index_of.try_emplace(link, static_cast<int>(index_of.size())).first->second;
      if (index == std::ssize(link_busy_s)) {
        link_bytes_per_s.push_back(topology.link(link).bytes_per_s);
        link_busy_s.push_back(0);
      }
      flow.route.add(index);
      link_busy_s[index] += flow.bytes * flow.copies / link_bytes_per_s[index];
      double& port_s = port_busy_s[link % topology.ports()];
      port_s = std::max(port_s, link_busy_s[index]);
    }
  }
  return {finish_seconds(link_bytes_per_s, std::move(flows)), std::move(port_busy_s)};
}

PerLinkClass<double> busiest_by_class(const Topology& topology, const std::vector<double>& port_busy_s) {
  PerLinkClass<double> busiest_s{};
  for (int port = 0; port < topology.ports(); ++port) {
    double& class_s = busiest_s[static_cast<std::size_t>(topology.link(port).link_class)];
    class_s = std::max(class_s, port_busy_s[port]);
  }
  return busiest_s;
}

TrafficTimes time_traffic(const Topology& topology, const std::vector<Copy>& copies) {
  std::vector<Flow> flows;
  std::vector<double> arrival_s;
  for (const Copy& copy : copies) {
    const Path path = topology.path(copy.from, copy.to);
    flows.push_back({path.route, static_cast<double>(copy.bytes)});
    arrival_s.push_back(path.latency_s);
  }
  const FlowTimes times = time_flows(topology, std::move(flows));
  for (std::size_t copy = 0; copy < copies.size(); ++copy) arrival_s[copy] += times.finish_s[copy];
  return {std::move(arrival_s), busiest_by_class(topology, times.port_busy_s)};
}

}  // namespace shardlab
