// In round k each member sends to all of the row k ahead, and in the first round to its own row as well. With one row
// that is the mesh, a + nb/p with a link to each. With one column it is the pairwise exchange, (p - 1)(a + nb/p).
#include <algorithm>

#include "collectives/algorithms/algorithms.h"

namespace shardlab {

Steps all_to_all_steps(Grid grid, int member) {
  const auto add_row = [&](std::vector<Move>& moves, int row) {
    const int first = wrap(row, grid.rows) * grid.columns;
    moves.reserve(moves.size() + grid.columns);
    for (int peer = first; peer < first + grid.columns; ++peer) {
      if (peer != member) moves.push_back({.peer = peer, .first = peer});
    }
  };
  const int row = member / grid.columns;
  Steps steps(std::max(1, grid.rows - 1));
  for (int distance = 0; distance < grid.rows; ++distance) {
    Step& step = steps[std::max(0, distance - 1)];
    add_row(step.sends, row + distance);
    add_row(step.receives, row - distance);
  }
  return steps;
}

}  // namespace shardlab
