#include "training/search/balance.h"

#include <gmock/gmock.h>

namespace shardlab::search {
namespace {

using ::testing::ElementsAre;

TEST(Balance, CountsTheEmbeddingAndTheHeadAsTheLayersThatTheyTake) {
  const PartSeconds parts{.before = 1, .layers = std::vector(14, 1.0), .after = 1};
  EXPECT_THAT(balanced_chunks({.pp = 4}, parts, 1), ElementsAre(3, 4, 4, 3));
  EXPECT_THAT(balanced_chunks({.pp = 4, .vpp = 2}, parts, 1), ElementsAre(1, 2, 2, 2, 2, 2, 2, 1));
}

TEST(Balance, LeavesAHeavyHeadAloneInItsChunkIfItMay) {
  const PartSeconds parts{.layers = std::vector(9, 1.0), .after = 3};
  const Plan plan{.pp = 2, .schedule = PipelineSchedule::dualpipev};
  EXPECT_THAT(balanced_chunks(plan, parts, 0), ElementsAre(3, 3, 3, 0));
  EXPECT_THAT(balanced_chunks(plan, parts, 1), ElementsAre(2, 3, 3, 1));
}

TEST(Balance, GivesAStageMoreOfTheLayersThatAreQuick) {
  EXPECT_THAT(balanced_chunks({.pp = 3}, {.layers = {1, 1, 1, 1, 4, 4}}, 1), ElementsAre(4, 1, 1));
}

}  // namespace
}  // namespace shardlab::search
