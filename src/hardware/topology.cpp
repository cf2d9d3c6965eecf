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

constexpr int kNoTier = -1;

int cards_joined(const CardLinkSpec& spec, int cards_per_node) {
  if (spec.cards > 0) return std::min(spec.cards, cards_per_node);
  return spec.nodes * cards_per_node;
}

}  // namespace

Topology::Topology(const Cluster& cluster) : cluster_(cluster) {
  ensure(cluster.cards > 0 && cluster.cards_per_node > 0, "a cluster and its nodes need at least one card");
  cluster_.cards_per_node = std::min(cluster.cards_per_node, cluster.cards);
  cell_cards_ = cluster_.cards_per_node;

  const CardSpec& card = cluster.card;
  const double network_bytes_per_s = card.network_bytes_per_s * card.network.efficiency;
  ports_ = {{LinkClass::pcie, card.pcie.from_card_bytes_per_s},
            {LinkClass::pcie, card.pcie.to_card_bytes_per_s},
            {LinkClass::pcie, card.pcie.from_card_bytes_per_s * card.pcie.uplink_width},
            {LinkClass::pcie, card.pcie.to_card_bytes_per_s * card.pcie.uplink_width},
            {LinkClass::network, network_bytes_per_s},
            {LinkClass::network, network_bytes_per_s}};
  for (const CardLinkSpec& spec : card.card_links) {
    const int cards = cards_joined(spec, cluster_.cards_per_node);
    tiers_.push_back({cards, static_cast<int>(ports_.size())});
    ports_.insert(ports_.end(), spec.wiring == Wiring::mesh ? cards : 2, {LinkClass::card_link, spec.bytes_per_s});
    island_cards_ = std::max(island_cards_, cards);
    if (spec.nodes > 1) cell_cards_ = std::lcm(cell_cards_, cards);
  }
}

LinkClass Topology::link_class(int from, int to) const {
  if (from == kHost || to == kHost) return LinkClass::pcie;
  if (tier_joining(from, to) != kNoTier) return LinkClass::card_link;
  return node_of(from) == node_of(to) ? LinkClass::pcie : LinkClass::network;
}

Path Topology::path(int from, int to) const {
  ensure(from != to && std::min(from, to) >= kHost && std::max(from, to) < cluster_.cards,
         "there is no path from {} to {} among {} cards", from, to, cluster_.cards);
  const LinkClass kind = link_class(from, to);
  if (kind == LinkClass::pcie) return pcie_path(from, to);

  Path path;
  if (kind == LinkClass::network) {
    path.route.add(number(from, kNetworkOut));
    path.route.add(number(to, kNetworkIn));
    path.latency_s = cluster_.card.network.latency_s;
    return path;
  }
  const int index = tier_joining(from, to);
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

int Topology::island_of(int card) const { return run_start(card, island_cards_); }

/// Runs shorter than a node start afresh in each node.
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
  const int sharing = std::min(pcie.cards_per_uplink, cluster_.cards_per_node);
  const int from_switch = from == kHost ? kHost : run_start(from, sharing);
  const int to_switch = to == kHost ? kHost : run_start(to, sharing);

  Path path{.latency_s = pcie.latency_s};
  if (from != kHost) path.route.add(number(from, kPcieOut));
  if (from != kHost && from_switch != to_switch) path.route.add(number(from_switch, kUplinkOut));
  if (to != kHost && from_switch != to_switch) path.route.add(number(to_switch, kUplinkIn));
  if (to != kHost) path.route.add(number(to, kPcieIn));
  return path;
}

}  // namespace shardlab
