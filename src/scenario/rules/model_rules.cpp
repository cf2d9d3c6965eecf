#include "scenario/rules/model_rules.h"

#include <fmt/format.h>

#include <algorithm>

namespace shardlab {
namespace {

void check_heads(const ModelShape& model, const Settings& written) {
  if (model.head_dim == 0) {
    blame(written, {"model.heads", "model.hidden"},
          fmt::format("a hidden size of {} does not divide into {} heads; set model.heads to {}, or set model.head_dim",
                      model.hidden, model.heads, nearest_divisors(model.hidden, model.heads)));
  }
  if (model.heads % model.kv_heads != 0) {
    blame(written, {"model.kv_heads", "model.heads"},
          fmt::format("{} heads cannot share {} KV heads evenly; set model.kv_heads to {}", model.heads, model.kv_heads,
                      nearest_divisors(model.heads, model.kv_heads)));
  }
  if (model.arch.has_rope && model.rope_width() == model.head_dim && model.head_dim % 2 != 0) {
    blame(written, {"model.head_dim", "model.heads", "model.hidden"},
          fmt::format("RoPE turns pairs, so a head cannot be {} wide; set model.head_dim to {}", model.head_dim,
                      nearest_multiples(2, model.head_dim)));
  }
}

void check_architecture(const Scenario& scenario, const Settings& written) {
  const ModelShape& model = scenario.model;
  for (const auto& [key, has_bias] : {std::pair{"model.qkv_bias"_key, model.qkv_bias},
                                      {"model.attention_out_bias"_key, model.attention_out_bias},
                                      {"model.mlp_bias"_key, model.mlp_bias}}) {
    if (has_bias || !model.arch.is_always_biased) continue;
    blame(written, {key, "model.arch"}, fmt::format("{} always has biases; set {} to true", model.arch.name, key));
  }
  if (!model.arch.has_rope && scenario.train.seq > model.positions) {
    blame(written, {"train.seq", "model.positions"},
          fmt::format(
              "a sequence of {0} is longer than the model's {1} learned positions; set train.seq to {1} or less{2}",
              scenario.train.seq, model.positions, model.weights_folder.empty() ? ", or raise model.positions" : ""));
  }
}

void check_experts(const ModelShape& model, const Settings& written) {
  if (model.experts == 0) {
    if (model.top_k == 0) return;
    blame(written, {"model.top_k", "model.experts"},
          "a dense MLP routes nothing; set model.top_k to 0, or set model.experts");
  }
  if (model.top_k < 1 || model.top_k > model.experts) {
    blame(written, {"model.top_k", "model.experts"},
          fmt::format("a token cannot go to {} of {} experts; set model.top_k to {}", model.top_k, model.experts,
                      std::clamp<int64_t>(model.top_k, 1, model.experts)));
  }
}

void check_rope(const ModelShape& model, const Settings& written) {
  const int64_t width = model.rope_width();
  if (model.arch.has_rope && (width == 0 || width % 2 != 0)) {
    blame(written, {"model.rope_fraction", "model.latent.rope_dim", "model.head_dim"},
          fmt::format("RoPE turns pairs, so it cannot turn {} channels of a head", width));
  }
  if (!model.rope_scaling) return;
  const RopeScaling& rope = *model.rope_scaling;
  const KeyNames keys = {"model.rope_scaling.high_freq_factor", "model.rope_scaling.low_freq_factor",
                         "model.rope_scaling.factor", "model.rope_scaling.original_positions",
                         "model.rope_scaling.type"};
  if (rope.type == RopeScalingType::llama3 &&
      (rope.original_positions == 0 || rope.high_freq_factor <= rope.low_freq_factor)) {
    blame(written, keys, "rope_scaling needs original_positions, and a high_freq_factor above its low_freq_factor");
  }
  if (rope.type != RopeScalingType::linear && rope.type != RopeScalingType::llama3 && rope.original_positions < 2) {
    blame(written, keys, "this rope_scaling needs original_positions, of 2 or more");
  }
  if (rope.type == RopeScalingType::longrope &&
      (std::ssize(rope.short_factor) != width / 2 || std::ssize(rope.long_factor) != width / 2)) {
    blame(written,
          {"model.rope_scaling.short_factor", "model.rope_scaling.long_factor", "model.rope_scaling.type",
           "model.head_dim"},
          fmt::format("short_factor and long_factor each need a number for each of the {} pairs that turn", width / 2));
  }
}

void check_mixers(const ModelShape& model, const Settings& written) {
  const bool slides = std::ranges::count(model.layer_types, LayerType::sliding) > 0;
  if (!model.layer_types.empty() && slides != (model.window > 0)) {
    blame(written, {"model.window", "model.layer_types"},
          slides ? "the sliding layers need a window; set model.window"
                 : "no layer slides; set model.window to 0, or put sliding in model.layer_types");
  }
  if (const auto& net = model.delta_net; net && net->value_heads % net->key_heads != 0) {
    blame(written, {"model.delta_net.value_heads", "model.delta_net.key_heads"},
          fmt::format("{} value heads cannot share {} key heads evenly; set model.delta_net.value_heads to {}",
                      net->value_heads, net->key_heads, nearest_multiples(net->key_heads, net->value_heads)));
  }
  if (model.fused_qkv && model.attention_gate) {
    blame(written, {"model.fused_qkv", "model.attention_gate"},
          "no checkpoint has a gate in a fused qkv; turn one of them off");
  }
  if (!model.latent) return;
  const int64_t width = model.latent->plain_dim + model.latent->rope_dim;
  for (const auto& [is_other, key, value] : std::initializer_list<std::tuple<bool, KeyName, std::string>>{
           {model.kv_heads != model.heads, "model.kv_heads"_key, std::to_string(model.heads)},
           {model.head_dim != width, "model.head_dim"_key, std::to_string(width)},
           {model.qkv_bias, "model.qkv_bias"_key, "false"},
           {model.attention_out_bias, "model.attention_out_bias"_key, "false"},
           {model.qk_norm, "model.qk_norm"_key, "false"},
           {model.window > 0, "model.window"_key, "0"},
           {model.attention_gate, "model.attention_gate"_key, "false"},
           {model.sinks, "model.sinks"_key, "false"},
           {model.score_scalar > 0, "model.score_scalar"_key, "0"},
           {model.score_cap > 0, "model.score_cap"_key, "0"},
           {model.fused_qkv, "model.fused_qkv"_key, "false"},
           {model.rope_fraction != 1, "model.rope_fraction"_key, "1"}}) {
    if (!is_other) continue;
    blame(written, {key, "model.latent.kv_rank"},
          fmt::format("latent attention leaves no choice of this; set {} to {}", key, value));
  }
}

void check_router(const ModelShape& model, const Settings& written) {
  const Router& router = model.router;
  if (model.experts == 0) return;
  if (model.experts % router.groups != 0) {
    blame(written, {"model.router.groups", "model.experts"},
          fmt::format("{} experts do not divide into {} groups; set model.router.groups to {}", model.experts,
                      router.groups, nearest_divisors(model.experts, router.groups)));
  }
  const int64_t group = model.experts / router.groups;
  if (router.top_groups > router.groups || router.top_groups * group < model.top_k || router.group_rank_by > group) {
    blame(written,
          {"model.router.top_groups", "model.router.group_rank_by", "model.router.groups", "model.top_k",
           "model.experts"},
          fmt::format("a token cannot take {} experts from the best {} of {} groups of {}, ranked by {} each",
                      model.top_k, router.top_groups, router.groups, group, router.group_rank_by));
  }
  if (!model.dense_layers.empty() && model.dense_ffn == 0) {
    blame(written, {"model.dense_layers", "model.dense_ffn"}, "the dense layers need a width; set model.dense_ffn");
  }
  if (model.dense_layer_count() == model.layers) {
    blame(written, {"model.dense_layers", "model.layers"},
          fmt::format(
              "all {} layers would be dense, and none have experts; raise model.layers, or lower model.dense_layers",
              model.layers));
  }
}

}  // namespace

void check_model(const Scenario& scenario, const Settings& written) {
  check_heads(scenario.model, written);
  check_mixers(scenario.model, written);
  check_rope(scenario.model, written);
  check_architecture(scenario, written);
  check_experts(scenario.model, written);
  check_router(scenario.model, written);
}

}  // namespace shardlab
