#include "training/predict/picture/link_loads.h"

#include <algorithm>
#include <map>

#include "training/predict/time/stage_traffic.h"

namespace shardlab {
namespace {

/// By link number.
std::map<int, int64_t> carried_bytes(const Program& program, const Links& links, int first_card, int end_card) {
  std::map<int, int64_t> carried;
  for (int card = first_card; card < end_card; ++card) {
    const StageTraffic traffic(program, program.mesh.coordinate(Axis::pipeline, card));
    for (const Copy& copy : traffic.copies_of(card, links)) {
      for (const int link : links.topology().path(copy.from, copy.to).route) carried[link] += copy.bytes;
    }
  }
  return carried;
}

}  // namespace

NodeLoads load_node(const Program& program, const Links& links, int node) {
  const Topology& topology = links.topology();
  const Cluster& cluster = topology.cluster();
  NodeLoads loads{node * cluster.cards_per_node};
  const int end_card = std::min(cluster.cards, loads.first_card + cluster.cards_per_node);
  loads.cards = end_card - loads.first_card;
  // Other nodes of the pod load its uplink too.
  const int pod_start = loads.first_card - loads.first_card % topology.pod_cards();
  std::map<int, int64_t> carried =
      carried_bytes(program, links, pod_start, std::min(cluster.cards, pod_start + topology.pod_cards()));

  std::map<int, LinkLoad> found;
  const auto add = [&](LinkRole role, int out, int in, int card, int last_card) {
    const auto busy_s = [&](int link) { return static_cast<double>(carried[link]) / topology.link(link).bytes_per_s; };
    const int busier = busy_s(in) > busy_s(out) ? in : out;
    const Link& link = topology.link(busier);
    found.try_emplace(out, LinkLoad{role, link.name, card, card, link.bytes_per_s, carried[busier]})
        .first->second.last_card = last_card;
  };
  const auto add_pair = [&](int card, int peer) {
    const Route out = topology.path(card, peer).route;
    const Route in = topology.path(peer, card).route;
    if (const CardLinkSpec* link = topology.card_link(card, peer); link != nullptr && link->wiring == Wiring::mesh) {
      if (card < peer && peer < end_card) add(LinkRole::mesh, *out.begin(), *in.begin(), card, peer);
    } else if (link != nullptr) {
      add(LinkRole::to_switch, *out.begin(), in.end()[-1], card, card);
    } else if (topology.node_of(peer) != node) {
      add(LinkRole::network, *out.begin(), *out.begin(), card, card);
      if (out.end() - out.begin() > 2) add(LinkRole::leaf_uplink, out.begin()[1], out.begin()[1], card, card);
    }
  };
  for (int card = loads.first_card; card < end_card; ++card) {
    const Route up = topology.path(card, kHost).route;
    const Route down = topology.path(kHost, card).route;
    add(LinkRole::pcie, up.begin()[0], down.begin()[1], card, card);
    add(LinkRole::pcie_uplink, up.begin()[1], down.begin()[0], card, card);
    for (int peer = loads.first_card; peer < end_card; ++peer) {
      if (peer != card) add_pair(card, peer);
    }
    // The nearest and the farthest cards outside the node between them show every other kind of port.
    for (const int peer : {0, loads.first_card - 1, end_card, cluster.cards - 1}) {
      if (peer >= 0 && peer < cluster.cards && topology.node_of(peer) != node) add_pair(card, peer);
    }
  }
  for (auto& [number, link] : found) loads.links.push_back(std::move(link));
  std::ranges::stable_sort(loads.links, {}, &LinkLoad::role);
  return loads;
}

}  // namespace shardlab
