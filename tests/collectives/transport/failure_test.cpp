#include <gmock/gmock.h>

#include "collectives/transport/fabric.h"
#include "tests/collectives/transport/world.h"

namespace shardlab {
namespace {

// It ends the processes' work together, and GoogleTest cannot put a test last, so it has a launch of its own.
TEST(LastOfAll, AFailureOnOneProcessStopsThemAllWithItsMessage) {
  constexpr int kCards = 8;
  Fabric fabric(world(), kCards);
  std::optional<Failure> own;
  bool stopped = false;
  try {
    fabric.run([&](int card) {
      fabric.transport().send({card, kCards - 1, 0}, Payload(card == kCards - 1 ? 0 : 100'000));
      return card == kCards - 1 ? throw std::out_of_range("the last card") : CardProgress::waiting;
    });
  } catch (const StoppedByPeer&) {
    stopped = true;
  } catch (const std::out_of_range& error) {
    own = Failure{2, error.what()};
  }
  EXPECT_EQ(stopped, world().rank() + 1 < world().count());
  EXPECT_THAT(world().conclude(own), testing::Optional(testing::FieldsAre(2, "the last card")));
}

}  // namespace
}  // namespace shardlab
