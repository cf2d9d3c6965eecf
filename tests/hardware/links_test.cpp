#include <gmock/gmock.h>

#include "hardware/traffic.h"
#include "tests/hardware/test_card.h"

namespace shardlab {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

Flow flow_over(std::initializer_list<int> links, double bytes = 1) {
  Flow flow{.bytes = bytes};
  for (const int link : links) flow.route.add(link);
  return flow;
}

TEST(FairShare, WhatABottleneckedFlowLeavesGoesToTheOthers) {
  // Link 0 gives its three flows 3 / 3 each. That leaves 10 - 1 of link 1 to the last, so all end together.
  const std::vector<Flow> flows{flow_over({0}), flow_over({0}), flow_over({0, 1}), flow_over({1}, 9)};
  EXPECT_THAT(finish_seconds({3, 10}, flows), Pointwise(DoubleNear(1e-12), {1., 1., 1., 1.}));
}

TEST(FairShare, FlowsSpeedUpAsOthersEnd) {
  // At 1 each the short flow ends after 1 s. The long one then has 4 left, at 2.
  const std::vector<Flow> flows{flow_over({0}, 1), flow_over({0}, 5), flow_over({0}, 0)};
  EXPECT_THAT(finish_seconds({2}, flows), Pointwise(DoubleNear(1e-12), {1., 3., 0.}));
}

TEST(FairShare, CopiesOfAFlowTakeAShareEach) {
  std::vector<Flow> flows{flow_over({0}), flow_over({0})};
  flows[0].copies = 3;
  EXPECT_THAT(finish_seconds({8}, flows), Pointwise(DoubleNear(1e-12), {0.5, 0.5}));
}

constexpr int64_t kBytes = 1'000'000'000;

void expect_each_takes(const Cluster& cluster, const std::vector<std::pair<int, int>>& ends, double seconds) {
  std::vector<Copy> copies;
  copies.reserve(ends.size());
  for (const auto& [from, to] : ends) copies.push_back({from, to, kBytes});
  EXPECT_THAT(time_traffic(Topology(cluster), copies).arrival_s, testing::Each(DoubleNear(seconds, 1e-12)));
}

TEST(Topology, AMeshHasALinkToEachPeerAndASwitchOneForAll) {
  const std::vector<std::pair<int, int>> ends{{0, 1}, {0, 2}, {0, 3}, {1, 0}, {2, 0}, {3, 0}};
  expect_each_takes(test_cluster(8), ends, kCardLinkLatency + kBytes / kCardLinkRate);
  expect_each_takes(test_cluster(8, 8, {test_link(Wiring::switched)}), ends,
                    kCardLinkLatency + 3 * kBytes / kCardLinkRate);
}

TEST(Topology, EachCardHasItsOwnNetworkPort) {
  expect_each_takes(test_cluster(24), {{0, 8}, {1, 9}, {8, 0}}, kNetworkLatency + kBytes / kNetworkRate);
  expect_each_takes(test_cluster(24), {{0, 8}, {16, 8}}, kNetworkLatency + 2 * kBytes / kNetworkRate);
}

TEST(Topology, NeighboursMayPoolTheirRatesInOneNic) {
  Cluster cluster = test_cluster(16);
  cluster.card.network.cards_per_nic = 4;
  expect_each_takes(cluster, {{0, 8}, {4, 12}}, kNetworkLatency + kBytes / (4 * kNetworkRate));
  expect_each_takes(cluster, {{0, 8}, {3, 12}}, kNetworkLatency + kBytes / (2 * kNetworkRate));
}

TEST(Topology, OversubscriptionSlowsOnlyWhatLeavesALeaf) {
  Cluster cluster = test_cluster(8, 2);
  cluster.card.network.nodes_per_leaf = 2;
  cluster.oversubscription = 4;  // the four cards of a leaf share one card's rate
  expect_each_takes(cluster, {{0, 2}, {1, 3}, {2, 4}}, kNetworkLatency + kBytes / kNetworkRate);
  expect_each_takes(cluster, {{0, 4}, {1, 5}, {2, 6}}, kNetworkLatency + 3 * kBytes / kNetworkRate);
}

TEST(Topology, NamesConnectionsAsTheVendorsToolsDo) {
  Cluster cluster = test_cluster(16);
  cluster.card.host.sockets = 2;
  EXPECT_EQ(Topology(cluster).connection(0, 7), "test");
  cluster.card.card_links[0].label = "NV12";
  EXPECT_EQ(Topology(cluster).connection(0, 7), "NV12");
  cluster.card_links = false;
  const Topology topology(cluster);
  std::vector<std::string> row;
  for (const int to : {0, 1, 3, 4, 8}) row.push_back(topology.connection(0, to));
  EXPECT_THAT(row, testing::ElementsAre("X", "PIX", "PHB", "SYS", "NET"));
  EXPECT_EQ(topology.link_class(0, 7), LinkClass::pcie);
}

TEST(Topology, NeighboursShareAPcieUplink) {
  const Cluster cluster = test_cluster(8, 8, {});
  expect_each_takes(cluster, {{0, kHost}, {2, kHost}, {kHost, 1}}, kPcieLatency + kBytes / kPcieRate);
  expect_each_takes(cluster, {{0, 1}, {1, kHost}}, kPcieLatency + kBytes / kPcieRate);
  expect_each_takes(cluster, {{0, kHost}, {1, kHost}}, kPcieLatency + 2 * kBytes / kPcieRate);
  expect_each_takes(cluster, {{0, kHost}, {1, 5}}, kPcieLatency + 2 * kBytes / kPcieRate);
}

TEST(Topology, MeshesStartAfreshInEachNodeAndMeetOverPcie) {
  const Topology topology(test_cluster(11, 6, {test_link(Wiring::mesh, 4)}));
  EXPECT_EQ(topology.link_class(0, 3), LinkClass::card_link);
  EXPECT_EQ(topology.link_class(3, 4), LinkClass::pcie);
  EXPECT_EQ(topology.link_class(5, 6), LinkClass::network);
  EXPECT_EQ(topology.link_class(6, 9), LinkClass::card_link);
  EXPECT_EQ(topology.link_class(9, 10), LinkClass::pcie);
}

TEST(Topology, TheNearestCardLinkIsUsedAndASwitchMayJoinNodes) {
  const Topology topology(test_cluster(32, 8, {test_link(Wiring::mesh, 2), test_link(Wiring::switched, 0, 2)}));
  EXPECT_EQ(topology.card_link(2, 3)->wiring, Wiring::mesh);
  EXPECT_EQ(topology.card_link(2, 15)->wiring, Wiring::switched);
  EXPECT_EQ(topology.card_link(2, 16), nullptr);
}

TEST(Topology, EveryLinkOfAPathIsOfItsClass) {
  for (const auto& links : test_wirings()) {
    const Topology topology(test_cluster(19, 6, links));
    for (int from = kHost; from < 19; ++from) {
      for (int to = kHost; to < 19; ++to) {
        if (from == to) continue;
        const Path path = topology.path(from, to);
        ASSERT_NE(path.route.begin(), path.route.end());
        for (const int link : path.route) ASSERT_EQ(topology.link(link).link_class, topology.link_class(from, to));
      }
    }
  }
}

}  // namespace
}  // namespace shardlab
