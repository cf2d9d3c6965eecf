// The keys of the model and of its vision tower.
#include <algorithm>

#include "core/units.h"
#include "model/family.h"
#include "scenario/keys/sections.h"

namespace shardlab::fields {
namespace {

constexpr int64_t kMaxVocab = 1 << 22;
constexpr int64_t kMaxSeq = 1 << 24;
constexpr int64_t kMaxPatches = 1 << 20;

bool is_always_biased(const Scenario& s) { return s.model.arch.is_always_biased; }
bool has_rope(const Scenario& s) { return s.model.arch.has_rope; }

Field architecture() {
  const Names names = architecture_names();
  const auto set = [=](Scenario& s, const Setting& setting) {
    s.model.arch = family_named(names[setting.choice(names)]).arch;
  };
  return Field{boost::join(names, ", "), set, [](const Scenario& s) { return s.model.arch.name; }}.within(
      {.names = names});
}

template <typename T, typename Derive>
Default of_tower(T VisionShape::*member, std::string text, Derive derive) {
  return {std::move(text), [=](Scenario& scenario) {
            if (auto& tower = scenario.model.vision) (*tower).*member = derive(*tower);
          }};
}

bool is_qwen(const VisionShape& tower) { return tower.family == VisionFamily::qwen; }

}  // namespace

std::vector<Key> model_keys() {
  using M = ModelShape;
  const Default required{"required"};
  const Condition llama{"model.arch: llama", has_rope};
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
      row("model.head_dim", integer(&M::head_dim, 1, 1 << 18), "Width of a head",
          derived(&M::head_dim, "hidden / heads",
                  [](const Scenario& s) {
                    return s.model.hidden % s.model.heads == 0 ? s.model.hidden / s.model.heads : 0;
                  })),
      row("model.ffn", integer(&M::ffn, 1, 1 << 20), "Width of the MLP, or of each expert",
          derived(&M::ffn, "gpt: 4 x hidden; llama: 8/3 x hidden, up to a multiple of 256",
                  [](const Scenario& s) {
                    return s.model.arch.is_gated ? round_up(8 * s.model.hidden / 3, 256) : 4 * s.model.hidden;
                  })),
      matters_if(never, row("model.experts", integer(&M::experts, 0, kMaxExperts),
                            "Experts in each layer; 0 is a dense MLP", {}, llama)),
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
      row("model.rope_theta", number(&M::rope_theta, 1, 1e15), "Base of the rotary frequencies", {}, llama),
      row("model.rope_scaling.factor", number(&RopeScaling::factor, 1, 1e6),
          "Llama 3.1's stretch of the low rotary frequencies; needs the next three", {}, llama),
      row("model.rope_scaling.low_freq_factor", number(&RopeScaling::low_freq_factor, 1e-6, 1e6),
          "Wavelengths over original_positions / this are stretched in full", {}, llama),
      row("model.rope_scaling.high_freq_factor", number(&RopeScaling::high_freq_factor, 1e-6, 1e6),
          "Wavelengths under original_positions / this are kept", {}, llama),
      row("model.rope_scaling.original_positions", integer(&RopeScaling::original_positions, 1, kMaxSeq),
          "The context length before stretching", {}, llama),
  };
}

std::vector<Key> vision_keys() {
  using V = VisionShape;
  const Default required{"required for a tower"};
  return {
      row("model.vision.family",
          choice(&V::family, {{"internvl", VisionFamily::internvl}, {"qwen", VisionFamily::qwen}}),
          "internvl is a class token, learned positions and GELU; qwen is Qwen2.5-VL's two-dimensional RoPE and SwiGLU",
          {"internvl"}),
      row("model.vision.layers", integer(&V::layers, 1, kMaxLayers), "Layers of the vision tower", required),
      row("model.vision.hidden", integer(&V::hidden, 1, 1 << 18), "Its width", required),
      row("model.vision.heads", integer(&V::heads, 1, 4096), "Its heads", required),
      row("model.vision.ffn", integer(&V::ffn, 1, 1 << 20), "Width of its MLP",
          of_tower(&V::ffn, "4 x hidden", [](const V& tower) { return 4 * tower.hidden; })),
      row("model.vision.patches", integer(&V::patches, 1, kMaxPatches), "Patches in a tile", {"1024"}),
      row("model.vision.patch_values", integer(&V::patch_values, 1, 1 << 20),
          "Numbers in a patch: channels x frames x pixels",
          of_tower(&V::patch_values, "internvl: 588; qwen: 1176",
                   [](const V& tower) { return is_qwen(tower) ? 1176 : 588; })),
      row("model.vision.merge", integer(&V::merge, 1, 256), "Patches that make one token of the language model", {"4"}),
      row("model.vision.norm", choice(&V::rms_norm, {{"layer", false}, {"rms", true}}),
          "The norm in the tower's layers", of_tower(&V::rms_norm, "internvl: layer; qwen: rms", is_qwen)),
      row("model.vision.qkv_bias", flag(&V::qkv_bias), "Biases on its query, key and value projections", {"true"}),
      row("model.vision.qk_norm", flag(&V::qk_norm), "RMSNorm over all its query heads, and all its key heads",
          {"false"}),
      row("model.vision.window", integer(&V::window, 0, kMaxPatches),
          "Under qwen, patches that attend to each other; 0 is the tile", {"0"}),
      matters_if([](const Scenario& s) { return has_tower(s) && s.model.vision->window > 0; },
                 row("model.vision.full_every", integer(&V::full_every, 0, kMaxLayers),
                     "With a window, the last layer of each so many attends to the whole tile; 0 is none", {"0"})),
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
