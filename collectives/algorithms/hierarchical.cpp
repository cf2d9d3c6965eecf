// The farthest level gathers first, and then each nearer one shares what its members have gathered. So reductions go
// inside first, and each card's slow link carries only its own share of the buffer. The cost is the levels' sum.
#include <ranges>

#include "collectives/algorithms/algorithms.h"
#include "core/errors.h"

namespace shardlab {
namespace {

Steps flat_steps(Level level, int member) {
  switch (level.algorithm) {
    case Algorithm::mesh: return mesh_steps(level.size, member);
    case Algorithm::ring: return ring_steps(level.size, member);
    case Algorithm::halving_doubling: return halving_doubling_steps(level.size, member);
    case Algorithm::nhr: return nhr_steps(level.size, member);
    case Algorithm::bruck: return bruck_steps(level.size, member);
    case Algorithm::pairwise: return pairwise_steps(level.size, member);
    default: fail("{} cannot be one level of a hierarchy", name_of(level.algorithm));
  }
}

/// Where one level's members lie among all.
struct Placement {
  int first = 0;
  int spacing = 1;
  int span = 1;  ///< the spacing times the level's size
  int runs = 1;  ///< of that span among all members; each has given this level's members a chunk

  [[nodiscard]] std::vector<Move> place(const std::vector<Move>& moves) const {
    std::vector<Move> placed;
    for (const Move& move : moves) {
      const int peer = first + move.peer * spacing;
      const auto chunk = [&](int index) { return wrap(first + (move.first + index * move.stride) * spacing, span); };
      if (runs == 1) {
        placed.push_back({peer, chunk(0), move.count, move.stride * spacing});
        continue;
      }
      for (int index = 0; index < move.count; ++index) placed.push_back({peer, chunk(index), runs, span});
    }
    return placed;
  }
};

}  // namespace

Steps hierarchical_steps(const Levels& levels, int member) {
  if (levels.size() == 1) return flat_steps(levels[0], member);
  int span = 1;
  for (const Level& level : levels) span *= level.size;

  Steps steps;
  int runs = 1;
  for (const Level& level : std::views::reverse(levels)) {
    const int spacing = span / level.size;
    const Placement placement{member - member % span + member % spacing, spacing, span, runs};
    for (const Step& step : flat_steps(level, member % span / spacing)) {
      steps.push_back(
          {placement.place(step.sends), placement.place(step.receives), step.repeats, step.shift * spacing});
    }
    runs *= level.size;
    span = spacing;
  }
  return steps;
}

}  // namespace shardlab
