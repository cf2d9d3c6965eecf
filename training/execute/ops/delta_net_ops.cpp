// The ops of Gated DeltaNet that look across tokens. They have whole sequences, and start afresh at each sample.
#include "kernels/convolution.h"
#include "kernels/delta_rule.h"
#include "training/execute/ops/op_kernels.h"

namespace shardlab::ops {

void convolve(const OpContext& c) {
  const bool is_forward = c.op.kind == OpKind::convolve;
  const int64_t channels = c.in(0).cols;
  const auto own = [&](kernels::Matrix all) {
    return all.row_range(first_of_own_heads(c, all.rows, channels), channels);
  };
  const kernels::Matrix weight = own(c.in(is_forward ? 1 : 2));
  for (const RowRun& run : c.positions.sample_runs) {
    if (is_forward) {
      kernels::convolve(run.of(c.in(0)), weight, run.of(c.out(0)));
    } else if (c.op.kind == OpKind::convolve_backward) {
      kernels::convolve_backward(run.of(c.in(0)), run.of(c.in(1)), weight, run.of(c.out(0)));
    } else {
      kernels::accumulate_convolution_gradient(run.of(c.in(0)), run.of(c.in(1)), weight, own(c.updated(0)));
    }
  }
}

void delta_rule(const OpContext& c) {
  for (const RowRun& run : c.positions.sample_runs) {
    const auto in = [&](std::size_t index) { return run.of(c.in(index)); };
    const auto out = [&](std::size_t index) { return run.of(c.out(index)); };
    const kernels::DeltaInputs inputs{in(0), in(1), in(2), in(3), in(4)};
    if (c.op.kind == OpKind::delta_rule) {
      kernels::delta_rule(inputs, out(0), out(1));
    } else {
      kernels::delta_rule_backward(inputs, in(5), in(6), {out(0), out(1), out(2), out(3), out(4)});
    }
  }
}

}  // namespace shardlab::ops
