#include <gtest/gtest.h>

#include <algorithm>
#include <map>

#include "collectives/communicator.h"
#include "hardware/traffic.h"
#include "scenario/card_file.h"
#include "tests/hardware/test_card.h"

namespace shardlab {
namespace {

constexpr double kReduceRate = 400e9;
constexpr int64_t kChunkElements = 250'000;
constexpr double kChunkBytes = 4 * kChunkElements;
constexpr int64_t kNeverPipeline = int64_t{1} << 60U;

Topology with_library(Cluster cluster, int64_t pipeline_bytes = kNeverPipeline) {
  cluster.card.collectives = {
      .reduce_bytes_per_s = kReduceRate, .pipeline_bytes = pipeline_bytes, .pipeline_all_reduce_bytes = pipeline_bytes};
  return Topology(cluster);
}

void expect_close(double actual, double expected) { EXPECT_NEAR(actual, expected, 1e-9 * expected); }

/// HCCL's user guide gives all-gather's cost. Reduce-scatter adds the reduction, and all-reduce is the two together.
void expect_published_costs(const Topology& topology, double all_gather_s) {
  const int cards = topology.cluster().cards;
  SCOPED_TRACE(cards);
  const Communicator communicator(topology, strided_groups(cards, cards));
  const auto seconds = [&](CollectiveKind kind) { return communicator.cost({kind, cards * kChunkElements}).seconds; };
  const double reduce_s = (cards - 1) * kChunkBytes / kReduceRate;
  expect_close(seconds(CollectiveKind::all_gather), all_gather_s);
  expect_close(seconds(CollectiveKind::reduce_scatter), all_gather_s + reduce_s);
  expect_close(seconds(CollectiveKind::all_reduce), 2 * all_gather_s + reduce_s);
}

constexpr double kInsideS = kCardLinkLatency + kChunkBytes / kCardLinkRate;
constexpr double kAcrossS = kNetworkLatency + kChunkBytes / kNetworkRate;

TEST(Cost, MeshAndRingMatchTheirFormulas) {
  for (int cards = 2; cards <= 8; ++cards) {
    expect_published_costs(with_library(test_cluster(cards)), kInsideS);
    expect_published_costs(with_library(test_cluster(cards, 8, {test_link(Wiring::switched)})), (cards - 1) * kInsideS);
  }
}

TEST(Cost, HierarchyAndPipelineMatchTheirFormulas) {
  for (const auto& [nodes, rounds] : std::map<int, int>{{2, 1}, {3, 2}, {4, 2}, {5, 3}, {2048, 11}}) {
    const double across_s = rounds * kNetworkLatency + (nodes - 1) * kChunkBytes / kNetworkRate;
    expect_published_costs(with_library(test_cluster(nodes, 1)), across_s);
    expect_published_costs(with_library(test_cluster(8 * nodes)),
                           across_s + kCardLinkLatency + nodes * kChunkBytes / kCardLinkRate);
    expect_published_costs(with_library(test_cluster(8 * nodes), 0),
                           (nodes - 1) * std::max(kAcrossS, kInsideS) + kInsideS);
  }
}

TEST(Cost, ConcurrentGroupsShareAnUplink) {
  const Topology topology = with_library(test_cluster(4, 4, {}));
  const Collective collective{CollectiveKind::all_gather, 2 * kChunkElements};
  expect_close(Communicator(topology, {{0, 2}}).cost(collective).seconds, kPcieLatency + kChunkBytes / kPcieRate);
  expect_close(Communicator(topology, {{0, 2}, {1, 3}}).cost(collective).seconds,
               kPcieLatency + 2 * kChunkBytes / kPcieRate);
}

TEST(Cost, StartupIsPaidOnceAndNotByOneCardAlone) {
  Cluster cluster = test_cluster(2);
  cluster.card.collectives = {.startup_s = 1e-5, .ramp_s = 4e-5, .ramp_bytes = 8 * kChunkElements};
  const Topology topology(cluster);
  const Collective collective{CollectiveKind::all_reduce, 2 * kChunkElements};
  expect_close(Communicator(topology, {{0, 1}}).cost(collective).seconds, 2 * kInsideS + 1e-5 + 4e-5 / 2);
  EXPECT_EQ(Communicator(topology, {{0}, {1}}).cost(collective).seconds, 0);
}

TEST(Cost, HostCopiesShareUplinksAndHaveADirection) {
  Cluster cluster = test_cluster(16);
  cluster.card.pcie.from_card_bytes_per_s = 2 * kPcieRate;
  const Topology topology(cluster);
  expect_close(host_copy_cost(topology, 1'000'000, false).seconds, kPcieLatency + 2e6 / kPcieRate);
  expect_close(host_copy_cost(topology, 1'000'000, true).seconds, kPcieLatency + 1e6 / kPcieRate);
}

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
  for (std::size_t round = 0;; ++round) {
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
    if (copies.empty()) break;
    const TrafficTimes times = time_traffic(topology, copies, TrafficScope::whole_cluster);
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

void expect_cost_is_simulation(const Cluster& cluster, const std::vector<std::vector<int>>& groups) {
  SCOPED_TRACE(testing::PrintToString(groups));
  for (const int64_t pipeline_bytes : {int64_t{0}, kNeverPipeline}) {
    const Topology topology = with_library(cluster, pipeline_bytes);
    const Collective collective{CollectiveKind::all_reduce, std::ssize(groups[0]) * kChunkElements};
    const TransferCost cost = Communicator(topology, groups).cost(collective);
    const TransferCost simulated = simulate(topology, groups, collective);
    expect_close(cost.seconds, simulated.seconds);
    for (std::size_t kind = 0; kind < kLinkClasses; ++kind) expect_close(cost.busy_s[kind], simulated.busy_s[kind]);
  }
}

TEST(Cost, EqualsTheFullSimulationOfTheRounds) {
  constexpr int kCards = 48;
  for (const auto& links : test_wirings()) {
    for (const int cards_per_node : {6, 8}) {
      const Cluster cluster = test_cluster(kCards, cards_per_node, links);
      for (const int size : {2, 3, 4, 6, 8, 12, 16, 20, 24, 48}) {
        for (const int stride : {1, 2, 3, 4, 8, 16}) {
          if (size * stride <= kCards) expect_cost_is_simulation(cluster, strided_groups(kCards, size, stride));
        }
      }
      expect_cost_is_simulation(cluster, {{0, 2}, {9, 11}, {8, 10}});
      expect_cost_is_simulation(cluster, {{8, 0}, {17, 1}, {9, 25}, {16, 24}});
    }
  }
}

TEST(Cost, OneNodeStandsForALargeRegularCluster) {
  const Topology topology(test_cluster(16384));
  for (const auto& [size, stride] : std::map<int, int>{{8, 1}, {16, 1024}, {512, 2}, {2048, 8}, {16384, 1}}) {
    EXPECT_LE(Groups(topology, strided_groups(16384, size, stride)).representative_pods().size(), 3U) << size;
  }
}

double a2_bytes_per_s(CollectiveKind kind, int cards) {
  const Topology topology({.card = load_card("ascend-910b2")});
  return 1e9 / Communicator(topology, strided_groups(8, cards)).cost({kind, 500'000'000, DType::bf16}).seconds;
}

TEST(Cost, AnA2PairIsNoFasterThanPcieAndEightAreAboutFourTimesFaster) {
  const double pair = a2_bytes_per_s(CollectiveKind::all_reduce, 2);
  EXPECT_LT(pair, load_card("ascend-910b2").pcie.to_card_bytes_per_s);
  EXPECT_NEAR(a2_bytes_per_s(CollectiveKind::all_reduce, 8) / pair, 4, 0.5);
}

// Measured on 910B2 cards: gameofdimension/limulidae@27a8db0a, README.md.
TEST(Cost, A2CollectivesComeWithinAFifthOfMeasurements) {
  for (const auto& [cards, measured] : std::map<int, double>{{2, 18e9}, {4, 30e9}, {8, 72e9}}) {
    EXPECT_NEAR(a2_bytes_per_s(CollectiveKind::all_reduce, cards), measured, 0.2 * measured);
  }
  for (const auto& [cards, measured] : std::map<int, double>{{2, 38e9}, {4, 64e9}, {8, 149e9}}) {
    EXPECT_NEAR(a2_bytes_per_s(CollectiveKind::all_gather, cards), measured, 0.2 * measured);
  }
}

}  // namespace
}  // namespace shardlab
