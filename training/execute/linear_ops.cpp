#include "kernels/gemm.h"
#include "training/execute/activation.h"
#include "training/execute/op_context.h"
#include "training/execute/scratch.h"

namespace shardlab {
namespace {

using kernels::Layout;

void forward(const OpContext& c) {
  const kernels::Activation activation = activation_of(c.op);
  const kernels::Matrix pre_activation = activation == kernels::Activation::none ? kernels::Matrix{} : c.out(1);
  for (std::size_t i = 0; i < c.op.inputs.size() / 2; ++i) {
    kernels::gemm(Layout::nt, c.in(0), c.in(1 + 2 * i), c.out(i),
                  {.bias = c.in(2 + 2 * i), .activation = activation, .pre_activation = pre_activation});
  }
}

/// The weights act as one matrix, so their products are summed before the one rounding.
void input_gradient(const OpContext& c) {
  const std::size_t weights = c.op.inputs.size() / 2;
  const bool sums_apart = weights > 1 && c.out(0).dtype != DType::fp32;
  const kernels::Matrix sum = sums_apart ? accumulator_like(c.out(0)) : c.out(0);
  for (std::size_t i = 0; i < weights; ++i) {
    kernels::gemm(Layout::nn, c.in(2 * i), c.in(2 * i + 1), sum, {.accumulate = i > 0});
  }
  if (sums_apart) kernels::convert(sum, c.out(0));
}

void weight_gradient(const OpContext& c) {
  for (std::size_t i = 0; i < c.op.updates.size(); ++i) {
    kernels::gemm(Layout::tn, c.in(1 + i), c.in(0), c.updated(i), {.accumulate = true});
  }
}

}  // namespace

void run_linear_op(const OpContext& context) {
  if (context.op.kind == OpKind::linear) return forward(context);
  if (context.op.kind == OpKind::linear_input_gradient) return input_gradient(context);
  weight_gradient(context);
}

}  // namespace shardlab
