#pragma once

#include <array>
#include <string>
#include <vector>

#include "hardware/cluster.h"
#include "hardware/fair_share.h"

namespace shardlab {

enum class LinkClass : std::uint8_t { card_link, pcie, network };
inline constexpr std::size_t kLinkClasses = 3;

template <typename T>
using PerLinkClass = std::array<T, kLinkClasses>;

/// In place of a card at one end of a path: the host of the card at the other end.
inline constexpr int kHost = -1;

/// One direction of a connection.
struct Link {
  LinkClass link_class = LinkClass::card_link;
  double bytes_per_s = 0;
  std::string name;  ///< such as "HCCS" or "PCIe uplink"
};

struct Path {
  Route route;
  double latency_s = 0;
};

/// The graph of links between a cluster's cards and hosts. Every card has the same ports, and a link's number is worked
/// out from its card and port, so nothing is stored for each card. A shared link belongs to the first card that uses
/// it.
class Topology {
 public:
  explicit Topology(const Cluster& cluster);

  [[nodiscard]] const Cluster& cluster() const { return cluster_; }

  /// The kind of link that bytes from one card to another are counted on.
  [[nodiscard]] LinkClass link_class(int from, int to) const;

  /// By the nearest card link that joins the two; failing that by PCIe inside a node, and by the network between nodes.
  [[nodiscard]] Path path(int from, int to) const;
  [[nodiscard]] const Link& link(int number) const { return ports_[number % ports()]; }
  /// A card's links are numbered from card * ports().
  [[nodiscard]] int ports() const { return static_cast<int>(ports_.size()); }

  /// The nearest card link that joins two cards, or null.
  [[nodiscard]] const CardLinkSpec* card_link(int from, int to) const;

  /// The cell for two cards in the matrix of `npu-smi info -t topo` or `nvidia-smi topo -m`: X for a card itself, a
  /// card link's label, PIX under one PCIe switch, PHB under one processor, SYS under two, and NET between nodes.
  [[nodiscard]] std::string connection(int from, int to) const;

  [[nodiscard]] int node_of(int card) const { return card / cluster_.cards_per_node; }
  /// An island is a run of cards that card links join. This gives the first card of one.
  [[nodiscard]] int island_of(int card) const;

  /// The first card of a supernode, which is a node unless card links join nodes.
  [[nodiscard]] int supernode_of(int card) const { return card - card % supernode_cards_; }

  /// A pod is a run of cards that shares no link with others: a node, or the nodes under an oversubscribed leaf switch.
  [[nodiscard]] int pod_cards() const { return pod_cards_; }

  /// The graph repeats after this many cards, which are whole pods and whole supernodes.
  [[nodiscard]] int cell_cards() const { return cell_cards_; }

 private:
  /// The ports of one entry of the card's `card_links`.
  struct Tier {
    int cards = 0;
    int first_port = 0;
  };

  [[nodiscard]] int number(int card, int port) const { return card * ports() + port; }
  [[nodiscard]] int run_start(int card, int run_cards) const;
  [[nodiscard]] int tier_joining(int from, int to) const;
  [[nodiscard]] Path pcie_path(int from, int to) const;
  [[nodiscard]] Path network_path(int from, int to) const;

  Cluster cluster_;
  std::vector<Link> ports_;
  std::vector<Tier> tiers_;
  int island_cards_ = 1;
  int nic_cards_ = 1;
  int pcie_switch_cards_ = 1;
  int supernode_cards_ = 1;
  int pod_cards_ = 1;
  int cell_cards_ = 1;
};

}  // namespace shardlab
