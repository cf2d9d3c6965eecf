#include <boost/algorithm/string.hpp>

#include "frameworks/megatron/import.h"
#include "frameworks/shell/unknown.h"

namespace shardlab::import {
namespace {

std::string text_of(Flags& flags, std::string_view name, const std::string& if_absent) {
  const auto value = flags.known({name});
  return value ? value->scalar : if_absent;
}

/// Megatron asks for it with a switch, and MindSpeed with a type.
void read_rope_scaling(MegatronJob& job) {
  const std::string type = text_of(job.flags, "rope-scaling-type", "");
  if (!job.flags.has({"use-rope-scaling"}) && type.empty()) return;
  if (!type.empty() && type != "llama3") {
    return job.leave_out("rope-scaling-type", Difference::other_values, "changes the rotary positions");
  }
  job.take("model.rope_scaling.factor", {"rope-scaling-factor"}, "8");
  job.take("model.rope_scaling.low_freq_factor", {"low-freq-factor"}, "1");
  job.take("model.rope_scaling.high_freq_factor", {"high-freq-factor"}, "4");
  // Megatron fixes this. Its own --original-max-position-embeddings, which every log lists, is for YaRN.
  if (type.empty()) return job.imply("model.rope_scaling.original_positions", "use-rope-scaling", 8192, false);
  job.take("model.rope_scaling.original_positions", {"original-max-position-embeddings"}, "8192");
}

/// The MLP decides the architecture. Norms and positions of the other one cost nearly the same, and are listed.
void read_architecture(MegatronJob& job, bool is_llama) {
  Flags& flags = job.flags;
  job.imply("model.arch", "swiglu", is_llama ? "llama" : "gpt", true);
  const std::string norm = text_of(flags, "normalization", "LayerNorm");
  const std::string positions = text_of(flags, "position-embedding-type", "learned_absolute");
  const std::string kind = flags.has({"use-rotary-position-embeddings"}) ? "rope" : positions;
  const bool has_biases = !flags.has({"disable-bias-linear"});
  if (boost::iequals(norm, "RMSNorm") != is_llama) {
    job.leave_out("normalization", Difference::other_time,
                  fmt::format("gives {}, where this MLP is modelled with {}", printable(norm),
                              is_llama ? "RMSNorm" : "LayerNorm"));
  }
  const std::string modelled = is_llama ? "rope" : "learned_absolute";
  if (kind != modelled) {
    const bool is_alike = kind == "rope" || kind == "learned_absolute" || kind == "yarn" || kind == "none";
    job.leave_out("position-embedding-type", is_alike ? Difference::other_time : Difference::other_job,
                  fmt::format("gives {} positions, where this MLP is modelled with {}", printable(kind), modelled));
  }
  const bool has_qkv_bias = flags.has({"add-qkv-bias"});
  const bool has_out_bias = flags.has({"add-dense-bias"});
  if (!is_llama) {
    if (!has_biases) job.leave_out("disable-bias-linear", Difference::faster, "drops the biases that a gpt model has");
    if (flags.has({"qk-layernorm"}))
      job.leave_out("qk-layernorm", Difference::more_memory, "adds norms that a gpt model lacks");
    // The table that stands for other positions is then as small as can be.
    if (kind != modelled) return;
    return job.take("model.positions", {"max-position-embeddings"});
  }
  job.imply("model.qkv_bias", "add-qkv-bias", has_biases || has_qkv_bias, true);
  job.imply("model.attention_out_bias", "disable-bias-linear", has_biases || has_out_bias, true);
  job.imply("model.mlp_bias", "disable-bias-linear", has_biases, true);
  job.imply("model.qk_norm", "qk-layernorm", flags.has({"qk-layernorm"}), true);
  job.take("model.rope_theta", {"rotary-base", "rope-theta"}, "10000");
  read_rope_scaling(job);
}

void read_mlp(MegatronJob& job) {
  Flags& flags = job.flags;
  const auto experts = flags.known({"num-experts"});
  // Megatron-DeepSpeed writes a dense model as one expert, and Megatron may write it as none.
  const bool has_experts = job.is_above_one("num-experts");
  const auto expert_width = flags.find({"moe-ffn-hidden-size", "moe-intermediate-size"});
  const auto width = flags.find({"ffn-hidden-size"});
  const auto hidden = flags.find({"hidden-size"});
  if (has_experts) {
    job.claims.add("model.experts", *experts);
    job.take("model.top_k", {"moe-router-topk", "topk"}, "2");
    const bool normalizes = flags.has({"norm-topk-prob"});
    job.imply("model.normalize_top_k", "moe-router-pre-softmax", !flags.has({"moe-router-pre-softmax"}) || normalizes,
              false);
  } else {
    job.imply("model.experts", "num-experts", 0, true);
  }
  if (has_experts && expert_width) return job.claims.add("model.ffn", *expert_width);
  if (width) return job.claims.add("model.ffn", *width);
  if (!hidden || is_unknown(hidden->scalar)) {
    if (hidden) job.claims.add("model.ffn", *hidden);
    return;
  }
  const int64_t wide = 4 * hidden->integer(1, 1 << 18);
  job.imply("model.ffn", "ffn-hidden-size", flags.has({"swiglu"}) ? wide * 2 / 3 / 64 * 64 : wide, true);
}

void read_vocabulary(MegatronJob& job) {
  Flags& flags = job.flags;
  const auto padded = flags.find({"padded-vocab-size"});
  const auto tokenizer = flags.find({"tokenizer-type"});
  const bool has_merges = flags.find({"merge-file"}).has_value();
  // It is the count of rows, whatever the tokenizer has.
  if (padded) return job.claims.add("model.vocab", *padded, Basis::by_default);
  if (const auto size = flags.find({"vocab-size"})) return job.claims.add("model.vocab", *size);
  if (!tokenizer && !has_merges) return;
  const std::map<std::string, std::string> sizes = {
      {"GPT2BPETokenizer", "50257"}, {"Llama2Tokenizer", "32000"}, {"Llama3Tokenizer", "128256"}};
  const auto size = sizes.find(tokenizer ? tokenizer->scalar : "GPT2BPETokenizer");
  job.imply("model.vocab", "tokenizer-type", size == sizes.end() ? unknown("the tokenizer's vocabulary") : size->second,
            false);
}

}  // namespace

void read_megatron_model(MegatronJob& job) {
  Flags& flags = job.flags;
  if (!flags.find({"num-layers", "encoder-num-layers", "hidden-size"})) return;
  const bool is_llama = job.is_gated();
  read_architecture(job, is_llama);
  if (!flags.find({"noop-layers"})) job.take("model.layers", {"num-layers", "encoder-num-layers"});
  job.take("model.hidden", {"hidden-size"});
  job.take("model.heads", {"num-attention-heads"});
  job.take("model.head_dim", {"kv-channels"});
  const auto groups = flags.find({"num-query-groups"});
  if (flags.has({"group-query-attention"})) {
    job.claims.add("model.kv_heads", groups.value_or(Claims::with_text(flags.place("num-query-groups"), 1)));
  } else {
    job.take("model.kv_heads", {"num-key-value-heads", "num-attention-heads"});
  }
  read_mlp(job);
  read_vocabulary(job);
  constexpr std::string_view kUntie = "untie-embeddings-and-output-weights";
  job.imply("model.tied", kUntie, !flags.has({kUntie}), true);
  job.take("model.window", {"sliding-window"});
  if (const auto window = flags.known({"window-size"})) {
    const std::string sides = boost::trim_copy_if(window->scalar, boost::is_any_of("()"));
    job.claims.add("model.window", *window,
                   Claims::with_text(*window, sides.substr(0, sides.find(','))).integer(-1, 1 << 24) + 1);
  }
  // They change neither time nor memory, and scripts often leave them unlike the model's config.
  for (const auto& [key, value] : {std::pair{"model.norm_eps", flags.find({"norm-epsilon", "layernorm-epsilon"})},
                                   {"model.init_std", flags.find({"init-method-std"})}}) {
    if (value) job.claims.add(key, *value, Basis::by_default);
  }
}

}  // namespace shardlab::import
