// HCCL's nonuniform hierarchical ring. The distance to the peer halves in each round while the data doubles, so most of
// it goes to near neighbours. For any p that costs ceil(log2 p) a + (p - 1) nb/p.
#include <bit>

#include "collectives/algorithms/algorithms.h"

namespace shardlab {

Steps nhr_steps(int members, int member) {
  Steps steps;
  for (auto distance = static_cast<int>(std::bit_floor(members - 1U)); distance > 0; distance /= 2) {
    const int count = (members - 1 + distance) / (2 * distance);
    const int behind = wrap(member - distance, members);
    steps.push_back({.sends = {{wrap(member + distance, members), member, count, -2 * distance}},
                     .receives = {{behind, behind, count, -2 * distance}}});
  }
  return steps;
}

}  // namespace shardlab
