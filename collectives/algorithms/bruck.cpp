// A member that holds the d chunks from its own onwards fetches the next d from the member d ahead (Bruck et al., 1997;
// NB in HCCL). For any p that moves the ring's bytes in ceil(log2 p) rounds: ceil(log2 p) a + (p - 1) nb/p.
#include <algorithm>

#include "collectives/algorithms/algorithms.h"

namespace shardlab {

Steps bruck_steps(int members, int member) {
  Steps steps;
  for (int held = 1; held < members; held *= 2) {
    const int count = std::min(held, members - held);
    const int ahead = wrap(member + held, members);
    steps.push_back({.sends = {{.peer = wrap(member - held, members), .first = member, .count = count}},
                     .receives = {{.peer = ahead, .first = ahead, .count = count}}});
  }
  return steps;
}

}  // namespace shardlab
