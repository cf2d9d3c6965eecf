#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "core/dtype.h"

namespace shardlab {

enum class Arch {
  llama,  ///< RMSNorm, SwiGLU, RoPE
  gpt,    ///< LayerNorm, tanh GELU, biases, learned positions
};

/// Llama 3.1's stretching of the low rotary frequencies.
struct RopeScaling {
  double factor = 1;
  double low_freq_factor = 1;
  double high_freq_factor = 1;
  int64_t original_positions = 0;
};

struct ModelShape {
  std::string name;
  Arch arch = Arch::llama;
  int64_t layers = 0;
  int64_t hidden = 0;
  int64_t ffn = 0;
  int64_t heads = 0;
  int64_t kv_heads = 0;
  int64_t head_dim = 0;
  int64_t vocab = 0;
  int64_t positions = 0;  ///< rows of the learned position table, under gpt
  int64_t window = 0;     ///< a query sees this many keys at most, its own included; 0 is no limit
  int64_t experts = 0;    ///< each as wide as `ffn`; 0 is a dense MLP
  int64_t top_k = 0;
  bool normalize_top_k = true;  ///< the shares of a token's experts are scaled to sum to one
  bool tied = false;
  bool qkv_bias = false;  ///< true under gpt, as are the next two
  bool attention_out_bias = false;
  bool mlp_bias = false;
  bool qk_norm = false;
  double norm_eps = 1e-5;
  double rope_theta = 10000;
  std::optional<RopeScaling> rope_scaling;
  double init_std = 0.02;
  std::filesystem::path weights_folder;  ///< a Hugging Face folder with safetensors; empty for seeded weights
};

}  // namespace shardlab
