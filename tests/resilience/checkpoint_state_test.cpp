#include <gmock/gmock.h>

#include "training/execute/state/training_state.h"

namespace shardlab {
namespace {

using ::testing::ElementsAre;

TEST(WholeState, PlacesRunsThatStartAndEndInsideRows) {
  // The left and right halves of a 2 x 4 matrix, and the right one cut after its first element.
  const Snapshot snapshot{.progress = {.step = 7},
                          .cards = {{0, {{"w", 2, 4, {0, 2, 0, 2}, 0, {0, 1, 4, 5}}}},
                                    {1, {{"w", 2, 4, {0, 2, 2, 2}, 0, {2}}}},
                                    {2, {{"w", 2, 4, {0, 2, 2, 2}, 1, {3, 6, 7}}}}}};
  const WholeState state = assemble(snapshot, *single_process());
  EXPECT_EQ(state.progress.step, 7);
  EXPECT_THAT(state.parameters.at("w").weights, ElementsAre(0, 1, 2, 3, 4, 5, 6, 7));
  EXPECT_TRUE(state.parameters.at("w").slots.empty());
}

TEST(WholeState, RejectsAShardThatLeavesItsParameter) {
  WholeState state;
  EXPECT_THROW(state.add({"w", 2, 2, {1, 2, 0, 2}, 0, {1}}), std::logic_error);
  EXPECT_THROW(state.add({"w", 2, 2, {0, 2, 0, 2}, 3, {1, 2}}), std::logic_error);
}

}  // namespace
}  // namespace shardlab
