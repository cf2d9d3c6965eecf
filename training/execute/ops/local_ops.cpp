#include <algorithm>
#include <cstring>

#include "core/errors.h"
#include "kernels/elementwise.h"
#include "kernels/norm.h"
#include "kernels/rope.h"
#include "kernels/routing.h"
#include "training/execute/ops/op_kernels.h"

namespace shardlab {
namespace {

void fill_with_zeros(kernels::Matrix matrix) { std::memset(matrix.data, 0, bytes_of(matrix)); }

void copy(kernels::Matrix from, kernels::Matrix to) {
  if (from.dtype != to.dtype) return kernels::convert(from, to);
  std::memcpy(to.data, from.data, bytes_of(from));
}

/// A norm may treat each head of a row apart. Its statistics have one pair for each.
void run_norm_op(const OpContext& c) {
  const auto& spec = c.op.get<attr::Norm>();
  const kernels::Matrix stats = (c.op.kind == OpKind::norm ? c.out(1) : c.in(2)).with_cols(2);
  const auto by_head = [&](kernels::Matrix x) { return x.with_cols(x.elements() / stats.rows); };
  if (c.op.kind == OpKind::norm) {
    kernels::normalize(spec.kind, static_cast<float>(spec.eps), by_head(c.in(0)), c.in(1), c.in(2), by_head(c.out(0)),
                       stats);
  } else if (c.op.kind == OpKind::norm_backward) {
    kernels::normalize_backward(spec.kind, by_head(c.in(0)), by_head(c.in(1)), stats, c.in(3), by_head(c.out(0)));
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

void run_rope(const OpContext& c) {
  const auto& rotary = c.op.get<attr::Rotary>();
  const std::vector<float>& table = c.workload.rotations.at(rotary);
  const auto rotate = [&](std::span<const std::int32_t> positions) {
    kernels::rotate(c.in(0), kernels::matrix_of(table.data(), std::ssize(table) / rotary.head_dim, rotary.head_dim),
                    positions, {rotary.head_dim}, c.op.inverse, c.out(0));
  };
  if (rotary.tile_rows > 0) return rotate(places_in_tiles(c, rotary.tile_rows));
  rotate(c.positions.by_row);
}

void tally_imbalance(const OpContext& c) {
  if (c.op.phase != Phase::forward) return;
  const ExpertCounts counts = c.expert_counts();
  int64_t total = 0;
  int64_t busiest_card = 0;
  int64_t busiest_expert = 0;
  for (int rank = 0; rank < counts.holders(); ++rank) {
    total += counts.rows_of_rank(rank);
    busiest_card = std::max(busiest_card, counts.rows_of_rank(rank));
    for (int64_t expert = 0; expert < c.program().local_experts; ++expert) {
      busiest_expert = std::max(busiest_expert, counts.rows_of_expert(rank, expert));
    }
  }
  c.routing.cards += static_cast<double>(busiest_card * counts.holders()) / static_cast<double>(total);
  c.routing.experts += static_cast<double>(busiest_expert * c.operands.counts.cols) / static_cast<double>(total);
  ++c.routing.routings;
}

/// An op with counts has only the rows of this card's experts, so their slots start at 0.
std::vector<std::int32_t> slots_in(const OpContext& c, std::size_t input) {
  const std::span<const std::int32_t> all = ids_of(c.in(input));
  std::vector<std::int32_t> slots(all.begin(), all.end());
  if (c.op.counts == kNoTensor) return slots;
  const ExpertCounts counts = c.expert_counts();
  int64_t first = 0;
  for (int holder = 0; holder < counts.rank(); ++holder) first += counts.rows_of_rank(holder);
  for (std::int32_t& slot : slots) slot -= static_cast<std::int32_t>(first);
  return slots;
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
    case OpKind::activation: return kernels::activate(c.op.get<attr::Activation>().function, c.in(0), c.out(0));
    case OpKind::activation_backward:
      return kernels::activate_backward(c.op.get<attr::Activation>().function, c.in(0), c.in(1), c.out(0));
    case OpKind::swiglu: return kernels::swiglu(c.in(0), c.in(1), c.out(0));
    case OpKind::swiglu_backward: return kernels::swiglu_backward(c.in(0), c.in(1), c.in(2), c.out(0), c.out(1));
    case OpKind::rope: return run_rope(c);
    case OpKind::add_row:
    case OpKind::multiply_row:
    case OpKind::row_gradient: return run_row_op(c);
    case OpKind::norm:
    case OpKind::norm_backward:
    case OpKind::norm_weight_gradient: return run_norm_op(c);
    case OpKind::merge_attention:
      return kernels::merge_attention({c.in(0), c.in(1)}, {c.in(2), c.in(3)}, c.out(0), c.out(1));
    case OpKind::route:
      return kernels::route(c.in(0), c.op.get<attr::Router>().normalize_top_k,
                            {c.out(0), ids_of(c.out(1)), ids_of(c.out(2)), ids_of(c.out(3))});
    case OpKind::route_backward:
      return kernels::route_backward(c.in(0), c.in(1), ids_of(c.in(2)), c.op.get<attr::Router>().normalize_top_k,
                                     c.out(0));
    case OpKind::read_counts: return tally_imbalance(c);
    case OpKind::dispatch: return kernels::dispatch(c.in(0), slots_in(c, 1), c.out(0));
    case OpKind::combine: return kernels::combine(c.in(0), c.in(1), slots_in(c, 2), c.out(0));
    case OpKind::combine_backward:
      return kernels::combine_backward(c.in(0), c.in(1), c.in(2), slots_in(c, 3), c.out(0), c.out(1));
    case OpKind::decide: return c.control.decide(values_of(c.in(0)));
    case OpKind::linear: return ops::linear(c);
    case OpKind::linear_input_gradient: return ops::linear_input_gradient(c);
    case OpKind::linear_weight_gradient: return ops::linear_weight_gradient(c);
    case OpKind::head_scores: return ops::head_scores(c);
    case OpKind::head_mix: return ops::head_mix(c);
    case OpKind::head_mix_transposed: return ops::head_mix_transposed(c);
    case OpKind::softmax: return ops::softmax(c);
    case OpKind::softmax_backward: return ops::softmax_backward(c);
    case OpKind::attention: return ops::attention(c);
    case OpKind::attention_backward: return ops::attention_backward(c);
    case OpKind::transpose: return ops::transpose(c);
    case OpKind::repeat_heads: return ops::repeat_heads(c);
    case OpKind::order_tokens: return ops::order_tokens(c);
    case OpKind::chunked_loss: return ops::chunked_loss(c);
    case OpKind::load_tokens: return ops::load_tokens(c);
    case OpKind::load_targets: return ops::load_targets(c);
    case OpKind::embed: return ops::embed(c);
    case OpKind::embed_gradient: return ops::embed_gradient(c);
    case OpKind::add_positions: return ops::add_positions(c);
    case OpKind::positions_gradient: return ops::positions_gradient(c);
    case OpKind::take_scored: return ops::take_scored(c);
    case OpKind::logit_stats: return ops::logit_stats(c);
    case OpKind::cross_entropy: return ops::cross_entropy(c);
    case OpKind::cross_entropy_backward: return ops::cross_entropy_backward(c);
    case OpKind::load_patches: return ops::load_patches(c);
    case OpKind::merge_patches: return ops::merge_patches(c);
    case OpKind::place_images: return ops::place_images(c);
    case OpKind::clear_images: return ops::clear_images(c);
    case OpKind::take_images: return ops::take_images(c);
    case OpKind::initialise: return ops::initialise(c);
    case OpKind::initialise_moments: return ops::initialise_moments(c);
    case OpKind::square_sum: return ops::square_sum(c);
    case OpKind::adamw: return ops::adamw(c);
    case OpKind::all_reduce:
    case OpKind::reduce_scatter:
    case OpKind::all_gather:
    case OpKind::all_to_all:
    case OpKind::shift:
    case OpKind::send:
    case OpKind::receive: fail("{} involves other cards", name_of(c.op.kind));
  }
}

}  // namespace shardlab
