// Each column gathers across the islands, and then each row gathers the columns inside its island. So reductions go
// inside first, and the slow links carry one column's share of the buffer each.
#include <utility>

#include "collectives/algorithms/algorithms.h"
#include "core/errors.h"

namespace shardlab {
namespace {

template <typename Rewrite>
void rewrite_moves(Step& step, Rewrite rewrite) {
  for (Move& move : step.sends) move = rewrite(move);
  for (Move& move : step.receives) move = rewrite(move);
}

}  // namespace

Steps hierarchical_steps(Grid grid, int member, FlatAlgorithm inside, FlatAlgorithm across) {
  const int row = member / grid.columns;
  const int column = member % grid.columns;

  Steps steps = across(grid.rows, row);
  for (Step& step : steps) {
    step.shift *= grid.columns;
    rewrite_moves(step, [&](const Move& move) {
      return Move{move.peer * grid.columns + column, move.first * grid.columns + column, move.count,
                  move.stride * grid.columns};
    });
  }
  for (Step& step : inside(grid.columns, column)) {
    rewrite_moves(step, [&](const Move& move) {
      ensure(move.count == 1, "inside an island, a move carries one column");
      return Move{row * grid.columns + move.peer, move.first, grid.rows, grid.columns};
    });
    steps.push_back(std::move(step));
  }
  return steps;
}

}  // namespace shardlab
