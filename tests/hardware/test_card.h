#pragma once

#include "hardware/cluster.h"

namespace shardlab {

inline constexpr double kCardLinkRate = 20e9;
inline constexpr double kCardLinkLatency = 1e-6;
inline constexpr double kPcieRate = 25e9;
inline constexpr double kPcieLatency = 3e-6;
inline constexpr double kNetworkRate = 10e9;
inline constexpr double kNetworkLatency = 7e-6;

inline CardLinkSpec test_link(Wiring wiring, int cards = 0, int nodes = 1) {
  return {"test", wiring, cards, nodes, kCardLinkRate, kCardLinkLatency};
}

/// Round figures, and a library that adds no time, so that answers can be worked out by hand.
inline Cluster test_cluster(int cards, int cards_per_node = 8,
                            std::vector<CardLinkSpec> links = {test_link(Wiring::mesh)}) {
  return {.card = {.network_bytes_per_s = 2 * kNetworkRate,
                   .card_links = std::move(links),
                   .pcie = {kPcieRate, kPcieRate, 2, 1, kPcieLatency},
                   .network = {"test", 0.5, kNetworkLatency}},
          .cards = cards,
          .cards_per_node = cards_per_node};
}

/// A mesh, a switch, two meshes to a node, PCIe alone, and pairs under a switch that joins two nodes.
inline std::vector<std::vector<CardLinkSpec>> test_wirings() {
  return {{test_link(Wiring::mesh)},
          {test_link(Wiring::switched)},
          {test_link(Wiring::mesh, 4)},
          {},
          {test_link(Wiring::mesh, 2), test_link(Wiring::switched, 0, 2)}};
}

/// Cuts the cards into groups of `size` that lie `stride` apart. Cards left over are in none.
inline std::vector<std::vector<int>> strided_groups(int cards, int size, int stride = 1) {
  std::vector<std::vector<int>> groups;
  for (int base = 0; base + size * stride <= cards; base += size * stride) {
    for (int first = base; first < base + stride; ++first) {
      std::vector<int>& group = groups.emplace_back();
      for (int rank = 0; rank < size; ++rank) group.push_back(first + rank * stride);
    }
  }
  return groups;
}

}  // namespace shardlab
