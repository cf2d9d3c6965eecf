// Members 1, 2, 4, ... apart swap all that they hold (Thakur et al., 2005; RHD in HCCL). For p a power of two that
// costs log2 p a + (p - 1) nb/p. Otherwise each extra member first sends its chunk to a neighbour, and at the end
// receives the rest of the buffer from it.
#include <algorithm>
#include <bit>

#include "collectives/algorithms/algorithms.h"

namespace shardlab {

Steps halving_doubling_steps(int members, int member) {
  const auto active_count = static_cast<int>(std::bit_floor(static_cast<unsigned>(members)));
  const int extra_count = members - active_count;
  const auto member_of = [&](int active_index) { return active_index + std::min(active_index, extra_count); };
  const bool paired = member < 2 * extra_count;
  const bool is_active = !paired || member % 2 == 0;
  const int active_index = paired ? member / 2 : member - extra_count;

  Step fold_in;
  Step fold_out;
  if (paired) {
    const int extra = member | 1;
    (is_active ? fold_in.receives : fold_in.sends).push_back({.peer = member ^ 1, .first = extra});
    (is_active ? fold_out.sends : fold_out.receives)
        .push_back({.peer = member ^ 1, .first = extra + 1, .count = members - 1});
  }

  Steps steps;
  if (extra_count > 0) steps.push_back(fold_in);
  for (int held = 1; held < active_count; held *= 2) {
    Step& step = steps.emplace_back();
    if (!is_active) continue;
    const auto chunks_of = [&](int holder) {
      const int first = holder - holder % held;
      return Move{member_of(active_index ^ held), member_of(first), member_of(first + held) - member_of(first)};
    };
    step.sends.push_back(chunks_of(active_index));
    step.receives.push_back(chunks_of(active_index ^ held));
  }
  if (extra_count > 0) steps.push_back(fold_out);
  return steps;
}

}  // namespace shardlab
