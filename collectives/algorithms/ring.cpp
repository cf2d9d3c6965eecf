// Each member passes to the next the chunk that it last received. That costs (p - 1)(a + nb/p).
#include "collectives/algorithms/algorithms.h"

namespace shardlab {

Steps ring_steps(int members, int member) {
  if (members == 1) return {};
  const int next = wrap(member + 1, members);
  const int previous = wrap(member - 1, members);
  return {{.sends = {{.peer = next, .first = member}},
           .receives = {{.peer = previous, .first = previous}},
           .repeats = members - 1,
           .shift = -1}};
}

}  // namespace shardlab
