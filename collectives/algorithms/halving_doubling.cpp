// Members 1, 2, 4, ... apart swap all that they hold (Thakur et al., 2005; RHD in HCCL). For p a power of two that
// costs log2 p a + (p - 1) nb/p. Otherwise each surplus member first hands its chunk to a neighbour, and at the end
// gets the rest of the buffer from it.
#include <algorithm>
#include <bit>

#include "collectives/algorithms/algorithms.h"

namespace shardlab {

Steps halving_doubling_steps(int members, int member) {
  const auto players = static_cast<int>(std::bit_floor(static_cast<unsigned>(members)));
  const int surplus = members - players;
  const auto member_of = [&](int player) { return player + std::min(player, surplus); };
  const bool paired = member < 2 * surplus;
  const bool plays = !paired || member % 2 == 0;
  const int player = paired ? member / 2 : member - surplus;

  Step hand_in;
  Step hand_back;
  if (paired) {
    const int resting = member | 1;
    (plays ? hand_in.receives : hand_in.sends).push_back({.peer = member ^ 1, .first = resting});
    (plays ? hand_back.sends : hand_back.receives)
        .push_back({.peer = member ^ 1, .first = resting + 1, .count = members - 1});
  }

  Steps steps;
  if (surplus > 0) steps.push_back(hand_in);
  for (int held = 1; held < players; held *= 2) {
    Step& step = steps.emplace_back();
    if (!plays) continue;
    const auto holdings = [&](int holder) {
      const int first = holder - holder % held;
      return Move{member_of(player ^ held), member_of(first), member_of(first + held) - member_of(first)};
    };
    step.sends.push_back(holdings(player));
    step.receives.push_back(holdings(player ^ held));
  }
  if (surplus > 0) steps.push_back(hand_back);
  return steps;
}

}  // namespace shardlab
