#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "collectives/cost/communicator.h"
#include "tests/collectives/every_algorithm.h"
#include "tests/hardware/test_card.h"

namespace shardlab {
namespace {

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

Topology forcing(Algorithm algorithm, Cluster cluster) {
  cluster.algorithm = algorithm;
  return with_library(cluster);
}

double seconds_among_all(const Topology& topology, CollectiveKind kind) {
  const int cards = topology.cluster().cards;
  return Communicator(topology, strided_groups(cards, cards)).cost({kind, cards * kChunkElements}).seconds;
}

TEST(Cost, ForcedAlgorithmsMatchTheirFormulas) {
  for (int cards = 2; cards <= 17; ++cards) {
    const Cluster nodes = test_cluster(cards, 1);
    const double logarithmic_s =
        std::ceil(std::log2(cards)) * kNetworkLatency + (cards - 1) * kChunkBytes / kNetworkRate;
    expect_published_costs(forcing(Algorithm::mesh, test_cluster(cards, 17)), kInsideS);
    expect_published_costs(forcing(Algorithm::ring, nodes), (cards - 1) * kAcrossS);
    expect_published_costs(forcing(Algorithm::pairwise, nodes), (cards - 1) * kAcrossS);
    expect_published_costs(forcing(Algorithm::nhr, nodes), logarithmic_s);
    expect_published_costs(forcing(Algorithm::bruck, nodes), logarithmic_s);
    if ((cards & (cards - 1)) == 0) expect_published_costs(forcing(Algorithm::halving_doubling, nodes), logarithmic_s);
  }
}

TEST(Cost, SurplusMembersCostHalvingDoublingTheWholeBufferAgain) {
  // Of six, two hand in a chunk, four swap at most 2 and then 4 chunks, and the two get 5 back.
  expect_close(seconds_among_all(forcing(Algorithm::halving_doubling, test_cluster(6, 1)), CollectiveKind::all_gather),
               4 * kNetworkLatency + (1 + 2 + 4 + 5) * kChunkBytes / kNetworkRate);
}

TEST(Cost, AllToAllMatchesItsFormulas) {
  constexpr CollectiveKind kKind = CollectiveKind::all_to_all;
  expect_close(seconds_among_all(forcing(Algorithm::mesh, test_cluster(8)), kKind), kInsideS);
  expect_close(seconds_among_all(forcing(Algorithm::pairwise, test_cluster(8)), kKind), 7 * kInsideS);
  const double to_a_node_s = 8 * kChunkBytes / kNetworkRate;
  expect_close(seconds_among_all(forcing(Algorithm::mesh, test_cluster(256)), kKind),
               kNetworkLatency + 31 * to_a_node_s);
  expect_close(seconds_among_all(forcing(Algorithm::hierarchical, test_cluster(256)), kKind),
               31 * (kNetworkLatency + to_a_node_s));
}

TEST(Cost, BroadcastIsAScatterAndAnAllGather) {
  constexpr CollectiveKind kKind = CollectiveKind::broadcast;
  expect_close(seconds_among_all(with_library(test_cluster(8)), kKind), 2 * kInsideS);
  const double one_way_s = 7 * kChunkBytes / kNetworkRate;
  expect_close(seconds_among_all(forcing(Algorithm::nhr, test_cluster(8, 1)), kKind),
               (1 + 3) * kNetworkLatency + 2 * one_way_s);
  expect_close(seconds_among_all(with_library(test_cluster(16)), kKind),
               2 * (kCardLinkLatency + 2 * kChunkBytes / kCardLinkRate + kAcrossS));
}

TEST(Cost, AShiftTakesAsLongAsItsSlowestHop) {
  expect_close(seconds_among_all(with_library(test_cluster(16)), CollectiveKind::shift),
               kNetworkLatency + 16 * kChunkBytes / kNetworkRate);
}

TEST(Cost, ConcurrentGroupsShareANic) {
  Cluster cluster = test_cluster(16);
  cluster.card.network.cards_per_nic = 2;
  const Topology topology = with_library(cluster);
  const Collective collective{CollectiveKind::all_gather, 2 * kChunkElements};
  expect_close(Communicator(topology, {{0, 8}}).cost(collective).seconds,
               kNetworkLatency + kChunkBytes / (2 * kNetworkRate));
  expect_close(Communicator(topology, {{0, 8}, {1, 9}}).cost(collective).seconds, kAcrossS);
}

TEST(Cost, OffloadMeetsACollectiveOnlyWhereThatUsesPcie) {
  constexpr auto kPcie = static_cast<std::size_t>(LinkClass::pcie);
  for (const bool card_links : {true, false}) {
    Cluster cluster = test_cluster(8);
    cluster.card_links = card_links;
    const Topology topology(cluster);
    const TransferCost cost =
        Communicator(topology, strided_groups(8, 8)).cost({CollectiveKind::all_gather, 8 * kChunkElements});
    expect_close(cost.busy_s[kPcie], card_links ? 0 : 7 * kChunkBytes / kPcieRate);
    expect_close(host_copy_cost(topology, 1'000'000, true).busy_s[kPcie], 2e6 / kPcieRate);
  }
}

TEST(Cost, AnOverlappedAllReduceTakesItsLatenciesAndItsBusiestLink) {
  Cluster cluster = test_cluster(16);
  cluster.algorithm = Algorithm::hierarchical;
  cluster.card.collectives.overlapped_all_reduce = true;
  expect_close(seconds_among_all(Topology(cluster), CollectiveKind::all_reduce), 2 * (kCardLinkLatency + kAcrossS));
}

}  // namespace
}  // namespace shardlab
