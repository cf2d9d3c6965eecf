#include "model/model.h"

#include <cmath>
#include <map>

namespace shardlab {
namespace {

using kernels::Activation;
using kernels::NormKind;

NormSpec norm_of(const ModelShape& shape) { return {shape.arch.norm, shape.norm_eps, shape.zero_centred_norms}; }

GroupedAttention attention_of(const ModelShape& shape, bool slides) {
  GroupedAttention attention{.heads = shape.heads,
                             .kv_heads = shape.kv_heads,
                             .head_dim = shape.head_dim,
                             .window = slides ? shape.window : 0,
                             .qkv_bias = shape.qkv_bias,
                             .out_bias = shape.attention_out_bias,
                             .score_scale = shape.score_scalar > 0 ? 1 / std::sqrt(shape.score_scalar) : 0,
                             .score_cap = shape.score_cap,
                             .has_sinks = shape.sinks,
                             .has_gate = shape.attention_gate,
                             .is_fused = shape.fused_qkv};
  if (shape.qk_norm) attention.qk_norm_width = shape.head_dim * (shape.qk_norm_spans_heads ? shape.heads : 1);
  if (!shape.arch.has_rope) return attention;
  const bool has_own_rope = slides && shape.window_rope_theta > 0;
  attention.rope = {has_own_rope ? shape.window_rope_theta : shape.rope_theta,
                    has_own_rope ? std::nullopt : shape.rope_scaling, shape.rope_width(), shape.rope_pairs_neighbours};
  return attention;
}

LayerSpec language_layer(const ModelShape& shape, LayerType type, bool has_experts) {
  LayerSpec layer{.mixer = attention_of(shape, type == LayerType::sliding),
                  .norm = norm_of(shape),
                  .has_output_norms = shape.output_norms};
  if (type == LayerType::linear) {
    layer.mixer = shape.delta_net.value();
  } else if (shape.latent) {
    layer.mixer =
        LatentAttention{shape.heads,
                        *shape.latent,
                        {shape.rope_theta, shape.rope_scaling, shape.rope_width(), shape.rope_pairs_neighbours}};
  }
  Mlp mlp{shape.ffn, shape.activation == Activation::none ? shape.arch.activation : shape.activation,
          shape.arch.is_gated, shape.mlp_bias, shape.swiglu_limit};
  if (has_experts) {
    layer.feed_forward = Experts{shape.experts, shape.top_k,      shape.normalize_top_k, mlp,
                                 shape.router,  shape.shared_ffn, shape.shared_gate};
    return layer;
  }
  if (shape.experts > 0) mlp.width = shape.dense_ffn;
  mlp.is_fused = shape.fused_gate_up;
  layer.feed_forward = mlp;
  return layer;
}

/// Layers of one name are of one kind.
void add_layer(LayerSpec layer, LayerStack& stack) {
  const auto kind = std::ranges::find(stack.kinds, layer.name, &LayerSpec::name) - stack.kinds.begin();
  if (kind == std::ssize(stack.kinds)) stack.kinds.push_back(std::move(layer));
  stack.kind_of_layer.push_back(static_cast<std::uint8_t>(kind));
}

LayerStack language_layers(const ModelShape& shape) {
  LayerStack stack{shape.hidden};
  const bool mixes_types =
      std::ranges::adjacent_find(shape.layer_types, std::not_equal_to()) != shape.layer_types.end();
  const int64_t deepstack = shape.vision ? std::ssize(shape.vision->deepstack) : 0;
  for (int index = 0; index < shape.layers; ++index) {
    const LayerType type = shape.type_of(index);
    LayerSpec layer = language_layer(shape, type, shape.has_experts_in(index));
    if (mixes_types && type != LayerType::full)
      layer.name.insert(0, type == LayerType::linear ? "DeltaNet " : "sliding ");
    if (shape.experts > 0 && !shape.has_experts_in(index)) layer.name.insert(0, "dense ");
    if (index < deepstack) {
      layer.deepstack = index;
      layer.name += " with features " + std::to_string(index);
    }
    add_layer(std::move(layer), stack);
  }
  return stack;
}

LayerStack tower_layers(const VisionShape& vision, int tile_rows) {
  const bool is_vit = vision.family == VisionFamily::internvl;
  const bool is_gated = vision.family == VisionFamily::qwen;
  const Activation ungated = is_vit ? Activation::gelu : Activation::gelu_tanh;
  const LayerSpec full{.name = "vision layer",
                       .mixer = GroupedAttention{.heads = vision.heads,
                                                 .kv_heads = vision.heads,
                                                 .head_dim = vision.hidden / vision.heads,
                                                 .qk_norm_width = vision.qk_norm ? vision.hidden : 0,
                                                 .qkv_bias = vision.qkv_bias,
                                                 .out_bias = true,
                                                 .rope = is_vit ? std::nullopt : std::optional(Rope{}),
                                                 .tile_rows = tile_rows,
                                                 .patch_group = tile_rows},
                       .feed_forward = Mlp{vision.ffn, is_gated ? Activation::silu : ungated, is_gated, true},
                       .norm = {vision.rms_norm ? NormKind::rms : NormKind::layer, vision.norm_eps},
                       .has_layer_scale = is_vit};
  LayerStack stack{vision.hidden, {full}};
  for (int index = 0; index < vision.layers; ++index) {
    LayerSpec layer = full;
    if (vision.window > 0 && (vision.full_every == 0 || (index + 1) % vision.full_every != 0)) {
      layer.name.insert(0, "windowed ");
      std::get<GroupedAttention>(layer.mixer).patch_group = static_cast<int>(vision.window);
    }
    if (const auto tap = std::ranges::find(vision.deepstack, index); tap != vision.deepstack.end()) {
      layer.deepstack = static_cast<int>(tap - vision.deepstack.begin());
      layer.name += " with features " + std::to_string(layer.deepstack);
    }
    add_layer(std::move(layer), stack);
  }
  return stack;
}

Tower tower_of(const ModelShape& shape, const VisionShape& vision) {
  const bool is_vit = vision.family == VisionFamily::internvl;
  const bool is_qwen2 = vision.family == VisionFamily::qwen;
  const int tile_rows = static_cast<int>(vision.patches) + (is_vit ? 1 : 0);
  return {.layers = tower_layers(vision, tile_rows),
          .tile_rows = tile_rows,
          .patch_values = vision.patch_values,
          .merge = vision.merge,
          .has_class_token = is_vit,
          .has_patch_bias = !is_qwen2,
          .positions = is_vit ? tile_rows : vision.positions,
          .projector_norm = {is_qwen2 ? NormKind::rms : NormKind::layer, is_vit ? 1e-5 : vision.norm_eps},
          .norms_before_merge = !is_vit,
          .projector_width = is_vit ? shape.hidden : vision.hidden * vision.merge,
          .deepstack = static_cast<int>(vision.deepstack.size())};
}

}  // namespace

Model model_of(const ModelShape& shape) {
  return {.layers = language_layers(shape),
          .vocab = shape.vocab,
          .positions = shape.arch.has_rope ? 0 : shape.positions,
          .tied = shape.tied,
          .final_norm = norm_of(shape),
          .init_std = shape.init_std,
          .tower = shape.vision ? std::optional(tower_of(shape, *shape.vision)) : std::nullopt,
          .embedding_scale = shape.scaled_embedding ? std::sqrt(shape.hidden) : 1,
          .logit_cap = shape.logit_cap,
          .mtp_layers = static_cast<int>(shape.mtp_layers)};
}

}  // namespace shardlab
