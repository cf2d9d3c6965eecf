#include <gtest/gtest.h>

#include "collectives/cost/communicator.h"
#include "core/units.h"
#include "scenario/files/card_file.h"
#include "tests/hardware/test_card.h"

namespace shardlab {
namespace {

constexpr int64_t kSmall = 1;
constexpr int64_t kLarge = 4 * kMiB;

Cluster cluster_of(const std::string& name, int cards) {
  const CardSpec card = load_card(name);
  return {.card = card, .cards = cards, .cards_per_node = card.cards_per_node};
}

/// "algorithm / limiting link" for one group of all the cards.
std::string choice(const Cluster& cluster, int64_t chunk_elements, CollectiveKind kind = CollectiveKind::all_reduce) {
  const Topology topology(cluster);
  const Communicator communicator(topology, strided_groups(cluster.cards, cluster.cards));
  const Collective collective{kind, chunk_elements * cluster.cards};
  return communicator.algorithm_name(collective) + " / " + communicator.limiting_link(collective);
}

TEST(Choice, InsideANodeTheWiringDecides) {
  EXPECT_EQ(choice(cluster_of("ascend-910b3", 1), kLarge), "none / none");
  EXPECT_EQ(choice(cluster_of("ascend-910b3", 8), kSmall), "mesh / latency");
  EXPECT_EQ(choice(cluster_of("ascend-910b3", 8), kLarge), "mesh / HCCS");
  EXPECT_EQ(choice(cluster_of("ascend-910a", 8), kLarge), "hierarchical (mesh, ring) / HCCS");
  EXPECT_EQ(choice(cluster_of("ascend-910c", 2), kLarge), "mesh / SIO");
  EXPECT_EQ(choice(cluster_of("h100-80g", 8), kLarge), "ring / NVLink");
  EXPECT_EQ(choice(cluster_of("atlas-300i-pro", 8), kLarge), "ring / PCIe");
  EXPECT_EQ(choice(cluster_of("atlas-300i-pro", 8), kLarge, CollectiveKind::all_to_all), "mesh / PCIe uplink");
}

TEST(Choice, AcrossNodesFollowsTheVendorsRules) {
  EXPECT_EQ(choice(cluster_of("ascend-910b3", 24), kSmall), "hierarchical (mesh, ring) / latency");
  EXPECT_EQ(choice(cluster_of("ascend-910b3", 32), kSmall), "hierarchical (mesh, halving-doubling) / latency");
  EXPECT_EQ(choice(cluster_of("ascend-910b3", 40), kSmall), "hierarchical (mesh, nhr) / latency");
  EXPECT_EQ(choice(cluster_of("ascend-910b3", 40), kLarge), "pipeline / HCCS");
  EXPECT_EQ(choice(cluster_of("ascend-910b3", 40), kLarge, CollectiveKind::all_to_all),
            "hierarchical (mesh, pairwise) / RoCE");
  EXPECT_EQ(choice(cluster_of("ascend-910a", 40), kSmall), "hierarchical (mesh, ring, ring) / latency");
  EXPECT_EQ(choice(cluster_of("ascend-910c", 1536), kLarge), "hierarchical (ring, nhr, ring) / HCCS");
  EXPECT_EQ(choice(cluster_of("a100-80g", 40), kLarge, CollectiveKind::all_to_all), "mesh / InfiniBand");
}

TEST(Choice, AForcedAlgorithmLeavesOtherKindsToTheAutomaticChoice) {
  Cluster cluster = cluster_of("ascend-910b3", 8);
  cluster.algorithm = Algorithm::nhr;
  EXPECT_EQ(choice(cluster, kLarge), "nhr / HCCS");
  EXPECT_EQ(choice(cluster, kLarge, CollectiveKind::all_to_all), "mesh / HCCS");
  EXPECT_EQ(choice(cluster, kLarge, CollectiveKind::shift), "direct / HCCS");
}

TEST(Choice, AnOversubscribedLeafBecomesTheLimit) {
  Cluster cluster = cluster_of("a100-80g", 128);
  cluster.oversubscription = 4;
  EXPECT_EQ(choice(cluster, kLarge, CollectiveKind::all_to_all), "mesh / InfiniBand leaf uplink");
}

}  // namespace
}  // namespace shardlab
