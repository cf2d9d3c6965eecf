#include <cstring>

#include "core/errors.h"
#include "kernels/elementwise.h"
#include "kernels/norm.h"
#include "kernels/rope.h"
#include "training/execute/ops/activation.h"
#include "training/execute/ops/op_context.h"

namespace shardlab {
namespace {

void fill_with_zeros(kernels::Matrix matrix) { std::memset(matrix.data, 0, bytes_of(matrix)); }

void copy(kernels::Matrix from, kernels::Matrix to) {
  if (from.dtype != to.dtype) return kernels::convert(from, to);
  std::memcpy(to.data, from.data, bytes_of(from));
}

kernels::NormKind norm_kind(const OpContext& c) {
  return c.op.centres ? kernels::NormKind::layer : kernels::NormKind::rms;
}

/// A norm may treat each head of a row apart. Its statistics have one pair for each.
void run_norm_op(const OpContext& c) {
  const kernels::Matrix stats = (c.op.kind == OpKind::norm ? c.out(1) : c.in(2)).with_cols(2);
  const auto by_head = [&](kernels::Matrix x) { return x.with_cols(x.elements() / stats.rows); };
  if (c.op.kind == OpKind::norm) {
    const auto eps = static_cast<float>(c.workload.scenario.model.norm_eps);
    kernels::normalize(norm_kind(c), eps, by_head(c.in(0)), c.in(1), c.in(2), by_head(c.out(0)), stats);
  } else if (c.op.kind == OpKind::norm_backward) {
    kernels::normalize_backward(norm_kind(c), by_head(c.in(0)), by_head(c.in(1)), stats, c.in(3), by_head(c.out(0)));
  } else {
    kernels::accumulate_norm_gradients(by_head(c.in(0)), by_head(c.in(1)), stats, c.updated(0), c.updated(1));
  }
}

/// The row may be one head wide.
void run_row_op(const OpContext& c) {
  const int64_t width = (c.op.kind == OpKind::row_gradient ? c.updated(0) : c.in(1)).cols;
  const kernels::Matrix x = c.in(0).with_cols(width);
  if (c.op.kind == OpKind::add_row) return kernels::add_row(x, c.in(1), c.out(0).with_cols(width));
  if (c.op.kind == OpKind::multiply_row) return kernels::multiply_row(x, c.in(1), c.out(0).with_cols(width));
  kernels::accumulate_rows(x, c.in(1).with_cols(width), c.updated(0));
}

void rope(const OpContext& c) {
  const int64_t head_dim = c.program().head_dim_of(c.op);
  const auto rotate = [&](const std::vector<float>& table, std::span<const std::int32_t> positions) {
    kernels::rotate(c.in(0), kernels::matrix_of(table.data(), std::ssize(table) / head_dim, head_dim), positions,
                    c.op.inverse, c.out(0));
  };
  if (c.op.runs.rows > 0) return rotate(c.workload.patch_rotations, places_in_tiles(c));
  rotate(c.workload.rotations, c.positions.by_row);
}

}  // namespace

void run_local_op(const OpContext& c) {
  switch (c.op.kind) {
    case OpKind::move:
    case OpKind::release:
    case OpKind::reserve:
    case OpKind::overhead:
    case OpKind::wait: return;
    case OpKind::copy: return copy(c.in(0), c.op.outputs.empty() ? c.updated(0) : c.out(0));
    case OpKind::zeros: return fill_with_zeros(c.out(0));
    case OpKind::clear: return fill_with_zeros(c.updated(0));
    case OpKind::cast: return kernels::convert(c.in(0), c.out(0));
    case OpKind::add: return kernels::add(c.in(0), c.in(1), c.out(0));
    case OpKind::accumulate: return kernels::add(c.updated(0), c.in(0), c.updated(0));
    case OpKind::multiply: return kernels::multiply(c.in(0), c.in(1), c.out(0));
    case OpKind::activation: return kernels::activate(activation_of(c.op), c.in(0), c.out(0));
    case OpKind::activation_backward:
      return kernels::activate_backward(activation_of(c.op), c.in(0), c.in(1), c.out(0));
    case OpKind::swiglu: return kernels::swiglu(c.in(0), c.in(1), c.out(0));
    case OpKind::swiglu_backward: return kernels::swiglu_backward(c.in(0), c.in(1), c.in(2), c.out(0), c.out(1));
    case OpKind::rope: return rope(c);
    case OpKind::add_row:
    case OpKind::multiply_row:
    case OpKind::row_gradient: return run_row_op(c);
    case OpKind::norm:
    case OpKind::norm_backward:
    case OpKind::norm_weight_gradient: return run_norm_op(c);
    case OpKind::linear:
    case OpKind::linear_input_gradient:
    case OpKind::linear_weight_gradient: return run_linear_op(c);
    case OpKind::head_scores:
    case OpKind::head_mix:
    case OpKind::head_mix_transposed:
    case OpKind::softmax:
    case OpKind::softmax_backward:
    case OpKind::attention:
    case OpKind::attention_backward: return run_attention_op(c);
    case OpKind::merge_attention:
      return kernels::merge_attention({c.in(0), c.in(1)}, {c.in(2), c.in(3)}, c.out(0), c.out(1));
    case OpKind::transpose:
    case OpKind::repeat_heads: return run_layout_op(c);
    case OpKind::route:
    case OpKind::route_backward:
    case OpKind::read_counts:
    case OpKind::dispatch:
    case OpKind::combine:
    case OpKind::combine_backward: return run_expert_op(c);
    case OpKind::load_tokens:
    case OpKind::load_targets:
    case OpKind::embed:
    case OpKind::embed_gradient:
    case OpKind::add_positions:
    case OpKind::positions_gradient:
    case OpKind::take_scored:
    case OpKind::logit_stats:
    case OpKind::cross_entropy:
    case OpKind::cross_entropy_backward: return run_token_op(c);
    case OpKind::load_patches:
    case OpKind::merge_patches:
    case OpKind::place_images:
    case OpKind::clear_images:
    case OpKind::take_images: return run_image_op(c);
    case OpKind::initialise:
    case OpKind::initialise_moments:
    case OpKind::square_sum:
    case OpKind::decide:
    case OpKind::adamw: return run_state_op(c);
    default: fail("{} involves other cards", name_of(c.op.kind));
  }
}

}  // namespace shardlab
