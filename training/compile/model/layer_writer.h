#pragma once

#include "training/compile/draft.h"

namespace shardlab {

/// A transformer layer, of the language model or of a vision tower.
struct LayerStyle {
  int64_t depth = 0;  ///< of the stack
  int64_t hidden = 0;
  int64_t ffn = 0;
  int64_t heads = 0;
  int64_t kv_heads = 0;
  int64_t head_dim = 0;
  int64_t experts = 0;
  int64_t qk_norm_width = 0;  ///< 0 for none
  bool centres = false;       ///< LayerNorm in place of RMSNorm
  bool is_gated = false;      ///< SwiGLU in place of GELU
  bool rotates = false;
  bool qkv_bias = false;
  bool out_bias = false;
  bool mlp_bias = false;
  bool scales_branches = false;
  bool splits_attention = true;  ///< over the tensor ranks; otherwise each does all of it
  bool splits_mlp = true;
  PatchRuns tile;
  PatchRuns window;
};

/// A layer that is not frozen trains its weights, or under LoRA its adapters.
void write_layer(Draft& draft, Unit& unit, const LayerStyle& style, bool is_frozen);

}  // namespace shardlab
