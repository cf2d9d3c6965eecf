#include "hardware/topology.h"

#include <algorithm>
#include <numeric>

#include "core/errors.h"

namespace shardlab {
namespace {

// Every card's first ports. Those of its card links follow: one to each card of a mesh, or out to a switch and in.
constexpr int kPcieOut = 0;
constexpr int kPcieIn = 1;
constexpr int kUplinkOut = 2;
constexpr int kUplinkIn = 3;
constexpr int kNetworkOut = 4;
constexpr int kNetworkIn = 5;
constexpr int kLeafOut = 6;
constexpr int kLeafIn = 7;

constexpr int kNoTier = -1;

int cards_joined(const CardLinkSpec& spec, int cards_per_node) {
  if (spec.cards > 0) return std::min(spec.cards, cards_per_node);
  return spec.nodes * cards_per_node;
}

}  // namespace

Topology::Topology(const Cluster& cluster) : cluster_(cluster) {
  ensure(cluster.cards > 0 && cluster.cards_per_node > 0, "a cluster and its nodes need at least one card");
  cluster_.cards_per_node = std::min(cluster.cards_per_node, cluster.cards);
  ensure(cluster.oversubscription >= 1, "an oversubscription of {} is below 1", cluster.oversubscription);
  if (!cluster.card_links) cluster_.card.card_links.clear();

  const CardSpec& card = cluster_.card;
  const int node_cards = cluster_.cards_per_node;
  nic_cards_ = std::min(card.network.cards_per_nic, node_cards);
  pcie_switch_cards_ = std::min(card.pcie.cards_per_uplink, node_cards);
  supernode_cards_ = node_cards;
  pod_cards_ = cluster.oversubscription > 1 ? card.network.nodes_per_leaf * node_cards : node_cards;

  const double network_bytes_per_s = card.network_bytes_per_s * card.network.efficiency;
  const Link nic{LinkClass::network, network_bytes_per_s * nic_cards_, card.network.name};
  const Link leaf{LinkClass::network, network_bytes_per_s * pod_cards_ / cluster.oversubscription,
                  card.network.name + " leaf uplink"};
  ports_ = {{LinkClass::pcie, card.pcie.from_card_bytes_per_s, "PCIe"},
            {LinkClass::pcie, card.pcie.to_card_bytes_per_s, "PCIe"},
            {LinkClass::pcie, card.pcie.from_card_bytes_per_s * card.pcie.uplink_width, "PCIe uplink"},
            {LinkClass::pcie, card.pcie.to_card_bytes_per_s * card.pcie.uplink_width, "PCIe uplink"},
            nic,
            nic,
            leaf,
            leaf};
  for (const CardLinkSpec& spec : card.card_links) {
    const int cards = cards_joined(spec, node_cards);
    tiers_.push_back({cards, ports()});
    ports_.insert(ports_.end(), spec.wiring == Wiring::mesh ? cards : 2,
                  {LinkClass::card_link, spec.bytes_per_s, spec.name});
    island_cards_ = std::max(island_cards_, cards);
    if (spec.nodes > 1) supernode_cards_ = cards;
  }
  cell_cards_ = std::lcm(pod_cards_, supernode_cards_);
}

LinkClass Topology::link_class(int from, int to) const {
  if (from == kHost || to == kHost) return LinkClass::pcie;
  if (tier_joining(from, to) != kNoTier) return LinkClass::card_link;
  return node_of(from) == node_of(to) ? LinkClass::pcie : LinkClass::network;
}

Path Topology::path(int from, int to) const {
  ensure(from != to && std::min(from, to) >= kHost && std::max(from, to) < cluster_.cards,
         "there is no path from {} to {} among {} cards", from, to, cluster_.cards);
  if (from == kHost || to == kHost) return pcie_path(from, to);
  if (supernode_of(from) != supernode_of(to)) return network_path(from, to);
  const int index = tier_joining(from, to);
  if (index == kNoTier) return pcie_path(from, to);

  Path path;
  const Tier& tier = tiers_[index];
  const CardLinkSpec& spec = cluster_.card.card_links[index];
  if (spec.wiring == Wiring::mesh) {
    path.route.add(number(from, tier.first_port + to - run_start(to, tier.cards)));
  } else {
    path.route.add(number(from, tier.first_port));
    path.route.add(number(to, tier.first_port + 1));
  }
  path.latency_s = spec.latency_s;
  return path;
}

const CardLinkSpec* Topology::card_link(int from, int to) const {
  const int index = tier_joining(from, to);
  return index == kNoTier ? nullptr : &cluster_.card.card_links[index];
}

std::string Topology::connection(int from, int to) const {
  if (from == to) return "X";
  if (const CardLinkSpec* spec = card_link(from, to)) return spec->label.empty() ? spec->name : spec->label;
  if (node_of(from) != node_of(to)) return "NET";
  if (run_start(from, pcie_switch_cards_) == run_start(to, pcie_switch_cards_)) return "PIX";
  // Cards fill a node's slots in order, so those of a part-filled node stay on the first processor.
  const int slots = std::max(cluster_.card.cards_per_node, cluster_.cards_per_node);
  const auto socket = [&](int card) { return card % cluster_.cards_per_node * cluster_.card.host.sockets / slots; };
  return socket(from) == socket(to) ? "PHB" : "SYS";
}

int Topology::island_of(int card) const { return run_start(card, island_cards_); }

/// The first card of the aligned group of `run_cards` that holds `card`. Groups smaller than a node restart in each
/// node.
int Topology::run_start(int card, int run_cards) const {
  const int place = run_cards < cluster_.cards_per_node ? card % cluster_.cards_per_node : card;
  return card - place % run_cards;
}

int Topology::tier_joining(int from, int to) const {
  const auto tier = std::find_if(tiers_.begin(), tiers_.end(), [&](const Tier& each) {
    return run_start(from, each.cards) == run_start(to, each.cards);
  });
  return tier == tiers_.end() ? kNoTier : static_cast<int>(tier - tiers_.begin());
}

Path Topology::pcie_path(int from, int to) const {
  const PcieSpec& pcie = cluster_.card.pcie;
  const int from_switch = from == kHost ? kHost : run_start(from, pcie_switch_cards_);
  const int to_switch = to == kHost ? kHost : run_start(to, pcie_switch_cards_);

  Path path{.latency_s = pcie.latency_s};
  if (from != kHost) path.route.add(number(from, kPcieOut));
  if (from != kHost && from_switch != to_switch) path.route.add(number(from_switch, kUplinkOut));
  if (to != kHost && from_switch != to_switch) path.route.add(number(to_switch, kUplinkIn));
  if (to != kHost) path.route.add(number(to, kPcieIn));
  return path;
}

Path Topology::network_path(int from, int to) const {
  const auto nic_of = [&](int card) { return nic_cards_ == 1 ? card : run_start(card, nic_cards_); };
  Path path{.latency_s = cluster_.card.network.latency_s};
  path.route.add(number(nic_of(from), kNetworkOut));
  if (cluster_.oversubscription > 1 && from / pod_cards_ != to / pod_cards_) {
    path.route.add(number(from - from % pod_cards_, kLeafOut));
    path.route.add(number(to - to % pod_cards_, kLeafIn));
  }
  path.route.add(number(nic_of(to), kNetworkIn));
  return path;
}

}  // namespace shardlab
