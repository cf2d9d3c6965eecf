// Groups that are worked out from their stride, against the same groups listed card by card.
#include "collectives/algorithms/groups.h"

#include <gtest/gtest.h>

#include "tests/hardware/test_card.h"

namespace shardlab {
namespace {

/// Everything that the algorithms and the cost models can ask.
std::vector<int> answers(const Groups& groups, int cards) {
  std::vector<int> all = {groups.count(), groups.size(), groups.shapes(), groups.has(-1), groups.has(cards)};
  for (int shape = 0; shape < groups.shapes(); ++shape) all.push_back(groups.group_of_shape(shape));
  for (int card = 0; card < cards; ++card) {
    const Member member = groups.member_on(card);
    const Locality locality = groups.locality(member.group);
    all.insert(all.end(), {member.group, member.index, groups.card_of(member), groups.rank_of(member),
                           groups.index_of(member.group, member.index), groups.shape_of(member.group), locality.island,
                           locality.node, locality.supernode, locality.far_distance});
  }
  return all;
}

void expect_every_stride_equals_its_list(const Cluster& cluster) {
  const Topology topology(cluster);
  const int cards = cluster.cards;
  for (int size = 1; size <= cards; ++size) {
    for (int stride = 1; size * stride <= cards; ++stride) {
      if (cards % (size * stride) != 0) continue;
      SCOPED_TRACE(::testing::Message() << size << " of " << cards << " cards, " << stride << " apart");
      const Groups listed(topology, strided_groups(cards, size, stride));
      const Groups strided(topology, StridedGroups{size, stride});
      ASSERT_EQ(strided.representative_pods(), listed.representative_pods());
      ASSERT_EQ(answers(strided, cards), answers(listed, cards));
    }
  }
}

TEST(StridedGroups, EqualTheirListOnEveryWiring) {
  for (const auto& links : test_wirings()) {
    for (const int cards_per_node : {6, 8}) {
      for (const int cards : {4, 90, 420, 768}) {
        expect_every_stride_equals_its_list(test_cluster(cards, cards_per_node, links));
      }
    }
  }
}

TEST(StridedGroups, EqualTheirListWhereLeavesAndSupernodesDoNotLineUp) {
  for (const auto& links : test_wirings()) {
    Cluster cluster = test_cluster(720, 4, links);
    cluster.oversubscription = 2;
    cluster.card.network.nodes_per_leaf = 5;
    expect_every_stride_equals_its_list(cluster);
  }
}

TEST(StridedGroups, NeedNoListOfTheCards) {
  // A list of these would take over 20 GiB.
  constexpr int kCards = 1 << 30;
  const Topology topology(test_cluster(kCards));
  EXPECT_EQ(Groups(topology, StridedGroups{8, 1}).representative_pods(), std::vector{0});
  EXPECT_EQ(Groups(topology, StridedGroups{kCards, 1}).representative_pods(), (std::vector{0, 8, kCards - 8}));
  EXPECT_EQ(Groups(topology, StridedGroups{2, kCards / 2}).representative_pods(), (std::vector{0, kCards / 2}));
}

TEST(StridedGroups, MustTileTheCluster) {
  EXPECT_THROW(Groups(Topology(test_cluster(16)), StridedGroups{3, 2}), std::logic_error);
}

}  // namespace
}  // namespace shardlab
