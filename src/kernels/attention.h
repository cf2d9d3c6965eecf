// Attention over one sample. q and out are [queries, heads * head_dim]; k and v are [keys, kv_heads * head_dim]. Query
// head h reads KV head h / (heads / kv_heads), and scores are scaled by 1 / sqrt(head_dim).
#pragma once

#include <span>

#include "kernels/matrix.h"

namespace shardlab::kernels {

/// The keys that one query may see, which may be none. Causal, windowed and ring masks are all of this form.
struct KeyRange {
  std::int32_t begin = 0;
  std::int32_t end = 0;
};

struct AttentionInputs {
  ConstMatrix q;
  ConstMatrix k;
  ConstMatrix v;
  int64_t head_dim = 0;
  std::span<const KeyRange> visible;  ///< one for each query
};

/// Blocked attention that never stores all the scores. `lse` is fp32 [queries, heads], the log of each softmax's
/// denominator. A query that sees no key gets zeros and minus infinity.
void attend(const AttentionInputs& inputs, Matrix out, Matrix lse);

/// Overwrites dq, dk and dv. `out` and `lse` may cover more keys than `inputs` has; the result is then these keys'
/// part.
void attend_backward(const AttentionInputs& inputs, ConstMatrix dout, ConstMatrix out, ConstMatrix lse, Matrix dq,
                     Matrix dk, Matrix dv);

/// Attention over some of the keys.
struct AttentionPart {
  ConstMatrix out;
  ConstMatrix lse;
};

/// Attention over the keys of both. Each query must have seen a key in the first.
void merge_attention(AttentionPart first, AttentionPart second, Matrix out, Matrix lse);

/// The softmax of unfused attention, over [heads * queries, keys]. Hidden keys get zero. y may be x.
void masked_softmax(ConstMatrix x, std::span<const KeyRange> visible, Matrix y);

/// dx may be dy.
void softmax_backward(ConstMatrix dy, ConstMatrix y, Matrix dx);

}  // namespace shardlab::kernels
