// HCCL's pipeline. Each column is a ring across the s islands, and while a member passes a chunk along it, it also
// gives that chunk to the rest of its row. With T = a + nb/p on each kind of link, that costs (s - 1) max(T_out, T_in)
// + T_in.
#include "collectives/algorithms/algorithms.h"

namespace shardlab {
namespace {

/// A member's row shares the chunks that came from row `origin`.
Step share_in_row(Grid grid, int member, int origin) {
  const int column = member % grid.columns;
  Step step;
  for (int other = 0; other < grid.columns; ++other) {
    if (other == column) continue;
    const int peer = member - column + other;
    step.sends.push_back({.peer = peer, .first = origin * grid.columns + column});
    step.receives.push_back({.peer = peer, .first = origin * grid.columns + other});
  }
  return step;
}

}  // namespace

Steps pipeline_steps(Grid grid, int member) {
  const int members = grid.rows * grid.columns;
  const int row = member / grid.columns;
  const int previous = wrap(member - grid.columns, members);

  Step overlapped = share_in_row(grid, member, row);
  overlapped.sends.push_back({.peer = wrap(member + grid.columns, members), .first = member});
  overlapped.receives.push_back({.peer = previous, .first = previous});
  overlapped.repeats = grid.rows - 1;
  overlapped.shift = -grid.columns;
  return {overlapped, share_in_row(grid, member, wrap(row + 1, grid.rows))};
}

}  // namespace shardlab
