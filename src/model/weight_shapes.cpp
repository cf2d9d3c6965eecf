#include "model/weight_shapes.h"

#include <cmath>

namespace shardlab {
namespace {

using Weights = std::vector<WeightShape>;

WeightShape norm_weights(const char* name, const NormSpec& norm, int64_t width) {
  return {name, width, 0, norm.kind == kernels::NormKind::layer};
}

WeightShape bare_vector(const char* name, int64_t length) { return {.name = name, .rows = length, .is_bare = true}; }

struct Output {
  std::string name;
  int64_t rows = 0;
};

/// Projections of one input. If they are `joined`, a checkpoint has them as one matrix.
struct Projections {
  int64_t cols = 0;
  bool has_bias = false;
  bool joined = false;
  int64_t groups = 1;
  int64_t experts = 0;
};

void add_projections(const std::vector<Output>& outputs, const Projections& like, Weights& weights) {
  for (const auto& [name, rows] : outputs) {
    weights.push_back(
        {name, rows, like.cols, like.has_bias, like.experts, like.joined ? outputs[0].name : name, like.groups});
  }
}

void add_weights(const GroupedAttention& attention, int64_t hidden, Weights& weights) {
  const int64_t q_width = attention.heads * attention.head_dim;
  const int64_t kv_width = attention.kv_heads * attention.head_dim;
  const Projections inputs{hidden, attention.qkv_bias, attention.is_fused};
  if (attention.has_gate) {
    add_projections({{"q", q_width}, {"q_gate", q_width}}, {hidden, attention.qkv_bias, true, attention.heads},
                    weights);
    add_projections({{"k", kv_width}, {"v", kv_width}}, inputs, weights);
  } else {
    add_projections({{"q", q_width}, {"k", kv_width}, {"v", kv_width}}, inputs, weights);
  }
  if (const int64_t width = attention.qk_norm_width; width > 0) {
    weights.push_back({"q_norm", width});
    weights.push_back({"k_norm", std::min(width, kv_width)});
  }
  if (attention.has_sinks) weights.push_back(bare_vector("sinks", attention.heads));
  add_projections({{"out", hidden}}, {q_width, attention.out_bias}, weights);
}

void add_weights(const LatentAttention& attention, int64_t hidden, Weights& weights) {
  const auto& [kv_rank, q_rank, plain_dim, rope_dim, value_dim] = attention.shape;
  const int64_t heads = attention.heads;
  if (q_rank > 0) {
    add_projections({{"q_down", q_rank}}, {hidden}, weights);
    weights.push_back({"q_latent_norm", q_rank});
  }
  add_projections({{q_rank > 0 ? "q_up" : "q", heads * (plain_dim + rope_dim)}}, {q_rank > 0 ? q_rank : hidden},
                  weights);
  add_projections({{"kv_down", kv_rank}, {"k_rope", rope_dim}}, {.cols = hidden, .joined = true}, weights);
  weights.push_back({"kv_latent_norm", kv_rank});
  add_projections({{"kv_up", heads * plain_dim}, {"v_up", heads * value_dim}}, {kv_rank, false, true, heads}, weights);
  add_projections({{"out", hidden}}, {heads * value_dim}, weights);
}

void add_weights(const DeltaNet& net, int64_t hidden, Weights& weights) {
  const int64_t key_width = net.key_heads * net.key_dim;
  const int64_t value_width = net.value_heads * net.value_dim;
  std::vector<Output> wide = {{"delta_q", key_width}, {"delta_k", key_width}, {"delta_v", value_width}};
  const int64_t groups = net.is_fused ? net.key_heads : 1;
  if (net.is_fused) wide.push_back({"delta_z", value_width});
  add_projections(wide, {hidden, false, true, groups}, weights);
  if (!net.is_fused) add_projections({{"delta_z", value_width}}, {hidden}, weights);
  add_projections({{"delta_b", net.value_heads}, {"delta_a", net.value_heads}}, {hidden, false, net.is_fused, groups},
                  weights);
  for (const auto& [name, rows] : {Output{"conv_q", key_width}, {"conv_k", key_width}, {"conv_v", value_width}}) {
    weights.push_back({.name = name, .rows = rows, .cols = net.taps, .stored_shape = {0, 1, net.taps}});
  }
  for (const char* name : {"a_log", "dt_bias"}) weights.push_back(bare_vector(name, net.value_heads));
  weights.push_back({"delta_norm", net.value_dim});
  add_projections({{"delta_out", hidden}}, {value_width}, weights);
}

void add_weights(const Mlp& mlp, int64_t hidden, Weights& weights, int64_t experts = 0,
                 const std::string& prefix = "") {
  std::vector<Output> wide = {{prefix + "gate", mlp.width}, {prefix + "up", mlp.width}};
  if (!mlp.is_gated) wide.erase(wide.begin());
  add_projections(wide, {hidden, mlp.has_bias, mlp.is_fused, 1, experts}, weights);
  add_projections({{prefix + "down", hidden}}, {.cols = mlp.width, .has_bias = mlp.has_bias, .experts = experts},
                  weights);
}

void add_weights(const Experts& experts, int64_t hidden, Weights& weights) {
  weights.push_back({"router", experts.count, hidden, experts.router.has_bias});
  if (experts.router.has_selection_bias) weights.push_back(bare_vector("selection_bias", experts.count));
  add_weights(experts.expert, hidden, weights, experts.count);
  if (experts.shared_width > 0) add_weights(experts.shared(), hidden, weights, 0, "shared_");
  if (experts.has_shared_gate) weights.push_back({"shared_switch", 1, hidden});
}

/// A convolution's [channels, frames, y, x], where the values can be that.
std::vector<int64_t> patch_kernel_shape(const Tower& tower) {
  const int64_t frames = tower.has_class_token ? 1 : 2;
  const int64_t side = std::llround(std::sqrt(tower.patch_values / (3 * frames)));
  if (3 * frames * side * side != tower.patch_values) return {0, 1, tower.patch_values};
  return frames == 1 ? std::vector<int64_t>{0, 3, side, side} : std::vector<int64_t>{0, 3, frames, side, side};
}

}  // namespace

Weights weights_of(const LayerSpec& layer, int64_t hidden) {
  Weights weights;
  const auto add = [&](const std::string& prefix, const auto& block) {
    weights.push_back(norm_weights((prefix + "_norm").c_str(), layer.norm, hidden));
    std::visit([&](const auto& spec) { add_weights(spec, hidden, weights); }, block);
    if (layer.has_output_norms) weights.push_back(norm_weights((prefix + "_out_norm").c_str(), layer.norm, hidden));
    if (layer.has_layer_scale) weights.push_back(bare_vector((prefix + "_scale").c_str(), hidden));
  };
  add("attn", layer.mixer);
  add("mlp", layer.feed_forward);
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

Weights mtp_weights_of(const Model& model) {
  const int64_t hidden = model.layers.hidden;
  return {{"embed_norm", hidden}, {"hidden_norm", hidden}, {"join", hidden, 2 * hidden}, {"last_norm", hidden}};
}

Weights stem_weights_of(const Tower& tower) {
  const int64_t hidden = tower.layers.hidden;
  Weights weights = {{.name = "patches",
                      .rows = hidden,
                      .cols = tower.patch_values,
                      .has_bias = tower.has_patch_bias,
                      .stored_shape = patch_kernel_shape(tower)}};
  if (tower.has_class_token) {
    for (const auto& [name, rows] : {Output{"class", 1}, {"positions", tower.positions}}) {
      weights.push_back({.name = name, .rows = rows, .cols = hidden, .is_bare = true, .stored_shape = {1, 0, hidden}});
    }
  } else if (tower.positions > 0) {
    weights.push_back({"positions", tower.positions, hidden});
  }
  return weights;
}

Weights projector_weights_of(const Tower& tower, int64_t width, bool norms_before_merge) {
  const int64_t merged = tower.layers.hidden * tower.merge;
  return {norm_weights("norm", tower.projector_norm, norms_before_merge ? tower.layers.hidden : merged),
          {"up", tower.projector_width, merged, true},
          {"down", width, tower.projector_width, true}};
}

}  // namespace shardlab
