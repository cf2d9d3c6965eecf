#include "program/mesh.h"

#include <gmock/gmock.h>

#include <algorithm>

namespace shardlab {
namespace {

using ::testing::ElementsAre;

constexpr MeshShape kShape{.tensor = 2, .context = 2, .data = 2, .pipeline = 3, .expert = 2, .shard = 4};

TEST(Mesh, NumbersTensorRanksFastestAndStagesSlowest) {
  const Mesh mesh(kShape);
  EXPECT_EQ(mesh.cards(), 24);
  EXPECT_THAT(mesh.members(Group::tensor, 11), ElementsAre(10, 11));
  EXPECT_THAT(mesh.members(Group::context, 11), ElementsAre(9, 11));
  EXPECT_THAT(mesh.members(Group::shard, 11), ElementsAre(9, 11, 13, 15));
  EXPECT_THAT(mesh.members(Group::expert_shard, 11), ElementsAre(11, 15));
  EXPECT_THAT(mesh.members(Group::embedding, 19), ElementsAre(3, 19));
}

TEST(Mesh, FollowsAnotherOrderOfAxes) {
  MeshShape shape = kShape;
  shape.order = {Axis::pipeline, Axis::data, Axis::context, Axis::tensor};
  const Mesh mesh(shape);
  EXPECT_THAT(mesh.members(Group::tensor, 1), ElementsAre(1, 13));
  EXPECT_THAT(mesh.members(Group::shard, 1), ElementsAre(1, 7, 4, 10));
}

TEST(Mesh, GroupsOfAKindHoldEachCardOnceAtItsRank) {
  const Mesh mesh(kShape);
  for (std::size_t kind = 0; kind < kGroups; ++kind) {
    const auto group = static_cast<Group>(kind);
    std::vector<int> seen(mesh.cards());
    for (const std::vector<int>& cards : mesh.all_groups(group)) {
      for (int rank = 0; rank < std::ssize(cards); ++rank) {
        ++seen[cards[rank]];
        EXPECT_EQ(mesh.rank(group, cards[rank]), rank);
        EXPECT_EQ(mesh.member(group, cards[0], rank), cards[rank]);
      }
    }
    for (int card = 0; card < mesh.cards(); ++card) {
      const bool left_out = group == Group::embedding && mesh.coordinate(Axis::pipeline, card) == 1;
      EXPECT_EQ(seen[card], left_out ? 0 : 1) << name_of(group);
    }
  }
}

void expect_even_strides_hold(const Mesh& mesh) {
  for (std::size_t kind = 0; kind < kGroups; ++kind) {
    const auto group = static_cast<Group>(kind);
    const std::optional<int> stride = mesh.even_stride(group);
    if (!stride) continue;
    const int size = mesh.size(group);
    std::vector<std::vector<int>> strided;
    for (int card = 0; card < mesh.cards(); ++card) {
      if (card / *stride % size != 0) continue;
      std::vector<int>& cards = strided.emplace_back();
      for (int rank = 0; rank < size; ++rank) cards.push_back(card + rank * *stride);
    }
    ASSERT_EQ(mesh.all_groups(group), strided) << name_of(group);
  }
}

TEST(Mesh, AnEvenStrideGivesTheSameGroupsInEveryOrderOfAxes) {
  for (MeshShape shape :
       {kShape, MeshShape{.tensor = 4, .data = 6, .pipeline = 2, .expert = 2, .shard = 3, .kv_copies = 2},
        MeshShape{.tensor = 2, .context = 4, .data = 3, .expert = 2, .shard = 6, .regather = 3},
        MeshShape{.tensor = 3, .context = 4, .pipeline = 2, .expert = 2, .shard = 4, .regather = 2}}) {
    std::ranges::sort(shape.order);
    do {
      expect_even_strides_hold(Mesh(shape));
    } while (std::ranges::next_permutation(shape.order).found);
  }
}

TEST(Mesh, InTheUsualOrderOnlyTheEmbeddingsGroupsLackAnEvenStride) {
  const Mesh mesh(kShape);
  for (std::size_t kind = 0; kind < kGroups; ++kind) {
    const auto group = static_cast<Group>(kind);
    EXPECT_EQ(mesh.even_stride(group).has_value(), group != Group::embedding) << name_of(group);
  }
}

}  // namespace
}  // namespace shardlab
