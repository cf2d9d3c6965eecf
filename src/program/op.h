#pragma once

#include <vector>

#include "program/tensor.h"

namespace shardlab {

/// Operands are written as inputs -> outputs, with [tensors changed in place] and optional? ones.
enum class OpKind : std::uint8_t {
  // Bookkeeping
  move,          ///< x -> the same memory under another name
  release,       ///< frees its inputs
  wait,          ///< holds the compute stream until the ops of other streams are done with its inputs
  zeros,         ///< -> y
  clear,         ///< [x]
  load_tokens,   ///< -> ids
  load_targets,  ///< -> ids

  // Elementwise
  cast,                 ///< x -> y
  add,                  ///< a, b -> y
  accumulate,           ///< x [total]
  multiply,             ///< a, b -> y
  add_row,              ///< x, row -> y
  multiply_row,         ///< x, row -> y
  row_gradient,         ///< dy, x? [drow]
  activation,           ///< x -> y
  activation_backward,  ///< dy, x -> dx
  swiglu,               ///< gate, up -> y
  swiglu_backward,      ///< dy, gate, up -> dgate, dup
  rope,                 ///< x -> y

  norm,                  ///< x, gain?, bias? -> y, stats
  norm_backward,         ///< dy, x, stats, gain? -> dx
  norm_weight_gradient,  ///< dy, x, stats [dgain, dbias?]

  // One GEMM may serve several weights that read the same input.
  linear,                  ///< x, (weight, bias?)... -> y..., and the pre-activation under an epilogue
  linear_input_gradient,   ///< (dy, weight)... -> dx
  linear_weight_gradient,  ///< x, dy... [dweight...]

  embed,               ///< ids, table -> y
  embed_gradient,      ///< dy, ids [dtable]
  add_positions,       ///< x, table -> y
  positions_gradient,  ///< dy [dtable]

  // Unfused attention: three products for each head, whose gradients are the same three.
  head_scores,          ///< q, k -> q k^T
  head_mix,             ///< p, v -> p v
  head_mix_transposed,  ///< p, q -> p^T q, summed over the heads that share a KV head
  softmax,              ///< scores -> p
  softmax_backward,     ///< dp, p -> dscores
  attention,            ///< q, k, v -> out, lse
  attention_backward,   ///< q, k, v, out, lse, dout -> dq, dk, dv

  logit_stats,             ///< logits, targets -> stats
  cross_entropy,           ///< stats -> lse [totals]
  cross_entropy_backward,  ///< logits, targets, lse -> dlogits

  // Collectives take x -> y, or work in place on [the full buffer].
  all_reduce,
  reduce_scatter,
  all_gather,

  initialise,  ///< -> weights, master?
  square_sum,  ///< gradient [totals]
  decide,      ///< totals: the host reads them, and settles the clip factor, the loss scale and whether to update
  adamw,       ///< gradient [master, mean, variance, weights?]
};

/// Each group has a communication stream of its own.
enum class Stream : std::uint8_t { compute, communication, to_host, to_card, host };

enum class Phase : std::uint8_t { forward, recompute, input_gradient, weight_gradient, update };

enum class Nonlinearity : std::uint8_t { none, silu, gelu };

/// The columns of the `totals` tensor, which is summed over all cards once a step.
enum TotalsColumn : std::uint8_t { kLossTotal, kSquaredNormTotal, kOverflowTotal, kTotalsColumns };

struct Op {
  OpKind kind = OpKind::move;
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;  ///< allocated by this op
  std::vector<TensorId> updates;

  Group group = Group::self;
  Stream stream = Stream::compute;
  Phase phase = Phase::forward;
  Nonlinearity nonlinearity = Nonlinearity::none;
  bool inverse = false;  ///< rope turns backwards
  bool scaled = false;   ///< a head product is divided by sqrt(head_dim)
  int bucket = -1;       ///< whose state the op handles

  // Set by the lifetimes pass
  bool reuses_input = false;    ///< the first output takes over the memory of the first input
  std::vector<TensorId> frees;  ///< after the op
};

std::string_view name_of(OpKind kind);

constexpr bool is_collective(OpKind kind) {
  return kind == OpKind::all_reduce || kind == OpKind::reduce_scatter || kind == OpKind::all_gather;
}

/// Calls visit(id) for each tensor that must exist before the op.
template <typename Visit>
void for_each_use(const Op& op, Visit visit) {
  for (const auto* list : {&op.inputs, &op.updates}) {
    for (const TensorId id : *list) {
      if (id != kNoTensor) visit(id);
    }
  }
}

/// Calls visit(id) for each tensor that the op writes.
template <typename Visit>
void for_each_write(const Op& op, Visit visit) {
  for (const auto* list : {&op.outputs, &op.updates}) {
    for (const TensorId id : *list) {
      if (id != kNoTensor) visit(id);
    }
  }
}

}  // namespace shardlab
