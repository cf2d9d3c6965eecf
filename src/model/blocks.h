// The blocks that a layer is made of.
#pragma once

#include <optional>

#include "kernels/elementwise.h"
#include "kernels/norm.h"

namespace shardlab {

struct NormSpec {
  kernels::NormKind kind = kernels::NormKind::rms;
  double eps = 1e-5;
};

/// Llama 3.1's stretching of the low rotary frequencies.
struct RopeScaling {
  double factor = 1;
  double low_freq_factor = 1;
  double high_freq_factor = 1;
  int64_t original_positions = 0;

  auto operator<=>(const RopeScaling&) const = default;
};

struct Rope {
  double theta = 10000;
  std::optional<RopeScaling> scaling;

  auto operator<=>(const Rope&) const = default;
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
  int tile_rows = 0;    ///< in a vision tower: an image tile's patches, and any class token
  int patch_group = 0;  ///< there, so many of those all attend to each other
};

struct Mlp {
  int64_t width = 0;
  kernels::Activation activation = kernels::Activation::silu;
  bool is_gated = true;
  bool has_bias = false;
};

struct Experts {
  int64_t count = 0;
  int64_t top_k = 0;
  bool normalize_top_k = true;  ///< the shares of a token's experts are scaled to sum to one
  Mlp expert;
};

}  // namespace shardlab
