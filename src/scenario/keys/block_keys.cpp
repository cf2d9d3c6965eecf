// The keys of the blocks in a layer: its token mixer, its rotary embedding and its feed-forward network.
#include <numeric>

#include <fmt/format.h>
#include "scenario/keys/sections.h"

namespace shardlab::fields {
namespace {

Field layer_types() {
  const Names names = {"full", "sliding", "linear"};
  return list(
      &ModelShape::layer_types, "a list of full, sliding, linear",
      [=](const Value& item) { return item.choice(names); },
      [=](LayerType type) { return names.at(static_cast<std::size_t>(type)); });
}

/// The first so many, or a list of their numbers.
Field dense_layers() {
  const auto read = [](const Value& value) {
    std::set<int> layers;
    if (value.kind == Value::Kind::list) {
      for (const Value& item : value.items()) layers.insert(static_cast<int>(item.integer(0, kMaxLayers - 1)));
    } else {
      for (int64_t count = value.integer(0, kMaxLayers); count > 0; --count) layers.insert(static_cast<int>(count - 1));
    }
    return std::vector(layers.begin(), layers.end());
  };
  Field field =
      member_field(&ModelShape::dense_layers, "a count, or a list of layers", read, [](const std::vector<int>& layers) {
        const bool are_first = layers.empty() || layers.back() + 1 == std::ssize(layers);
        return are_first ? show(layers.size()) : fmt::format("[{}]", fmt::join(layers, ", "));
      });
  field.round_trips = false;
  return field;
}

Field frequency_factors(std::vector<double> RopeScaling::*member) {
  return list(
      member, "a number for each pair of channels", [](const Value& item) { return item.number(1e-6, 1e6); },
      [](double factor) { return show(factor); });
}

Condition with_scaling(const char* names, std::vector<RopeScalingType> types) {
  return {fmt::format("model.rope_scaling.type: {}", names), [types = std::move(types)](const Scenario& s) {
            return has_rope(s) && std::ranges::count(types, s.model.rope_scaling.value_or(RopeScaling{}).type) > 0;
          }};
}

}  // namespace

std::vector<Key> mixer_keys() {
  const Condition llama = with_llama();
  const Condition latent{"model.latent.kv_rank", has_latents};
  const Condition linear{"linear in model.layer_types", [](const Scenario& s) {
                           return std::ranges::count(s.model.layer_types, LayerType::linear) > 0;
                         }};
  const Default default_delta_net{"16", [=](Scenario& s) {
                                    if (linear.holds(s)) s.model.delta_net.emplace();
                                  }};
  return {
      row("model.layer_types", layer_types(),
          "Each layer's mixer, repeated to the depth: attention, attention in the window, or Gated DeltaNet",
          {"sliding with a window, or else full"}, llama),
      matters_if(never, row("model.attention_gate", flag(&ModelShape::attention_gate),
                            "Attention's output is multiplied by a sigmoid gate", {}, llama)),
      matters_if(never, row("model.sinks", flag(&ModelShape::sinks),
                            "A learned logit for each head joins the softmax's denominator", {}, llama)),
      matters_if(never, row("model.qk_norm_spans_heads", flag(&ModelShape::qk_norm_spans_heads),
                            "One norm over all the heads, in place of one a head", {},
                            {"model.qk_norm", [](const Scenario& s) { return s.model.qk_norm; }})),
      matters_if(never, row("model.score_scalar", number(&ModelShape::score_scalar, 0, 1e6),
                            "Scores are divided by its root; 0 is head_dim", {}, llama)),
      matters_if(never, row("model.score_cap", number(&ModelShape::score_cap, 0, 1e6),
                            "Scores become cap x tanh(score / cap); 0 is off", {}, llama)),
      matters_if(never, row("model.fused_qkv", flag(&ModelShape::fused_qkv),
                            "Checkpoints hold q, k and v as one matrix, which takes one adapter", {}, llama)),
      row("model.latent.kv_rank", integer(&LatentShape::kv_rank, 1, kMaxWidth),
          "Latent attention: the width through which keys and values pass", {}, llama),
      row("model.latent.q_rank", integer(&LatentShape::q_rank, 0, kMaxWidth), "That of the queries; 0 is none", {"0"},
          latent),
      row("model.latent.plain_dim", integer(&LatentShape::plain_dim, 1, kMaxWidth),
          "A head's query and key channels that do not turn", {"128"}, latent),
      row("model.latent.rope_dim", integer(&LatentShape::rope_dim, 2, kMaxWidth), "Those that do", {"64"}, latent),
      row("model.latent.value_dim", integer(&LatentShape::value_dim, 1, kMaxWidth), "Width of a head's values", {"128"},
          latent),
      row("model.head_dim", integer(&ModelShape::head_dim, 1, kMaxWidth), "Width of a head's queries and keys",
          derived(&ModelShape::head_dim, "hidden / heads, or plain_dim + rope_dim",
                  [](const Scenario& s) {
                    if (s.model.latent) return s.model.latent->plain_dim + s.model.latent->rope_dim;
                    return s.model.hidden % s.model.heads == 0 ? s.model.hidden / s.model.heads : 0;
                  })),
      row("model.delta_net.key_heads", integer(&DeltaNet::key_heads, 1, kMaxHeads),
          "Gated DeltaNet's query and key heads", default_delta_net, linear),
      row("model.delta_net.value_heads", integer(&DeltaNet::value_heads, 1, kMaxHeads), "Its value heads", {"32"},
          linear),
      row("model.delta_net.key_dim", integer(&DeltaNet::key_dim, 1, kMaxWidth), "Width of a key head", {"128"}, linear),
      row("model.delta_net.value_dim", integer(&DeltaNet::value_dim, 1, kMaxWidth), "Width of a value head", {"128"},
          linear),
      row("model.delta_net.taps", integer(&DeltaNet::taps, 1, 64), "Tokens that its convolution reads", {"4"}, linear),
      row("model.delta_net.fused", flag(&DeltaNet::is_fused),
          "Checkpoints hold its inputs as two matrices, and not four", {"false"}, linear),
  };
}

std::vector<Key> rope_keys() {
  using R = RopeScaling;
  using enum RopeScalingType;
  const Condition llama = with_llama();
  const Condition by_waves = with_scaling("llama3", {llama3});
  const Condition by_pairs = with_scaling("yarn", {yarn});
  const Condition listed = with_scaling("longrope", {longrope});
  return {
      row("model.rope_theta", number(&ModelShape::rope_theta, 1, 1e15), "Base of the rotary frequencies", {}, llama),
      matters_if(never, row("model.rope_fraction", number(&ModelShape::rope_fraction, 1e-3, 1),
                            "The share of a head's channels that turn", {}, llama)),
      matters_if(never, row("model.rope_pairs",
                            choice(&ModelShape::rope_pairs_neighbours, {{"halves", false}, {"neighbours", true}}),
                            "Which channels turn together",
                            derived(&ModelShape::rope_pairs_neighbours,
                                    "neighbours under latent attention, or else halves", has_latents),
                            llama)),
      matters_if(never,
                 row("model.window_rope_theta", number(&ModelShape::window_rope_theta, 0, 1e15),
                     "The base of the sliding layers, which are then not stretched; 0 is the same rope", {}, llama)),
      row("model.rope_scaling.type", enumerator(&R::type, {"llama3", "linear", "yarn", "longrope"}),
          "How the rotary frequencies are stretched", {"llama3, with a factor"}, llama),
      row("model.rope_scaling.factor", number(&R::factor, 1, 1e6), "By how much", {}, llama),
      row("model.rope_scaling.original_positions", integer(&R::original_positions, 1, kMaxSeq),
          "The context length before stretching", {},
          with_scaling("llama3, yarn or longrope", {llama3, yarn, longrope})),
      row("model.rope_scaling.low_freq_factor", number(&R::low_freq_factor, 1e-6, 1e6),
          "Wavelengths over original_positions / this are stretched in full", {}, by_waves),
      row("model.rope_scaling.high_freq_factor", number(&R::high_freq_factor, 1e-6, 1e6),
          "Wavelengths under original_positions / this are kept", {}, by_waves),
      row("model.rope_scaling.beta_fast", number(&R::beta_fast, 1e-6, 1e6),
          "Waves with more turns than this in original_positions are kept", {"32"}, by_pairs),
      row("model.rope_scaling.beta_slow", number(&R::beta_slow, 1e-6, 1e6), "Those with fewer are stretched in full",
          {"1"}, by_pairs),
      row("model.rope_scaling.truncate", flag(&R::truncate), "The blend between them ends on whole pairs", {"true"},
          by_pairs),
      row("model.rope_scaling.mscale", number(&R::mscale, 0, 1e3),
          "DeepSeek's gain on the channels that turn; 0 is unset", {"0"}, by_pairs),
      row("model.rope_scaling.mscale_all_dim", number(&R::mscale_all_dim, 0, 1e3),
          "Its gain on all channels; 0 is unset", {"0"}, by_pairs),
      row("model.rope_scaling.attention_factor", number(&R::attention_factor, 0, 1e3),
          "Multiplies the cosines and sines; 0 derives it from the factor", {"0"},
          with_scaling("yarn or longrope", {yarn, longrope})),
      row("model.rope_scaling.short_factor", frequency_factors(&R::short_factor),
          "Divides the frequencies while train.seq is within original_positions", {}, listed),
      row("model.rope_scaling.long_factor", frequency_factors(&R::long_factor), "Divides them past that", {}, listed),
  };
}

std::vector<Key> feed_forward_keys() {
  using kernels::Activation;
  const Condition llama = with_llama();
  const Condition experts = with_experts();
  const Condition groups{"model.router.groups", [](const Scenario& s) { return s.model.router.groups > 1; }};
  return {
      matters_if(never, row("model.activation",
                            choice(&ModelShape::activation,
                                   {{"silu", Activation::none}, {"gelu_tanh", Activation::gelu_tanh}}),
                            "Of the MLP's gate", {}, llama)),
      matters_if(never, row("model.swiglu_limit", number(&ModelShape::swiglu_limit, 0, 1e6),
                            "Above 0, gpt-oss's SwiGLU, which is clamped at this", {}, llama)),
      matters_if(never,
                 row("model.fused_gate_up", flag(&ModelShape::fused_gate_up),
                     "Checkpoints hold a dense MLP's gate and up as one matrix, which takes one adapter", {}, llama)),
      matters_if(never,
                 row("model.dense_layers", dense_layers(),
                     "The layers that have an MLP in place of experts: the first so many, or these", {}, experts)),
      matters_if(never, row("model.dense_ffn", integer(&ModelShape::dense_ffn, 0, 1 << 20), "Width of that MLP",
                            {"required with dense_layers"}, experts)),
      matters_if(never, row("model.shared_ffn", integer(&ModelShape::shared_ffn, 0, 1 << 20),
                            "Width of an expert that every token goes through; 0 is none", {}, experts)),
      matters_if(never,
                 row("model.shared_gate", flag(&ModelShape::shared_gate), "Its output is multiplied by a sigmoid gate",
                     {}, {"model.shared_ffn", [](const Scenario& s) { return s.model.shared_ffn > 0; }})),
      matters_if(never, row("model.router.scores", enumerator(&Router::scores, {"softmax", "sigmoid"}),
                            "What turns the logits into scores", {}, experts)),
      matters_if(never, row("model.router.bias", flag(&Router::has_bias), "A trained bias on the logits", {}, experts)),
      matters_if(never,
                 row("model.router.selection_bias", flag(&Router::has_selection_bias),
                     "A bias on the scores that sways only the choice; see train.router_bias_rate", {}, experts)),
      matters_if(never, row("model.router.groups", integer(&Router::groups, 1, kMaxExperts), "Equal runs of experts",
                            {}, experts)),
      row("model.router.top_groups", integer(&Router::top_groups, 1, kMaxExperts), "Groups that a token may use", {},
          groups),
      row("model.router.group_rank_by", integer(&Router::group_rank_by, 1, kMaxExperts),
          "A group's score is the sum of so many of its best", {}, groups),
      matters_if(never,
                 row("model.router.scale", number(&Router::scale, 1e-6, 1e6), "Multiplies the shares", {}, experts)),
  };
}

}  // namespace shardlab::fields
