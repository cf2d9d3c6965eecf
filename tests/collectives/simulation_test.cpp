// Holds the price from representative pods equal to that of every card's rounds on the whole link graph.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "collectives/cost/communicator.h"
#include "hardware/traffic.h"
#include "tests/collectives/every_algorithm.h"

namespace shardlab {
namespace {

bool close(double actual, double expected) { return std::abs(actual - expected) <= 1e-9 * expected; }

/// Prices every round of every card as rounds() gives it, on the whole graph.
TransferCost simulate(const Topology& topology, const std::vector<std::vector<int>>& groups,
                      const Collective& collective) {
  const Communicator communicator(topology, groups);
  std::map<int, Rounds> rounds;
  std::map<int, std::size_t> group_of;
  for (std::size_t group = 0; group < groups.size(); ++group) {
    for (const int card : groups[group]) {
      rounds[card] = communicator.rounds(collective, card);
      group_of[card] = group;
    }
  }
  TransferCost cost;
  std::vector<double> elapsed_s(groups.size());
  std::size_t most_rounds = 0;
  for (const auto& [card, own] : rounds) most_rounds = std::max(most_rounds, own.size());
  for (std::size_t round = 0; round < most_rounds; ++round) {
    std::vector<Copy> copies;
    std::map<int, double> reduce_s;
    for (const auto& [card, own] : rounds) {
      if (round >= own.size()) continue;
      for (const Transfer& receive : own[round].receives) {
        if (copies.empty() || copies.back().from != receive.peer || copies.back().to != card) {
          copies.push_back({receive.peer, card});
        }
        copies.back().bytes += 4 * receive.elements;
        if (receive.reduce) reduce_s[card] += 4 * static_cast<double>(receive.elements) / kReduceRate;
      }
    }
    const TrafficTimes times = time_traffic(topology, copies);
    const std::vector<double> start_s = elapsed_s;
    for (std::size_t copy = 0; copy < copies.size(); ++copy) {
      const std::size_t group = group_of[copies[copy].to];
      elapsed_s[group] = std::max(elapsed_s[group], start_s[group] + times.arrival_s[copy] + reduce_s[copies[copy].to]);
    }
    for (std::size_t kind = 0; kind < kLinkClasses; ++kind) cost.busy_s[kind] += times.busy_s[kind];
  }
  cost.seconds = *std::max_element(elapsed_s.begin(), elapsed_s.end());
  return cost;
}

void expect_cost_is_simulation(Cluster cluster, const std::vector<std::vector<int>>& groups, bool every_algorithm) {
  cluster.card.collectives.reduce_bytes_per_s = kReduceRate;
  for (const Topology& topology : with_every_algorithm(cluster)) {
    if (!every_algorithm && topology.cluster().algorithm) continue;
    const Communicator communicator(topology, groups);
    for (const CollectiveKind kind :
         {CollectiveKind::all_reduce, CollectiveKind::all_to_all, CollectiveKind::broadcast, CollectiveKind::shift}) {
      const Collective collective{kind, std::ssize(groups[0]) * kChunkElements};
      const TransferCost cost = communicator.cost(collective);
      const TransferCost simulated = simulate(topology, groups, collective);
      bool same = close(cost.seconds, simulated.seconds);
      for (std::size_t link = 0; link < kLinkClasses; ++link)
        same = same && close(cost.busy_s[link], simulated.busy_s[link]);
      EXPECT_TRUE(same) << "kind " << static_cast<int>(kind) << " by " << communicator.algorithm_name(collective)
                        << " on " << testing::PrintToString(groups[0]) << " in nodes of " << cluster.cards_per_node
                        << " with " << cluster.card.card_links.size()
                        << " kinds of link: " << cost.seconds / simulated.seconds << " times as long";
    }
  }
}

TEST(Simulation, EqualsTheCostOfTheAutomaticChoice) {
  constexpr int kCards = 48;
  for (const auto& links : test_wirings()) {
    for (const int cards_per_node : {6, 8}) {
      const Cluster cluster = test_cluster(kCards, cards_per_node, links);
      for (const int size : {2, 3, 4, 6, 8, 12, 16, 20, 24, 48}) {
        for (const int stride : {1, 2, 3, 4, 8, 16}) {
          if (size * stride <= kCards) expect_cost_is_simulation(cluster, strided_groups(kCards, size, stride), false);
        }
      }
      expect_cost_is_simulation(cluster, {{0, 2}, {9, 11}, {8, 10}}, true);
      expect_cost_is_simulation(cluster, {{8, 0}, {17, 1}, {9, 25}, {16, 24}}, true);
    }
  }
}

TEST(Simulation, EqualsTheCostOfEveryAlgorithmWithSharedNicsAndLeaves) {
  for (const double oversubscription : {1, 3}) {
    Cluster cluster = test_cluster(48, 4);
    cluster.oversubscription = oversubscription;
    cluster.card.network.nodes_per_leaf = 2;
    cluster.card.network.cards_per_nic = 2;
    for (const auto& [size, stride] : std::map<int, int>{{6, 8}, {12, 4}, {16, 3}, {24, 2}, {48, 1}}) {
      expect_cost_is_simulation(cluster, strided_groups(48, size, stride), true);
    }
  }
}

TEST(Simulation, EqualsTheCostOfGroupsThatDoNotTileManyNodes) {
  for (const auto& links : test_wirings()) {
    for (const auto& [size, stride] : std::map<int, int>{{7, 20}, {13, 6}, {26, 3}, {52, 1}, {53, 3}}) {
      expect_cost_is_simulation(test_cluster(160, 8, links), strided_groups(160, size, stride), false);
    }
  }
}

TEST(Simulation, AFewNodesStandForALargeCluster) {
  const Topology topology(test_cluster(16384));
  const auto pods = [&](int size, int stride) {
    return Groups(topology, strided_groups(16384, size, stride)).representative_pods().size();
  };
  for (const auto& [size, stride] : std::map<int, int>{{8, 1}, {16, 1024}, {512, 2}, {2048, 8}, {16384, 1}}) {
    EXPECT_LE(pods(size, stride), 3U) << size;
  }
  for (const auto& [size, stride] : std::map<int, int>{{6, 1}, {20, 1}, {1364, 3}, {5461, 3}}) {
    EXPECT_LE(pods(size, stride), 12U) << size;
  }
}

}  // namespace
}  // namespace shardlab
