#include "hardware/traffic.h"

#include <algorithm>

namespace shardlab {

TrafficTimes time_traffic(const Topology& topology, const std::vector<Copy>& copies, TrafficScope scope) {
  TrafficTimes times;
  std::vector<Flow> flows;
  flows.reserve(copies.size());
  std::vector<double> link_bytes;
  for (const Copy& copy : copies) {
    const Path path = topology.path(copy.from, copy.to);
    Flow& flow = flows.emplace_back(Flow{.bytes = static_cast<double>(copy.bytes)});
    for (const int number : path.route) {
      const int link = scope == TrafficScope::every_cell_alike ? number % topology.cell_links() : number;
      flow.route.add(link);
      if (link >= std::ssize(link_bytes)) link_bytes.resize(link + 1);
      link_bytes[link] += flow.bytes;
    }
    times.arrival_s.push_back(path.latency_s);
  }

  std::vector<double> link_bytes_per_s(link_bytes.size());
  for (int number = 0; number < std::ssize(link_bytes); ++number) {
    const Link& link = topology.link(number);
    link_bytes_per_s[number] = link.bytes_per_s;
    if (link_bytes[number] == 0) continue;
    double& busy_s = times.busy_s[static_cast<std::size_t>(link.link_class)];
    busy_s = std::max(busy_s, link_bytes[number] / link.bytes_per_s);
  }

  const std::vector<double> finish_s = finish_seconds(link_bytes_per_s, std::move(flows));
  for (std::size_t copy = 0; copy < copies.size(); ++copy) times.arrival_s[copy] += finish_s[copy];
  return times;
}

}  // namespace shardlab
