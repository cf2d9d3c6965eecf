#include "hardware/traffic.h"

#include <algorithm>
#include <unordered_map>

namespace shardlab {

TrafficTimes time_traffic(const Topology& topology, const std::vector<Copy>& copies) {
  TrafficTimes times;
  std::vector<Flow> flows;
  flows.reserve(copies.size());
  // Only the links in use are numbered, so that the work does not grow with the cluster.
  std::unordered_map<int, int> index_of(2 * copies.size());
  std::vector<double> link_bytes_per_s;
  std::vector<double> link_busy_s;
  for (const Copy& copy : copies) {
    const Path path = topology.path(copy.from, copy.to);
    Flow& flow = flows.emplace_back(Flow{.bytes = static_cast<double>(copy.bytes)});
    for (const int number : path.route) {
      const Link& link = topology.link(number);
      const auto [entry, added] = index_of.try_emplace(number, static_cast<int>(index_of.size()));
      if (added) {
        link_bytes_per_s.push_back(link.bytes_per_s);
        link_busy_s.push_back(0);
      }
      flow.route.add(entry->second);
      link_busy_s[entry->second] += flow.bytes / link.bytes_per_s;
      double& busy_s = times.busy_s[static_cast<std::size_t>(link.link_class)];
      busy_s = std::max(busy_s, link_busy_s[entry->second]);
    }
    times.arrival_s.push_back(path.latency_s);
  }

  const std::vector<double> finish_s = finish_seconds(link_bytes_per_s, std::move(flows));
  for (std::size_t copy = 0; copy < copies.size(); ++copy) times.arrival_s[copy] += finish_s[copy];
  return times;
}

}  // namespace shardlab
