#include <algorithm>

#include "kernels/routing.h"
#include "training/execute/ops/op_context.h"

namespace shardlab {
namespace {

void tally_imbalance(const OpContext& c) {
  if (c.op.phase != Phase::forward) return;
  const ExpertCounts counts = c.expert_counts();
  int64_t total = 0;
  int64_t busiest_card = 0;
  int64_t busiest_expert = 0;
  for (int rank = 0; rank < counts.ranks(); ++rank) {
    total += counts.rows_of_rank(rank);
    busiest_card = std::max(busiest_card, counts.rows_of_rank(rank));
    for (int64_t expert = 0; expert < c.program().local_experts; ++expert) {
      busiest_expert = std::max(busiest_expert, counts.rows_of_expert(rank, expert));
    }
  }
  c.routing.cards += static_cast<double>(busiest_card * counts.ranks()) / static_cast<double>(total);
  c.routing.experts += static_cast<double>(busiest_expert * c.operands.counts.cols) / static_cast<double>(total);
  ++c.routing.routings;
}

}  // namespace

void run_expert_op(const OpContext& c) {
  const bool normalize = c.workload.scenario.model.normalize_top_k;
  switch (c.op.kind) {
    case OpKind::route:
      return kernels::route(c.in(0), normalize, {c.out(0), ids_of(c.out(1)), ids_of(c.out(2)), ids_of(c.out(3))});
    case OpKind::route_backward: return kernels::route_backward(c.in(0), c.in(1), ids_of(c.in(2)), normalize, c.out(0));
    case OpKind::read_counts: return tally_imbalance(c);
    case OpKind::dispatch: return kernels::dispatch(c.in(0), ids_of(c.in(1)), c.out(0));
    case OpKind::combine: return kernels::combine(c.in(0), c.in(1), ids_of(c.in(2)), c.out(0));
    default: return kernels::combine_backward(c.in(0), c.in(1), c.in(2), ids_of(c.in(3)), c.out(0), c.out(1));
  }
}

}  // namespace shardlab
