// Reads and writes the model's architecture and sizes.
#include <boost/algorithm/string.hpp>

#include "core/units.h"
#include "frameworks/megatron/table.h"
#include "frameworks/option_job.h"
#include "model/family.h"
#include "scenario/files/vocabulary.h"
#include "scenario/keys/keys.h"
#include "scenario/loading/unknown.h"

namespace shardlab::frameworks {
namespace {

/// The MLP decides the architecture. Norms and positions of the other one cost nearly the same, and are listed.
void read_architecture(MegatronJob& job, bool is_llama) {
  job.imply("model.arch", "swiglu", is_llama ? "llama" : "gpt", true);
  const std::string norm = job.choice("normalization", {"LayerNorm", "RMSNorm"});
  const std::string positions = job.text_of("position-embedding-type", "learned_absolute");
  const std::string kind = job.has({"use-rotary-position-embeddings"}) ? "rope" : positions;
  const bool has_biases = !job.has({"disable-bias-linear"});
  if ((norm == "RMSNorm") != is_llama) {
    job.leave_out(
        "normalization", Difference::other_time,
        fmt::format("gives {}, where this MLP is modelled with {}", norm, is_llama ? "RMSNorm" : "LayerNorm"));
  }
  const std::string modelled = is_llama ? "rope" : "learned_absolute";
  if (kind != modelled && !(is_llama && kind == "yarn")) {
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
  if (size != sizes.end()) return job.imply("model.vocab", "tokenizer-type", size->second, false);
  std::optional<Value> path = job.find({"tokenizer-name-or-path", "tokenizer-model"});
  if (const auto folder = path ? locate(*path) : std::nullopt; folder && !is_unknown(path->scalar))
    path->scalar = *folder;
  const auto found =
      path ? tokenizers_vocabulary({Claims::with_text(*path, without_unknowns(path->scalar)), Layer::imported_file})
           : std::nullopt;
  // Without one, the shape of the model may still tell.
  if (!found) return job.imply("model.vocab", "tokenizer-type", unknown("the tokenizer's vocabulary"), false);
  job.claims.add("model.vocab", *path, found->tokens, Basis::by_default);
  job.claims.notes.push_back(fmt::format("the vocabulary of {} is taken from {}", found->tokens, found->source));
}

bool is_llama(const OptionWriter& w) { return w.scenario.model.arch.is_gated; }

void write_architecture(OptionWriter& w) {
  const ModelShape& model = w.scenario.model;
  if (!is_llama(w)) return;
  if (model.swiglu_limit > 0) {
    w.add_if(true, "quick-geglu");
    w.add("glu-linear-offset", 1);
    w.add("activation-func-clamp-value", model.swiglu_limit);
  } else {
    w.add_if(true, model.activation == kernels::Activation::gelu_tanh ? "gelu-tanh" : "swiglu");
  }
  w.add("normalization", "RMSNorm");
  w.add("position-embedding-type", w.value_of("position-embedding-type") == "yarn" ? "yarn" : "rope");
}

void write_heads(OptionWriter& w) {
  const ModelShape& model = w.scenario.model;
  w.put("model.heads");
  if (model.latent) return;
  w.put("model.head_dim");
  w.add_if(model.kv_heads != model.heads, "group-query-attention");
  if (model.kv_heads != model.heads) w.add("num-query-groups", model.kv_heads);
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

/// Megatron stops at a sequence that is longer than the positions.
void write_lengths(OptionWriter& w) {
  const std::string name = "max-position-embeddings";
  const int64_t positions = is_llama(w) ? w.scenario.train.seq : w.scenario.model.positions;
  w.put("train.seq");
  const bool has_room = std::strtoll(w.value_of(name).c_str(), nullptr, 10) >= positions;
  if (!has_room || (!is_llama(w) && w.scenario.stated.contains("model.positions"))) w.add(name, positions);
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
  read_megatron_feed_forward(job);
  read_vocabulary(job);

  if (const auto window = job.known({"window-size"})) {
    const std::string sides = boost::trim_copy_if(window->scalar, boost::is_any_of("()"));
    job.claims.add("model.window", *window,
                   Claims::with_text(*window, sides.substr(0, sides.find(','))).integer(-1, 1 << 24) + 1);
  }
  job.claims.switches.insert(kDescribesModel);
  if (job.is_gated() && job.find({"ffn-hidden-size"}) && job.find({"normalization"}) &&
      job.accept_switch({"use-checkpoint-args"}))
    job.claims.notes.emplace_back(
        "the checkpoint that --use-checkpoint-args reads is taken to have the shape that the script gives");
  if (!job.is_gated()) return;
  read_megatron_mixers(job);
  read_megatron_rope(job);
}

bool describes_model(MegatronJob& job, KeyName key) {
  if (!job.find({"num-layers", "encoder-num-layers", "hidden-size"})) return false;
  return key_at(key).applies_to({.model = {.arch = family_named(job.is_gated() ? "llama" : "gpt").arch}});
}

GroupWriters model_writers() {
  return {{"model.arch"_key, write_architecture},
          {"model.heads"_key, write_heads},
          {"model.vocab"_key, write_vocabulary},
          {"model.qkv_bias"_key, write_biases},
          {"train.seq"_key, write_lengths}};
}

}  // namespace shardlab::frameworks
