// The keys of the model's size, and of what all its layers have.
#include <algorithm>

#include "core/units.h"
#include "model/family.h"
#include "scenario/keys/sections.h"

namespace shardlab::fields {
namespace {

constexpr int64_t kMaxVocab = 1 << 22;

bool is_always_biased(const Scenario& s) { return s.model.arch.is_always_biased; }

Field architecture() {
  const Names names = architecture_names();
  const auto set = [=](Scenario& s, const Setting& setting) {
    s.model.arch = family_named(names[setting.choice(names)]).arch;
  };
  return Field{boost::join(names, ", "), set, [](const Scenario& s) { return s.model.arch.name; }}.within(
      {.names = names});
}

}  // namespace

std::vector<Key> model_keys() {
  using M = ModelShape;
  const Default required{"required"};
  const Condition llama = with_llama();
  return {
      row("model.from",
          {"a preset, a hub name, a file or a folder", read_before_the_table, [](const Scenario&) { return ""; }},
          "Where the other model keys come from; `model: NAME` means this", {"none"}),
      row("model.arch", architecture(),
          "llama is RMSNorm, SwiGLU and RoPE; gpt is LayerNorm, tanh GELU, biases and learned positions"),
      row("model.layers", integer(&M::layers, 1, kMaxLayers), "Transformer layers", required),
      row("model.hidden", integer(&M::hidden, 1, 1 << 18), "Width of the residual stream", required),
      row("model.heads", integer(&M::heads, 1, kMaxHeads), "Query heads", required),
      row("model.kv_heads", integer(&M::kv_heads, 1, kMaxHeads), "Key and value heads",
          derived(&M::kv_heads, "heads", [](const Scenario& s) { return s.model.heads; })),
      row("model.ffn", integer(&M::ffn, 1, 1 << 20), "Width of the MLP, or of each expert",
          derived(&M::ffn, "gpt: 4 x hidden; llama: 8/3 x hidden, up to a multiple of 256",
                  [](const Scenario& s) {
                    return s.model.arch.is_gated ? round_up(8 * s.model.hidden / 3, 256) : 4 * s.model.hidden;
                  })),
      matters_if(never,
                 row("model.experts", integer(&M::experts, 0, kMaxExperts), "Experts in each layer; 0 is a dense MLP")),
      matters_if(has_experts, row("model.top_k", integer(&M::top_k, 0, kMaxExperts), "Experts that each token goes to",
                                  derived(&M::top_k, "2, or experts if fewer",
                                          [](const Scenario& s) { return std::min<int64_t>(2, s.model.experts); }))),
      row("model.normalize_top_k", flag(&M::normalize_top_k),
          "The shares of a token's experts are scaled to sum to one", {}, {"model.experts", has_experts}),
      row("model.vocab", integer(&M::vocab, 2, kMaxVocab), "Token ids",
          derived(&M::vocab, "gpt: 50257; llama: 32000", [](const Scenario& s) { return s.model.arch.default_vocab; })),
      row("model.tied", flag(&M::tied), "The head shares the embedding's weights",
          derived(&M::tied, "true under gpt", [](const Scenario& s) { return s.model.arch.default_tied; })),
      row("model.qkv_bias", flag(&M::qkv_bias), "Biases on the query, key and value projections",
          derived(&M::qkv_bias, "true under gpt", is_always_biased)),
      row("model.attention_out_bias", flag(&M::attention_out_bias), "A bias on attention's output projection",
          derived(&M::attention_out_bias, "true under gpt", is_always_biased)),
      row("model.mlp_bias", flag(&M::mlp_bias), "Biases in the MLP",
          derived(&M::mlp_bias, "true under gpt", is_always_biased)),
      row("model.qk_norm", flag(&M::qk_norm), "RMSNorm on each query and key head", {}, llama),
      row("model.window", integer(&M::window, 0, kMaxSeq), "Keys that a query sees, its own included; 0 is all"),
      row("model.norm_eps", number(&M::norm_eps, 1e-30, 1), "Added to the variance in a norm"),
      row("model.init_std", number(&M::init_std, 0, 1000), "Standard deviation of seeded weights"),
      matters_if(never, row("model.zero_centred_norms", flag(&M::zero_centred_norms), "A norm's gain is 1 + its weight",
                            {}, llama)),
      matters_if(never, row("model.output_norms", flag(&M::output_norms),
                            "The mixer's and the MLP's outputs are normed too", {}, llama)),
      matters_if(never, row("model.scaled_embedding", flag(&M::scaled_embedding),
                            "Embeddings are multiplied by the root of hidden", {}, llama)),
      matters_if(never, row("model.logit_cap", number(&M::logit_cap, 0, 1e6),
                            "Logits become cap x tanh(logit / cap); 0 is off", {}, llama)),
      matters_if(never, row("model.mtp_layers", integer(&M::mtp_layers, 0, 8),
                            "Layers of multi-token prediction, each of which predicts one token further", {}, llama)),
  };
}

/// Each is the other's default. Where neither is set, resolving gives model.positions the default of train.seq.
std::vector<Key> length_keys() {
  return {
      row("model.positions", integer(&ModelShape::positions, 0, kMaxSeq), "Rows of the learned position table",
          {"train.seq"}, {"model.arch: gpt", std::not_fn(has_rope)}),
      row("train.seq", integer(&Train::seq, 1, kMaxSeq), "Tokens in a sequence",
          derived(&Train::seq, "4096, or model.positions if fewer",
                  [](const Scenario& s) {
                    return s.model.positions > 0 ? std::min(s.train.seq, s.model.positions) : s.train.seq;
                  })),
  };
}

}  // namespace shardlab::fields
