#include "training/search/space.h"

#include <gtest/gtest.h>

#include "tests/support/jobs.h"

namespace shardlab::search {
namespace {

using namespace shardlab::testing;

std::set<int> shard_groups(const shardlab::testing::Settings& settings) {
  const Scenario scenario = llama_7b_job(settings);
  std::set<int> sizes;
  for (const Sharding& sharding : Space(scenario, {}).shardings(scenario.plan, false)) {
    if (sharding.shard_group) sizes.insert(*sharding.shard_group);
  }
  return sizes;
}

TEST(Space, ShardsOverTheCopiesInOneNodeOrInEightWhateverANodeHolds) {
  EXPECT_EQ(shard_groups({"cluster.cards=256", "plan.tp=2"}), (std::set{8 / 2, 64 / 2}));
  // A node of 16 holds one copy, which leaves nothing to shard over.
  EXPECT_EQ(shard_groups({"cluster.card=ascend-910c", "cluster.cards=256", "plan.tp=16"}), std::set{128 / 16});
}

}  // namespace
}  // namespace shardlab::search
