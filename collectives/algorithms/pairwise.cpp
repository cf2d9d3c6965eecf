// In round k each member sends its own chunk to the member k ahead, so none ever has two senders. That costs
// (p - 1)(a + nb/p).
#include "collectives/algorithms/algorithms.h"

namespace shardlab {

Steps pairwise_steps(int members, int member) {
  Steps steps;
  for (int distance = 1; distance < members; ++distance) {
    const int behind = wrap(member - distance, members);
    steps.push_back({.sends = {{.peer = wrap(member + distance, members), .first = member}},
                     .receives = {{.peer = behind, .first = behind}}});
  }
  return steps;
}

}  // namespace shardlab
