#include "model/model.h"

namespace shardlab {
namespace {

using kernels::NormKind;
using Weights = std::vector<WeightShape>;

WeightShape norm_weights(const char* name, const NormSpec& norm, int64_t width) {
  return {name, width, 0, norm.kind == NormKind::layer};
}

void add_weights(const GroupedAttention& attention, int64_t hidden, Weights& weights) {
  const int64_t q_width = attention.heads * attention.head_dim;
  const int64_t kv_width = attention.kv_heads * attention.head_dim;
  weights.push_back({"q", q_width, hidden, attention.qkv_bias});
  for (const char* name : {"k", "v"}) weights.push_back({name, kv_width, hidden, attention.qkv_bias});
  for (const char* name : {"q_norm", "k_norm"}) {
    if (attention.qk_norm_width > 0) weights.push_back({name, attention.qk_norm_width});
  }
  weights.push_back({"out", hidden, q_width, attention.out_bias});
}

void add_weights(const Mlp& mlp, int64_t hidden, Weights& weights, int64_t experts = 0) {
  if (mlp.is_gated) weights.push_back({"gate", mlp.width, hidden, mlp.has_bias, experts});
  weights.push_back({"up", mlp.width, hidden, mlp.has_bias, experts});
  weights.push_back({"down", hidden, mlp.width, mlp.has_bias, experts});
}

void add_weights(const Experts& experts, int64_t hidden, Weights& weights) {
  weights.push_back({"router", experts.count, hidden});
  add_weights(experts.expert, hidden, weights, experts.count);
}

LayerStack language_layers(const ModelShape& shape) {
  const Architecture& arch = shape.arch;
  const Mlp mlp{shape.ffn, arch.activation, arch.is_gated, shape.mlp_bias};
  LayerSpec layer{.mixer = GroupedAttention{.heads = shape.heads,
                                            .kv_heads = shape.kv_heads,
                                            .head_dim = shape.head_dim,
                                            .window = shape.window,
                                            .qk_norm_width = shape.qk_norm ? shape.head_dim : 0,
                                            .qkv_bias = shape.qkv_bias,
                                            .out_bias = shape.attention_out_bias},
                  .feed_forward = mlp,
                  .norm = {arch.norm, shape.norm_eps}};
  if (arch.has_rope) std::get<GroupedAttention>(layer.mixer).rope = {shape.rope_theta, shape.rope_scaling};
  if (shape.experts > 0) layer.feed_forward = Experts{shape.experts, shape.top_k, shape.normalize_top_k, mlp};
  return {shape.hidden, {layer}, std::vector<std::uint8_t>(shape.layers)};
}

Tower tower_of(const ModelShape& shape, const VisionShape& vision) {
  const bool is_vit = vision.family == VisionFamily::internvl;
  const int tile_rows = static_cast<int>(vision.patches) + (is_vit ? 1 : 0);
  const LayerSpec full{
      .name = "vision layer",
      .mixer = GroupedAttention{.heads = vision.heads,
                                .kv_heads = vision.heads,
                                .head_dim = vision.hidden / vision.heads,
                                .qk_norm_width = vision.qk_norm ? vision.hidden : 0,
                                .qkv_bias = vision.qkv_bias,
                                .out_bias = true,
                                .rope = is_vit ? std::nullopt : std::optional(Rope{}),
                                .tile_rows = tile_rows,
                                .patch_group = tile_rows},
      .feed_forward =
          Mlp{vision.ffn, is_vit ? kernels::Activation::gelu_tanh : kernels::Activation::silu, !is_vit, true},
      .norm = {vision.rms_norm ? NormKind::rms : NormKind::layer, shape.norm_eps},
      .has_layer_scale = is_vit};
  LayerSpec windowed = full;
  windowed.name = "windowed vision layer";
  std::get<GroupedAttention>(windowed.mixer).patch_group = static_cast<int>(vision.window);

  LayerStack layers{vision.hidden, {full, windowed}};
  for (int layer = 1; layer <= vision.layers; ++layer) {
    const bool sees_tile = vision.window == 0 || (vision.full_every > 0 && layer % vision.full_every == 0);
    layers.kind_of_layer.push_back(sees_tile ? 0 : 1);
  }
  return {.layers = layers,
          .tile_rows = tile_rows,
          .patch_values = vision.patch_values,
          .merge = vision.merge,
          .has_class_token = is_vit,
          .projector_norm = {is_vit ? NormKind::layer : NormKind::rms, shape.norm_eps},
          .norms_before_merge = !is_vit,
          .projector_width = is_vit ? shape.hidden : vision.hidden * vision.merge};
}

}  // namespace

Model model_of(const ModelShape& shape) {
  return {.layers = language_layers(shape),
          .vocab = shape.vocab,
          .positions = shape.arch.has_rope ? 0 : shape.positions,
          .tied = shape.tied,
          .final_norm = {shape.arch.norm, shape.norm_eps},
          .init_std = shape.init_std,
          .tower = shape.vision ? std::optional(tower_of(shape, *shape.vision)) : std::nullopt};
}

Weights weights_of(const LayerSpec& layer, int64_t hidden) {
  Weights weights = {norm_weights("attn_norm", layer.norm, hidden)};
  const auto add = [&](const auto& block) { add_weights(block, hidden, weights); };
  std::visit(add, layer.mixer);
  weights.push_back(norm_weights("mlp_norm", layer.norm, hidden));
  std::visit(add, layer.feed_forward);
  return weights;
}

Weights end_weights_of(const Model& model) {
  const int64_t hidden = model.layers.hidden;
  Weights weights = {{"embed", model.vocab, hidden}};
  if (model.positions > 0) weights.push_back({"positions", model.positions, hidden});
  weights.push_back(norm_weights("final_norm", model.final_norm, hidden));
  if (!model.tied) weights.push_back({"head", model.vocab, hidden});
  return weights;
}

}  // namespace shardlab
