// Each member sends its chunk to all the others at once. With a link to each, that costs a + nb/p.
#include "collectives/algorithms/algorithms.h"

namespace shardlab {

Steps mesh_steps(int members, int member) {
  if (members == 1) return {};
  Step step;
  for (int peer = 0; peer < members; ++peer) {
    if (peer == member) continue;
    step.sends.push_back({.peer = peer, .first = member});
    step.receives.push_back({.peer = peer, .first = peer});
  }
  return {step};
}

}  // namespace shardlab
