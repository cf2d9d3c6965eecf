// The blocks that a layer is made of.
#pragma once

#include <optional>

#include "kernels/elementwise.h"
#include "kernels/norm.h"
#include "model/rope.h"

namespace shardlab {

struct NormSpec {
  kernels::NormKind kind = kernels::NormKind::rms;
  double eps = 1e-5;
  bool is_zero_centred = false;  ///< the gain is 1 + its weight
};

struct GroupedAttention {
  int64_t heads = 0;
  int64_t kv_heads = 0;
  int64_t head_dim = 0;
  int64_t window = 0;         ///< a query sees this many keys at most, its own included; 0 is no limit
  int64_t qk_norm_width = 0;  ///< of an RMSNorm on the queries and one on the keys; 0 for none
  bool qkv_bias = false;
  bool out_bias = false;
  std::optional<Rope> rope;
  int tile_rows = 0;       ///< in a vision tower: an image tile's patches, and any class token
  int patch_group = 0;     ///< there, so many of those all attend to each other
  double score_scale = 0;  ///< 0 is 1 / sqrt(head_dim)
  double score_cap = 0;    ///< scores become cap x tanh(score / cap); 0 is none
  bool has_sinks = false;  ///< a learned logit for each head, which joins only the softmax's denominator
  bool has_gate = false;   ///< the output is multiplied by the sigmoid of a second projection beside the queries
  bool is_fused = false;   ///< q, k and v are one matrix in a checkpoint
};

/// DeepSeek-V2's multi-head latent attention. One rotary key serves all heads.
struct LatentShape {
  int64_t kv_rank = 0;
  int64_t q_rank = 0;       ///< 0 where the queries are projected in one step
  int64_t plain_dim = 128;  ///< of a head's queries and keys, the channels that do not turn
  int64_t rope_dim = 64;
  int64_t value_dim = 128;
};

struct LatentAttention {
  int64_t heads = 0;
  LatentShape shape;
  Rope rope;
};

/// Gated DeltaNet (Yang et al., 2024), as Qwen3-Next has it. A key head serves consecutive value heads.
struct DeltaNet {
  int64_t key_heads = 16;
  int64_t value_heads = 32;
  int64_t key_dim = 128;
  int64_t value_dim = 128;
  int64_t taps = 4;       ///< of the convolution
  bool is_fused = false;  ///< a checkpoint has z in the matrix of q, k and v, and b and a in another
};

struct Mlp {
  int64_t width = 0;
  kernels::Activation activation = kernels::Activation::silu;
  bool is_gated = true;
  bool has_bias = false;
  double limit = 0;       ///< of gpt-oss's clamped SwiGLU, which then replaces the activation
  bool is_fused = false;  ///< gate and up are one matrix in a checkpoint
};

enum class RouterScores { softmax, sigmoid };

/// How a token's experts are chosen and weighted.
struct Router {
  RouterScores scores = RouterScores::softmax;
  int64_t groups = 1;  ///< equal runs of experts, of which a token may use only the best `top_groups`
  int64_t top_groups = 1;
  int64_t group_rank_by = 1;        ///< a group's score is the sum of so many of its best
  bool has_selection_bias = false;  ///< added to the scores for the choice alone. It is no parameter
  bool has_bias = false;            ///< a trained one, on the logits
  double scale = 1;                 ///< of the shares
};

struct Experts {
  int64_t count = 0;
  int64_t top_k = 0;
  bool normalize_top_k = true;  ///< the shares of a token's experts are scaled to sum to one
  Mlp expert;
  Router router;
  int64_t shared_width = 0;      ///< of an MLP that every token goes through; 0 for none
  bool has_shared_gate = false;  ///< its output is multiplied by the sigmoid of one more projection

  [[nodiscard]] Mlp shared() const {
    return {.width = shared_width, .activation = expert.activation, .is_gated = expert.is_gated, .limit = expert.limit};
  }
};

}  // namespace shardlab
