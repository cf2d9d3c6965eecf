#include "training/resilience/corruption.h"

#include <limits>

#include "core/random.h"
#include "kernels/elementwise.h"

namespace shardlab {
namespace {

void set_first(kernels::Matrix matrix, float value) {
  kernels::convert(kernels::matrix_of(&value, 1, 1), matrix.block(0, 0, 1, 1));
}

/// Keyed by the place in the data, so that the batch is the same under any plan.
void randomise_tokens(const OpContext& c) {
  const Scenario& scenario = c.workload.scenario;
  const RandomStream random(scenario.train.seed, "bad batch");
  int64_t start = first_sequence(c) * scenario.train.seq + (c.op.kind == OpKind::load_targets ? 1 : 0);
  std::vector<std::int32_t> ids;
  for (; ids.size() < c.positions.by_row.size(); start += scenario.train.seq) {
    for (const std::int32_t position : c.positions.in_sequence) {
      ids.push_back(static_cast<std::int32_t>(random.bits(start + position) % scenario.model.vocab));
    }
  }
  store_ids(c, ids);
}

}  // namespace

void Corruption::after_op(const OpContext& c) {
  if (spoils_batch_ && (c.op.kind == OpKind::load_tokens || c.op.kind == OpKind::load_targets)) randomise_tokens(c);
  for (Target& target : targets_) {
    if (target.card != c.card || target.is_hit || c.site.layer == kNoLayer) continue;
    if (target.kind == FaultKind::nan_gradient && c.op.kind == OpKind::linear_weight_gradient) {
      set_first(c.updated(0), std::numeric_limits<float>::quiet_NaN());
      target.is_hit = true;
    } else if (target.kind == FaultKind::inf_activation && c.op.kind == OpKind::add) {
      set_first(c.out(0), std::numeric_limits<float>::infinity());
      target.is_hit = true;
    }
  }
}

}  // namespace shardlab
