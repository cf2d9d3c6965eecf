// The `model` keys of a scenario. model.h turns them into layers.
#pragma once

#include <filesystem>
#include <string>

#include "model/blocks.h"

namespace shardlab {

inline constexpr int64_t kMaxLayers = 4096;

/// What `model.arch` names: the `blocks` of a family's file.
struct Architecture {
  std::string name;
  kernels::NormKind norm{};
  kernels::Activation activation{};
  bool is_gated = false;
  bool has_rope = false;  ///< otherwise positions are learned
  bool is_always_biased = false;
  bool default_tied = false;
  int64_t default_vocab = 0;

  bool operator==(const Architecture&) const = default;
};

const Architecture& default_architecture();

enum class VisionFamily {
  internvl,  ///< a class token, learned positions, GELU, layer scales; the projector opens with a LayerNorm
  qwen,      ///< Qwen2.5-VL: two-dimensional RoPE, SwiGLU, windows; the projector opens with an RMSNorm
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

  [[nodiscard]] int64_t tokens_per_tile() const { return patches / merge; }
};

struct ModelShape {
  std::string name;
  Architecture arch = default_architecture();
  std::string family;  ///< of the config.json that it was read from, if any
  int64_t layers = 0;
  int64_t hidden = 0;
  int64_t ffn = 0;
  int64_t heads = 0;
  int64_t kv_heads = 0;
  int64_t head_dim = 0;
  int64_t vocab = 0;
  int64_t positions = 0;  ///< rows of the learned position table, without RoPE
  int64_t window = 0;     ///< a query sees this many keys at most, its own included; 0 is no limit
  int64_t experts = 0;    ///< each as wide as `ffn`; 0 is a dense MLP
  int64_t top_k = 0;
  bool normalize_top_k = true;  ///< the shares of a token's experts are scaled to sum to one
  bool tied = false;
  bool qkv_bias = false;
  bool attention_out_bias = false;
  bool mlp_bias = false;
  bool qk_norm = false;
  double norm_eps = 1e-5;
  double rope_theta = 10000;
  std::optional<RopeScaling> rope_scaling;
  double init_std = 0.02;
  std::optional<VisionShape> vision;
  std::filesystem::path weights_folder;  ///< a Hugging Face folder with safetensors; empty for seeded weights
};

}  // namespace shardlab
