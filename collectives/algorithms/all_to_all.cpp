// In round k each member sends to all of the row k ahead, and in the first round to its own row as well. With one row
// that is the mesh, a + nb/p with a link to each. With one column it is the pairwise exchange, (p - 1)(a + nb/p).
#include <algorithm>

#include "collectives/algorithms/algorithms.h"

namespace shardlab {

Steps all_to_all_steps(Grid grid, int far, int member) {
  const auto add_row = [&](std::vector<Move>& moves, int row) {
    const int first = wrap(row, grid.rows) * grid.columns;
    moves.reserve(moves.size() + grid.columns);
    for (int peer = first; peer < first + grid.columns; ++peer) {
      if (peer != member) moves.push_back({.peer = peer, .first = peer});
    }
  };
  const int row = member / grid.columns;
  const int far_rows = 1 + (far + grid.columns - 1) / grid.columns;
  Steps steps(1);
  for (int distance = 0; distance < grid.rows; distance += steps.back().repeats) {
    Step& step = distance < 2 ? steps[0] : steps.emplace_back();
    add_row(step.sends, row + distance);
    add_row(step.receives, row - distance);
    if (distance == far_rows) {
      step.repeats = std::max(1, grid.rows - 2 * far_rows + 1);
      step.rotation = grid.columns;
    }
  }
  return steps;
}

}  // namespace shardlab
