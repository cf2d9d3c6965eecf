#pragma once

#include <cstdint>
#include <vector>

namespace shardlab {

enum class VisionFamily {
  internvl,  ///< a class token, learned positions, GELU, layer scales; the projector opens with a LayerNorm
  qwen,      ///< Qwen2.5-VL: two-dimensional RoPE, SwiGLU, windows; the projector opens with an RMSNorm
  qwen3,     ///< Qwen3-VL and Qwen3.5: that RoPE, an interpolated position table, tanh GELU, and perhaps deepstack
};

/// The `model.vision` keys.
struct VisionShape {
  VisionFamily family = VisionFamily::internvl;
  int64_t layers = 0;
  int64_t hidden = 0;
  int64_t ffn = 0;
  int64_t heads = 0;
  int64_t patches = 1024;      ///< in a tile
  int64_t patch_values = 588;  ///< numbers in a patch: channels x frames x pixels
  int64_t merge = 4;           ///< patches that make one token
  bool rms_norm = false;       ///< in the layers, in place of LayerNorm
  bool qkv_bias = true;
  bool qk_norm = false;    ///< an RMSNorm over all the heads of the queries, and one of the keys
  int64_t window = 0;      ///< patches that attend to each other; 0 is the whole tile
  int64_t full_every = 0;  ///< with a window, the last layer of each so many attends to the whole tile
  double norm_eps = 1e-6;
  int64_t positions = 0;           ///< rows of qwen3's square position table
  std::vector<int> deepstack;      ///< layers whose features are added to the language model's first layers
  std::vector<int> rope_sections;  ///< the language model's pairs that follow time, row and column; empty for one axis

  [[nodiscard]] int64_t tokens_per_tile() const { return patches / merge; }
};

}  // namespace shardlab
