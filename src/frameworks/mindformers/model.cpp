// The model of a MindFormers job: its Llama, TeleChat and ChatGLM configs, or Hugging Face's fields.
#include "core/units.h"
#include "frameworks/mindformers/job.h"

namespace shardlab::frameworks {
namespace {

class MindFormersModel {
 public:
  explicit MindFormersModel(OptionJob& job)
      : job_(job), type_(job.word({model_field("type"), model_field("model_type")})) {}

  void read() {
    if (const Value* folder = job_.find({"pretrained_model_dir"});
        folder != nullptr && find({"hidden_size"}) == nullptr)
      return claim_model(job_, *folder);
    if (!is_listed("llamaconfig telechatconfig chatglm2config llama qwen2 qwen3", type_)) {
      job_.place_of({model_field("type"), model_field("model_type")})
          .reject(
              "only its Llama, Qwen, Mixtral, TeleChat and GLM models are read; describe this one in a scenario, with "
              "--framework mindformers");
    }
    take("model.layers", {"num_layers", "num_hidden_layers"}, "32");
    take("model.hidden", {"hidden_size"}, "4096");
    take("model.heads", {"num_heads", "num_attention_heads"}, "32");
    take("model.vocab", {"vocab_size", "padded_vocab_size"}, "32000");
    take("model.head_dim", {"head_dim"});
    take("model.norm_eps", {"rms_norm_eps", "layernorm_epsilon"}, "1e-5");
    take("model.tied", {"tie_word_embeddings"}, "false");
    take("model.qkv_bias", {"qkv_has_bias", "add_qkv_bias", "attention_bias"}, "false");
    take("model.attention_out_bias", {"attn_proj_has_bias", "out_proj_has_bias"},
         type_ == "telechatconfig" ? "true" : "false");
    take("model.qk_norm", {"qk_layernorm"}, type_ == "qwen3" ? "true" : "false");
    read_width();
    type_ == "chatglm2config" ? read_glm() : read_llama();
    read_experts();
  }

 private:
  const Value* find(const Spellings& fields) {
    const Value* found = nullptr;
    for (const std::string_view field : fields) {
      if (const Value* value = job_.known({model_field(field)}); found == nullptr) found = value;
    }
    return found;
  }

  void take(KeyName key, const Spellings& fields, const std::string& if_absent = "") {
    if (const Value* value = find(fields)) return job_.claims.add(key, *value);
    if (!if_absent.empty()) job_.imply(key, {model_field(fields.front())}, if_absent);
  }

  /// models/llama/llama_layer.py
  void read_width() {
    const Value* multiplier = find({"ffn_dim_multiplier"});
    const double factor = multiplier == nullptr ? 1 : multiplier->number(0.01, 100) + 0.01;
    const auto wide =
        static_cast<int64_t>(factor * 4 * static_cast<double>(job_.count({model_field("hidden_size")}, 4096)));
    take("model.ffn", {"intermediate_size", "ffn_hidden_size"},
         std::to_string(round_up(2 * wide / 3, job_.count({model_field("multiple_of")}, 256))));
  }

  void read_llama() {
    take("model.kv_heads", {"n_kv_heads", "num_key_value_heads"});
    take("model.rope_theta", {"theta", "rope_theta"}, "10000");
  }

  void read_glm() {
    if (job_.flag({model_field("multi_query_attention")}, true)) take("model.kv_heads", {"multi_query_group_num"}, "2");
    take("model.head_dim", {"kv_channels"}, "128");
    const Value* ratio = find({"rope_ratio"});
    job_.imply("model.rope_theta", {model_field("rope_ratio")},
               fmt::format("{}", 1e4 * (ratio == nullptr ? 1 : ratio->number(1e-3, 1e9))));
    job_.imply("model.rope_fraction", {model_field("type")}, "0.5");
    job_.imply("model.rope_pairs", {model_field("type")}, "neighbours");
  }

  void read_experts() {
    if (job_.count({"moe_config.expert_num"}, 1, 0) <= 1) return;
    job_.claims.add("model.experts", job_.place_of({"moe_config.expert_num"}));
    job_.imply("model.top_k", {"moe_config.num_experts_chosen"}, job_.word({"moe_config.num_experts_chosen"}, "1"));
    job_.imply("model.normalize_top_k", {"moe_config.norm_topk_prob"},
               job_.flag({"moe_config.norm_topk_prob"}, true) ? "true" : "false");
    const Spellings capacity = {"moe_config.capacity_factor"};
    const Value* given = job_.known(capacity);
    // A graph has fixed shapes, so every expert is padded to its capacity, unless a grouped GEMM serves them.
    if (job_.flag({"moe_config.use_gmm"}) || (given != nullptr && given->number(-1e9, 1e9) <= 0)) return;
    job_.imply("plan.expert_capacity", capacity, job_.word(capacity, "1.1"));
    job_.imply("plan.pad_to_capacity", capacity, "true");
    job_.imply("plan.drop_policy", capacity, "position");
  }

  OptionJob& job_;
  std::string type_;
};

}  // namespace

void read_mindformers_model(OptionJob& job) { MindFormersModel(job).read(); }

}  // namespace shardlab::frameworks
