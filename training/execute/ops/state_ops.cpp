// The ops that create and update a bucket's training state.
#include <algorithm>
#include <cmath>

#include "kernels/elementwise.h"
#include "training/execute/ops/op_context.h"

namespace shardlab {
namespace {

void initialise(const OpContext& c) {
  const Bucket& bucket = c.program().buckets[c.op.bucket];
  for (const kernels::Matrix& output : c.operands.outputs) {
    const int64_t first = output.cols == bucket.elements ? 0 : slice_start(c.program(), bucket, c.card);
    const std::vector<float> values =
        c.workload.initial_weights.read(c.program(), {c.card, c.op.bucket, c.site.layer}, first, output.cols);
    kernels::convert(kernels::matrix_of(values.data(), 1, output.cols), output);
  }
}

void initialise_moments(const OpContext& c) {
  const WholeState* restored = c.workload.restored;
  for (const int i : {0, 1}) kernels::fill_zero(c.out(i));
  if (restored == nullptr || restored->progress.updates == 0) return;
  for (const SliceRun& run : runs_of_slice(c.program(), {c.card, c.op.bucket, c.site.layer})) {
    const WholeParameter& whole = restored->parameters.at(run.patch.name);
    std::vector<float> values(run.count);
    for (const int moment : {0, 1}) {
      const std::vector<float>& saved = moment == 0 ? whole.means : whole.variances;
      for (int64_t i = 0; i < run.count; ++i) values[i] = saved[run.patch.global_offset(run.in_patch + i)];
      kernels::convert(kernels::matrix_of(values.data(), 1, run.count),
                       c.out(moment).col_range(run.in_slice, run.count));
    }
  }
}

/// Every card reports an overflow, but only one of those that hold a slice adds it to the norm.
void add_to_norm(const OpContext& c) {
  const std::span<float> totals = values_of(c.updated(0));
  const double squares = kernels::sum_of_squares(c.in(0)) / (c.control.loss_scale() * c.control.loss_scale());
  if (!std::isfinite(squares) || c.control.overflow_flag()) {
    totals[kOverflowTotal] = 1;
  } else if (counts_slice(c.program(), c.program().buckets[c.op.bucket], c.card)) {
    totals[kSquaredNormTotal] += static_cast<float>(squares);
  }
}

void adamw(const OpContext& c) {
  const Bucket& bucket = c.program().buckets[c.op.bucket];
  const int64_t start = slice_start(c.program(), bucket, c.card);
  for (const int index : bucket.parameters) {
    const Parameter& parameter = c.program().parameters[index];
    const int64_t first = std::max<int64_t>(0, parameter.offset - start);
    const int64_t end =
        std::min(c.in(0).cols, parameter.offset + c.program().tensors[parameter.weight].elements({}) - start);
    if (first >= end) continue;
    kernels::AdamWStep step = c.control.adamw();
    step.is_fused = c.workload.scenario.plan.fuse_update;
    if (!parameter.decays()) step.weight_decay = 0;
    const auto part = [&](kernels::Matrix slice) { return slice.col_range(first, end - first); };
    kernels::adamw(step, part(c.in(0)), part(c.updated(0)), part(c.updated(1)), part(c.updated(2)));
  }
  if (c.updated(3).present()) kernels::convert(c.updated(0), c.updated(3));
}

}  // namespace

void run_state_op(const OpContext& context) {
  switch (context.op.kind) {
    case OpKind::initialise: return initialise(context);
    case OpKind::initialise_moments: return initialise_moments(context);
    case OpKind::square_sum: return add_to_norm(context);
    case OpKind::decide: return context.control.decide(values_of(context.in(0)));
    default: return adamw(context);
  }
}

}  // namespace shardlab
