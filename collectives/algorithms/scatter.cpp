// The root scatters the buffer over its nearest level, and those members scatter their parts over the next, so that all
// the root's neighbours send over the slow links. On one level with a link to each, that costs a + nb/p.
#include "collectives/algorithms/algorithms.h"

namespace shardlab {

Steps scatter_steps(const Levels& levels, int root, int member) {
  int members = 1;
  for (const Level& level : levels) members *= level.size;

  Steps steps;
  int spacing = 1;
  for (const Level& level : levels) {
    const int span = spacing * level.size;
    Step& step = steps.emplace_back();
    const int first = member - member % span + member % spacing;
    const int sender = first + root % span / spacing * spacing;
    const auto share_of = [&](int owner, int peer) { return Move{peer, owner % span, members / span, span}; };
    if (member / span == root / span) {
      if (member != sender) step.receives.push_back(share_of(member, sender));
      for (int peer = first; member == sender && peer < first + span; peer += spacing) {
        if (peer != member) step.sends.push_back(share_of(peer, peer));
      }
    }
    spacing = span;
  }
  return steps;
}

}  // namespace shardlab
