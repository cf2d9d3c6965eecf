// The `model` keys of a scenario. model.h turns them into layers.
#pragma once

#include <filesystem>
#include <string>

#include <algorithm>
#include <vector>
#include "model/blocks.h"
#include "model/vision_shape.h"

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

enum class LayerType { full, sliding, linear };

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

  std::vector<LayerType> layer_types;  ///< repeated over the layers; empty where all slide if there is a window
  std::optional<LatentShape> latent;
  std::optional<DeltaNet> delta_net;
  bool attention_gate = false;
  bool sinks = false;
  bool qk_norm_spans_heads = false;
  double score_scalar = 0;  ///< scores are divided by its root; 0 is head_dim
  double score_cap = 0;
  double rope_fraction = 1;
  bool rope_pairs_neighbours = false;
  double window_rope_theta = 0;  ///< of the layers that slide, which then have no scaling; 0 is the others' rope

  std::vector<int> dense_layers;  ///< among layers of experts, ascending
  int64_t dense_ffn = 0;
  int64_t shared_ffn = 0;
  bool shared_gate = false;
  Router router;
  kernels::Activation activation = kernels::Activation::none;  ///< none is the architecture's
  double swiglu_limit = 0;

  bool zero_centred_norms = false;
  bool output_norms = false;
  bool scaled_embedding = false;
  double logit_cap = 0;
  int64_t mtp_layers = 0;
  bool fused_qkv = false;
  bool fused_gate_up = false;

  [[nodiscard]] LayerType type_of(int64_t layer) const {
    if (layer_types.empty()) return window > 0 ? LayerType::sliding : LayerType::full;
    return layer_types[layer % std::ssize(layer_types)];
  }
  /// Of the channels of a head that turn.
  [[nodiscard]] int64_t rope_width() const {
    return latent ? latent->rope_dim : static_cast<int64_t>(static_cast<double>(head_dim) * rope_fraction);
  }
  [[nodiscard]] bool has_experts_in(int64_t layer) const {
    return experts > 0 && !std::ranges::binary_search(dense_layers, layer);
  }
  /// The list may go on past the last layer.
  [[nodiscard]] int64_t dense_layer_count() const {
    return std::ranges::lower_bound(dense_layers, layers) - dense_layers.begin();
  }
  [[nodiscard]] bool has_dense_layers_first() const {
    return !dense_layers.empty() && dense_layers.back() + 1 == std::ssize(dense_layers);
  }
};

}  // namespace shardlab
