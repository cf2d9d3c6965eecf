#include "app/microbench/collective_sweep.h"

#include <gtest/gtest.h>

#include <numeric>

#include "collectives/cost/communicator.h"
#include "frameworks/load.h"

namespace shardlab::microbench {
namespace {

int64_t wrong_after(int cards, const Collective& collective, const std::function<void(Rounds&)>& spoil_card_1) {
  const Topology topology(load_cluster("", {"cluster.cards=" + std::to_string(cards), "cluster.algorithm=ring"}));
  std::vector<int> group(cards);
  std::iota(group.begin(), group.end(), 0);
  const Communicator communicator(topology, {group});
  const auto rounds_of = [&](int card) {
    Rounds rounds = communicator.rounds(collective, card);
    if (card == 1) spoil_card_1(rounds);
    return rounds;
  };
  return count_wrong_elements(collective, topology, rounds_of, *single_process());
}

TEST(DataCheck, NoticesATransferThatIsAddedInsteadOfCopiedOrTheReverse) {
  const auto flip = [](Rounds& rounds) {
    for (Round& round : rounds) {
      if (round.receives.empty()) continue;
      round.receives.front().reduce = !round.receives.front().reduce;
      return;
    }
  };
  using Kind = CollectiveKind;
  for (const Kind kind :
       {Kind::all_reduce, Kind::reduce_scatter, Kind::all_gather, Kind::all_to_all, Kind::broadcast, Kind::shift}) {
    // A sum of 40 full terms would round in bf16.
    for (const int cards : {3, 40}) {
      const Collective collective{kind, int64_t{cards} * 7, DType::bf16};
      EXPECT_EQ(wrong_after(cards, collective, [](Rounds&) {}), 0) << static_cast<int>(kind);
      EXPECT_GT(wrong_after(cards, collective, flip), 0) << static_cast<int>(kind);
    }
  }
}

TEST(DataCheck, ACardThatNeverSendsIsAFaultAndNoHang) {
  EXPECT_THROW(wrong_after(3, {CollectiveKind::all_reduce, 9}, [](Rounds& rounds) { rounds.clear(); }),
               std::logic_error);
}

}  // namespace
}  // namespace shardlab::microbench
