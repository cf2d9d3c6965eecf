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
  reserve,       ///< -> y, whose values a later op writes
  overhead,      ///< x... -> y... [z...]: a framework's extra work, which reads and writes but changes no value
  zeros,         ///< -> y
  copy,          ///< x -> y or x [y], between a card and its host, or into another dtype
  clear,         ///< [x]
  load_tokens,   ///< -> ids
  load_targets,  ///< -> ids
  load_patches,  ///< -> each tile's patches, after an empty row for any class token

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

  // One GEMM may serve several weights that read the same input. With `counts`, each expert takes its own rows.
  linear,                  ///< x, (weight, bias?)... -> y..., and the pre-activation under an epilogue
  linear_input_gradient,   ///< (dy, weight)... -> dx
  linear_weight_gradient,  ///< x, dy... [dweight...]

  embed,               ///< ids, table -> y
  embed_gradient,      ///< dy, ids [dtable]
  add_positions,       ///< x, table -> y
  positions_gradient,  ///< dy [dtable]

  merge_patches,  ///< x -> neighbouring patches side by side, with no class token; the inverse parts them
  place_images,   ///< text, features -> text, with the features in the rows of image tokens
  clear_images,   ///< dy -> dtext
  take_images,    ///< dy -> dfeatures

  // Unfused attention: three products for each head, whose gradients are the same three.
  head_scores,          ///< q, k -> q k^T
  head_mix,             ///< p, v -> p v
  head_mix_transposed,  ///< p, q -> p^T q, summed over the heads that share a KV head
  softmax,              ///< scores -> p
  softmax_backward,     ///< dp, p -> dscores
  attention,            ///< q, k, v -> out, lse
  attention_backward,   ///< q, k, v, out, lse, dout -> dq, dk, dv

  route,             ///< logits -> shares, experts, slots, counts; a slot is a row of what dispatch makes
  route_backward,    ///< dshares, logits, experts -> dlogits
  read_counts,       ///< the host waits for `counts`, since they size the next kernels
  dispatch,          ///< x, slots -> a copy of each token for each of its experts, sorted by expert
  combine,           ///< sorted, shares?, slots -> y
  combine_backward,  ///< dy, sorted, shares, slots -> dsorted, dshares

  take_scored,             ///< x -> its rows that carry a loss; the inverse puts them back among zeros
  logit_stats,             ///< logits, targets -> stats
  cross_entropy,           ///< stats -> lse [totals]
  cross_entropy_backward,  ///< logits, targets, lse -> dlogits

  transpose,        ///< x, seen as [outer, inner, rest] -> [inner, outer, rest]
  repeat_heads,     ///< x -> each head several times over; the inverse sums them
  merge_attention,  ///< out, lse over some keys, out, lse over others -> out, lse over both

  // Collectives take x -> y, or work in place on [the full buffer].
  all_reduce,
  reduce_scatter,
  all_gather,
  all_to_all,  ///< in equal parts, or with `counts` to the cards of the experts; the inverse returns from them
  shift,       ///< to the next card round the group

  // To the next pipeline stage and from the one before; the inverse goes the other way. A send never waits.
  // With the tensor group, each rank moves only its own part.
  send,     ///< x
  receive,  ///< -> y

  initialise,          ///< -> weights, master?
  initialise_moments,  ///< -> mean, variance
  square_sum,          ///< gradient [totals]
  decide,  ///< totals: the host reads them, and settles the clip factor, the loss scale and whether to update
  adamw,   ///< gradient [master, mean, variance, weights?]
};

/// Each group has a communication stream of its own.
enum class Stream : std::uint8_t { compute, communication, to_host, to_card, host };

enum class Phase : std::uint8_t { forward, recompute, input_gradient, weight_gradient, update };

enum class Nonlinearity : std::uint8_t { none, silu, gelu };

/// The columns of the `totals` tensor, which is summed over all cards once a step.
inline constexpr int kLossTotal = 0;
inline constexpr int kSquaredNormTotal = 1;
inline constexpr int kOverflowTotal = 2;
inline constexpr int kTotalsColumns = 3;

/// The rows that one of several ops covers, where they do one op's work between them. The rows are `segments` equal
/// runs, and it takes the same part of each. The first of the ops allocates the outputs.
struct Piece {
  int index = 0;
  int count = 1;
  int segments = 1;

  [[nodiscard]] int64_t first_row(int64_t segment_rows) const { return segment_rows * index / count; }
  [[nodiscard]] int64_t rows_of(int64_t segment_rows) const {
    return segment_rows * (index + 1) / count - first_row(segment_rows);
  }
  [[nodiscard]] unsigned mask() const { return count == 1 ? ~0U : 1U << index; }
};

/// How an op of the vision tower sees its rows: in runs, within which every patch attends to every other.
struct PatchRuns {
  int rows = 0;  ///< 0 in the language model
  int head_dim = 0;
};

/// How a kernel is run on the card. The default is the best that a library would choose.
struct Tuning {
  bool on_ai_cpu = false;
  bool double_buffer = true;
  std::int32_t tile_bytes = 0;  ///< of a vector op, over all its operands
};

struct Op {
  OpKind kind = OpKind::move;
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;  ///< allocated by this op
  std::vector<TensorId> updates;

  Group group = Group::self;
  Stream stream = Stream::compute;
  Phase phase = Phase::forward;
  Nonlinearity nonlinearity = Nonlinearity::none;
  bool inverse = false;         ///< it undoes what its kind does
  bool scaled = false;          ///< a head product is divided by sqrt(head_dim)
  int bucket = -1;              ///< whose state the op handles
  TensorId counts = kNoTensor;  ///< [expert-parallel ranks, experts]: the tokens that each rank routes to each expert
  Piece piece;
  int ring_step = 0;  ///< the keys are those of the context rank this many places back
  int outer = 0;      ///< of a transpose; 0 is the input's rows
  int inner = 0;      ///< of a transpose; 0 is the output's rows
  PatchRuns runs;
  bool centres = false;     ///< a norm subtracts the mean
  bool in_adapter = false;  ///< of LoRA
  float factor = 1;         ///< on a linear op's product

  Tuning tuning;

  // Set by the lifetimes pass
  bool reuses_input = false;    ///< the first output takes over the memory of the first input
  std::vector<TensorId> frees;  ///< after the op
};

std::string_view name_of(OpKind kind);

/// Whether it is one or more GEMMs.
constexpr bool is_product(OpKind kind) {
  return (kind >= OpKind::linear && kind <= OpKind::linear_weight_gradient) ||
         (kind >= OpKind::head_scores && kind <= OpKind::head_mix_transposed);
}
constexpr bool is_attention(OpKind kind) { return kind == OpKind::attention || kind == OpKind::attention_backward; }
constexpr bool is_collective(OpKind kind) { return kind >= OpKind::all_reduce && kind <= OpKind::shift; }

constexpr bool involves_other_cards(OpKind kind) { return kind >= OpKind::all_reduce && kind <= OpKind::receive; }

/// Calls visit(id) for each tensor that must exist before the op.
template <typename Visit>
void for_each_use(const Op& op, Visit visit) {
  for (const auto* list : {&op.inputs, &op.updates}) {
    for (const TensorId id : *list) {
      if (id != kNoTensor) visit(id);
    }
  }
  if (op.counts != kNoTensor) visit(op.counts);
  if (op.piece.index == 0) return;
  for (const TensorId id : op.outputs) visit(id);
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
