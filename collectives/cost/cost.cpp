// What a collective of a given size costs: its tariff on the links, and what the library adds.
#include <algorithm>

#include "collectives/cost/choice.h"
#include "collectives/cost/communicator.h"
#include "collectives/cost/cost_model.h"
#include "hardware/traffic.h"

namespace shardlab {
namespace {

double startup_seconds(const CollectiveLibrarySpec& library, const Collective& collective) {
  const int64_t bytes = collective.elements * element_bytes(collective.dtype);
  return library.startup_s +
         library.ramp_s * static_cast<double>(bytes) / static_cast<double>(bytes + library.ramp_bytes);
}

}  // namespace

TransferCost Communicator::cost(const Collective& collective) const {
  if (!moves_data(groups_, collective)) return {};
  const Tariff& tariff = tariffs_->of(*topology_, groups_, collective);
  const auto bytes = static_cast<double>(chunk_bytes(groups_, collective));
  const CollectiveLibrarySpec& library = topology_->cluster().card.collectives;
  TransferCost cost{tariff.slowest(bytes).seconds};
  for (std::size_t kind = 0; kind < kLinkClasses; ++kind) cost.busy_s[kind] = tariff.busy_s_per_byte[kind] * bytes;
  if (library.overlapped_all_reduce && collective.kind == CollectiveKind::all_reduce) {
    cost.seconds = std::min(cost.seconds, tariff.slowest(0).seconds + std::ranges::max(cost.busy_s));
  }
  cost.seconds += startup_seconds(library, collective);
  return cost;
}

std::string Communicator::algorithm_name(const Collective& collective) const {
  if (groups_.size() == 1) return "none";
  const Tariff& tariff = tariffs_->of(*topology_, groups_, collective);
  const int shape = tariff.slowest(static_cast<double>(chunk_bytes(groups_, collective))).shape;
  return describe_choice(*topology_, groups_, collective, groups_.group_of_shape(shape));
}

std::string Communicator::limiting_link(const Collective& collective) const {
  if (!moves_data(groups_, collective)) return "none";
  const Tariff& tariff = tariffs_->of(*topology_, groups_, collective);
  const std::vector<double>& ports = tariff.port_s_per_byte;
  const auto busiest = std::ranges::max_element(ports);
  const double waiting_s =
      tariff.slowest(0).seconds + startup_seconds(topology_->cluster().card.collectives, collective);
  if (*busiest * static_cast<double>(chunk_bytes(groups_, collective)) < waiting_s) return "latency";
  return topology_->link(static_cast<int>(busiest - ports.begin())).name;
}

TransferCost host_copy_cost(const Topology& topology, int64_t bytes, bool to_host) {
  if (bytes == 0) return {};
  std::vector<Copy> copies(topology.cluster().cards_per_node);
  for (int card = 0; card < std::ssize(copies); ++card) {
    copies[card] = to_host ? Copy{card, kHost, bytes} : Copy{kHost, card, bytes};
  }
  const TrafficTimes times = time_traffic(topology, copies);
  return {*std::max_element(times.arrival_s.begin(), times.arrival_s.end()), times.busy_s};
}

}  // namespace shardlab
