// Reads and writes the model's options.
#include <boost/algorithm/string.hpp>
#include <cmath>

#include "core/units.h"
#include "frameworks/megatron/table.h"
#include "model/family.h"
#include "scenario/keys/keys.h"
#include "scenario/loading/unknown.h"

namespace shardlab::frameworks {
namespace {

std::string text_of(MegatronJob& job, std::string_view name, const std::string& if_absent) {
  const auto value = job.known({name});
  return value ? value->scalar : if_absent;
}

/// Megatron asks for Llama 3.1's scaling with a switch, and MindSpeed with a type.
void read_rope_scaling(MegatronJob& job) {
  const std::string type = text_of(job, "rope-scaling-type", "");
  if (!job.has({"use-rope-scaling"}) && type.empty()) return;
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
  job.imply("model.arch", "swiglu", is_llama ? "llama" : "gpt", true);
  const std::string norm = text_of(job, "normalization", "LayerNorm");
  const std::string positions = text_of(job, "position-embedding-type", "learned_absolute");
  const std::string kind = job.has({"use-rotary-position-embeddings"}) ? "rope" : positions;
  const bool has_biases = !job.has({"disable-bias-linear"});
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
  const bool has_qkv_bias = job.has({"add-qkv-bias"});
  const bool has_out_bias = job.has({"add-dense-bias"});
  if (!is_llama) {
    if (!has_biases) job.leave_out("disable-bias-linear", Difference::faster, "drops the biases that a gpt model has");
    if (job.has({"qk-layernorm"}))
      job.leave_out("qk-layernorm", Difference::more_memory, "adds norms that a gpt model lacks");
    // A learned table stands in for the other kinds of positions, and then has only train.seq rows.
    if (kind != modelled) return;
    return job.take("model.positions", {"max-position-embeddings"});
  }
  job.imply("model.qkv_bias", "add-qkv-bias", has_biases || has_qkv_bias, true);
  job.imply("model.attention_out_bias", "disable-bias-linear", has_biases || has_out_bias, true);
  job.imply("model.mlp_bias", "disable-bias-linear", has_biases, true);
  read_rope_scaling(job);
}

void read_mlp(MegatronJob& job) {
  const auto experts = job.known({"num-experts"});
  // Megatron-DeepSpeed writes a dense model as one expert, and Megatron may write it as none.
  const bool has_experts = job.is_above_one("num-experts");
  const auto expert_width = job.find({"moe-ffn-hidden-size", "moe-intermediate-size"});
  const auto width = job.find({"ffn-hidden-size"});
  const auto hidden = job.find({"hidden-size"});
  if (has_experts) {
    job.claims.add("model.experts", *experts);
    job.take("model.top_k", {"moe-router-topk", "topk"}, "2");
    const bool normalizes = job.has({"norm-topk-prob"});
    job.imply("model.normalize_top_k", "moe-router-pre-softmax", !job.has({"moe-router-pre-softmax"}) || normalizes,
              false);
  } else {
    job.imply("model.experts", "num-experts", 0, true);
  }
  if (has_experts && expert_width) return job.claims.add("model.ffn", *expert_width);
  if (width) return job.claims.add("model.ffn", *width);
  if (!hidden) return;
  if (is_unknown(hidden->scalar)) return job.claims.add("model.ffn", *hidden);
  const int64_t wide = 4 * hidden->integer(1, 1 << 18);
  job.imply("model.ffn", "ffn-hidden-size", job.has({"swiglu"}) ? wide * 2 / 3 / 64 * 64 : wide, true);
}

void read_vocabulary(MegatronJob& job) {
  const auto padded = job.find({"padded-vocab-size"});
  const auto tokenizer = job.find({"tokenizer-type"});
  const bool has_merges = job.find({"merge-file"}).has_value();
  // The padded size is the table's count of rows, whatever the tokenizer has.
  if (padded) return job.claims.add("model.vocab", *padded, Basis::by_default);
  if (const auto size = job.find({"vocab-size"})) return job.claims.add("model.vocab", *size);
  if (!tokenizer && !has_merges) return;
  const std::map<std::string, std::string> sizes = {
      {"GPT2BPETokenizer", "50257"}, {"Llama2Tokenizer", "32000"}, {"Llama3Tokenizer", "128256"}};
  const auto size = sizes.find(tokenizer ? tokenizer->scalar : "GPT2BPETokenizer");
  job.imply("model.vocab", "tokenizer-type", size == sizes.end() ? unknown("the tokenizer's vocabulary") : size->second,
            false);
}

bool is_llama(const OptionWriter& w) { return w.scenario.model.arch.is_gated; }

void write_architecture(OptionWriter& w) {
  if (!is_llama(w)) return;
  w.add_if(true, "swiglu");
  w.add("normalization", "RMSNorm");
  w.add("position-embedding-type", "rope");
}

void write_heads(OptionWriter& w) {
  const ModelShape& model = w.scenario.model;
  w.put("model.heads");
  w.put("model.head_dim");
  w.add_if(model.kv_heads != model.heads, "group-query-attention");
  if (model.kv_heads != model.heads) w.add("num-query-groups", model.kv_heads);
}

void write_mlp(OptionWriter& w) {
  const ModelShape& model = w.scenario.model;
  const bool sizes_experts = model.experts > 0 && w.has("moe-ffn-hidden-size");
  w.add(sizes_experts ? "moe-ffn-hidden-size" : "ffn-hidden-size", model.ffn);
  if (model.experts == 0) return;
  w.add("num-experts", model.experts);
  w.add("moe-router-topk", model.top_k);
  w.add_if(!model.normalize_top_k, "moe-router-pre-softmax");
}

/// Without a padded size, Megatron takes the tokenizer's.
void write_vocabulary(OptionWriter& w) {
  const int64_t vocab = w.scenario.model.vocab;
  const int64_t multiple = w.scenario.framework.memory.vocab_multiple;
  w.add("vocab-size", vocab);
  w.add("make-vocab-size-divisible-by", multiple);
  w.add("padded-vocab-size", round_up(vocab, multiple * w.scenario.plan.tp));
}

void write_biases(OptionWriter& w) {
  const ModelShape& model = w.scenario.model;
  w.add_if(!model.mlp_bias, "disable-bias-linear");
  w.add_if(model.qkv_bias && !model.mlp_bias, "add-qkv-bias");
  w.add_if(model.attention_out_bias && !model.mlp_bias, "add-dense-bias");
}

void write_head_norms(OptionWriter& w) {
  if (!w.scenario.model.qk_norm) return;
  w.put("model.qk_norm");
  if (w.npu && !w.has("spec")) w.add("spec", "mindspeed_llm.tasks.models.spec.qwen3_spec layer_spec");
}

void write_window(OptionWriter& w) {
  const int64_t window = w.scenario.model.window;
  if (window > 0) w.npu ? w.put("model.window") : w.add("window-size", fmt::format("{},0", window - 1));
}

void write_rope_scaling(OptionWriter& w) {
  const auto& rope = w.scenario.model.rope_scaling;
  if (!rope) return;
  w.add_if(!w.npu, "use-rope-scaling");
  w.add("rope-scaling-factor", rope->factor);
  if (!w.npu) return;
  w.add("rope-scaling-type", "llama3");
  w.add("low-freq-factor", rope->low_freq_factor);
  w.add("high-freq-factor", rope->high_freq_factor);
  w.add("original-max-position-embeddings", rope->original_positions);
}

/// Megatron stops at a sequence that is longer than the positions.
void write_lengths(OptionWriter& w) {
  const std::string name = "max-position-embeddings";
  const int64_t positions = is_llama(w) ? w.scenario.train.seq : w.scenario.model.positions;
  w.put("train.seq");
  const bool has_room = w.has(name) && std::strtoll(w.present.at(name).c_str(), nullptr, 10) >= positions;
  if (!has_room || (!is_llama(w) && w.scenario.stated.contains("model.positions"))) w.add(name, positions);
}

/// Megatron takes only a whole number.
void write_rotary_base(OptionWriter& w) {
  if (is_llama(w) && std::fmod(w.scenario.model.rope_theta, 1) == 0) w.put("model.rope_theta");
}

}  // namespace

void read_megatron_model(MegatronJob& job) {
  if (!describes_model(job, "model.arch")) return;
  read_architecture(job, job.is_gated());
  if (!job.find({"noop-layers"})) job.take("model.layers", {"num-layers", "encoder-num-layers"});

  const auto groups = job.find({"num-query-groups"});
  if (job.has({"group-query-attention"})) {
    job.claims.add("model.kv_heads", groups.value_or(Claims::with_text(job.place("num-query-groups"), 1)));
  } else {
    job.take("model.kv_heads", {"num-key-value-heads", "num-attention-heads"});
  }
  read_mlp(job);
  read_vocabulary(job);

  if (const auto window = job.known({"window-size"})) {
    const std::string sides = boost::trim_copy_if(window->scalar, boost::is_any_of("()"));
    job.claims.add("model.window", *window,
                   Claims::with_text(*window, sides.substr(0, sides.find(','))).integer(-1, 1 << 24) + 1);
  }
}

bool describes_model(MegatronJob& job, KeyName key) {
  if (!job.find({"num-layers", "encoder-num-layers", "hidden-size"})) return false;
  return key_at(key).applies_to({.model = {.arch = family_named(job.is_gated() ? "llama" : "gpt").arch}});
}

GroupWriters model_writers() {
  return {{"model.arch"_key, write_architecture},
          {"model.heads"_key, write_heads},
          {"model.ffn"_key, write_mlp},
          {"model.vocab"_key, write_vocabulary},
          {"model.qkv_bias"_key, write_biases},
          {"model.qk_norm"_key, write_head_norms},
          {"model.window"_key, write_window},
          {"model.rope_theta"_key, write_rotary_base},
          {"model.rope_scaling.factor"_key, write_rope_scaling},
          {"train.seq"_key, write_lengths}};
}

}  // namespace shardlab::frameworks
