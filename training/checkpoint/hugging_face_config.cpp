#include "training/checkpoint/hugging_face_config.h"

#include <algorithm>
#include <cmath>

#include "core/errors.h"
#include "training/checkpoint/hugging_face_weights.h"

namespace shardlab::checkpoint {
namespace {

using nlohmann::json;

/// A class of transformers, and which of our keys it can follow.
struct Family {
  const char* type;
  const char* architecture;

  void forbid(bool is_set, const char* what) const {
    if (is_set)
      refuse("the model cannot be exported: the nearest class of transformers, {}, has no {}", architecture, what);
  }
};

Family family_of(const ModelShape& model) {
  if (model.arch == Arch::gpt) return {"gpt2", "GPT2LMHeadModel"};
  if (model.experts > 0) {
    return model.qk_norm ? Family{"qwen3_moe", "Qwen3MoeForCausalLM"} : Family{"mixtral", "MixtralForCausalLM"};
  }
  if (model.qk_norm) return {"qwen3", "Qwen3ForCausalLM"};
  if (model.qkv_bias && !model.attention_out_bias) return {"qwen2", "Qwen2ForCausalLM"};
  return model.window > 0 ? Family{"mistral", "MistralForCausalLM"} : Family{"llama", "LlamaForCausalLM"};
}

json gpt2_keys(const ModelShape& model, const Family& family) {
  family.forbid(model.kv_heads != model.heads, "grouped KV heads");
  family.forbid(model.heads * model.head_dim != model.hidden, "head_dim other than hidden / heads");
  family.forbid(model.experts > 0, "experts");
  family.forbid(model.window > 0, "window");
  family.forbid(model.qk_norm, "qk_norm");
  family.forbid(!model.qkv_bias || !model.attention_out_bias || !model.mlp_bias, "projection without a bias");
  return {{"n_layer", model.layers},
          {"n_embd", model.hidden},
          {"n_head", model.heads},
          {"n_inner", model.ffn},
          {"n_positions", model.positions},
          {"layer_norm_epsilon", model.norm_eps},
          {"activation_function", "gelu_new"},
          {"attn_pdrop", 0.0},
          {"embd_pdrop", 0.0},
          {"resid_pdrop", 0.0}};
}

void add_biases(const ModelShape& model, const Family& family, json& config) {
  const std::string_view type = family.type;
  if (type == "llama" || type.starts_with("qwen3")) {
    family.forbid(model.qkv_bias != model.attention_out_bias, "qkv_bias that differs from attention_out_bias");
    config["attention_bias"] = model.qkv_bias;
  } else if (type != "qwen2") {
    family.forbid(model.qkv_bias || model.attention_out_bias, "attention biases");
  }
  if (type == "llama") {
    config["mlp_bias"] = model.mlp_bias;
  } else {
    family.forbid(model.mlp_bias, "mlp_bias");
  }
}

void add_window(const ModelShape& model, std::string_view type, json& config) {
  if (type == "llama") return;
  config["sliding_window"] = model.window > 0 ? json(model.window) : json();
  if (type.starts_with("qwen")) config["use_sliding_window"] = model.window > 0;
  if (type == "qwen2" || type == "qwen3") config["max_window_layers"] = 0;
}

void add_experts(const ModelShape& model, const Family& family, json& config) {
  config["num_experts_per_tok"] = model.top_k;
  if (model.qk_norm) {
    config.update({{"num_experts", model.experts},
                   {"moe_intermediate_size", model.ffn},
                   {"norm_topk_prob", model.normalize_top_k}});
  } else {
    family.forbid(!model.normalize_top_k, "router without normalize_top_k");
    config["num_local_experts"] = model.experts;
  }
}

/// RoPE is spelled as transformers 4 does, which 5 reads too.
json llama_keys(const ModelShape& model, const Family& family, int64_t seq) {
  json config = {{"num_hidden_layers", model.layers},
                 {"hidden_size", model.hidden},
                 {"intermediate_size", model.ffn},
                 {"num_attention_heads", model.heads},
                 {"num_key_value_heads", model.kv_heads},
                 {"head_dim", model.head_dim},
                 {"hidden_act", "silu"},
                 {"rms_norm_eps", model.norm_eps},
                 {"rope_theta", model.rope_theta},
                 {"max_position_embeddings", std::max(seq, model.positions)}};
  if (const std::optional<RopeScaling>& scaling = model.rope_scaling) {
    config["rope_scaling"] = {{"rope_type", "llama3"},
                              {"factor", scaling->factor},
                              {"low_freq_factor", scaling->low_freq_factor},
                              {"high_freq_factor", scaling->high_freq_factor},
                              {"original_max_position_embeddings", scaling->original_positions}};
    config["max_position_embeddings"] =
        std::max(seq, static_cast<int64_t>(scaling->factor * static_cast<double>(scaling->original_positions)));
  }
  add_biases(model, family, config);
  add_window(model, family.type, config);
  if (model.experts > 0) add_experts(model, family, config);
  return config;
}

std::vector<int64_t> adapted_layers(const ModelShape& model, const Lora& lora, const WholeState& trained) {
  std::vector<int64_t> layers;
  for (int64_t layer = 0; layer < model.layers; ++layer) {
    const auto is_adapted = [&](const std::string& target) {
      return trained.parameters.contains(fmt::format("layers.{}.{}.lora_a.weight", layer, target));
    };
    if (std::ranges::any_of(lora.targets, is_adapted)) layers.push_back(layer);
  }
  return layers;
}

/// Serving engines know a module by its last word, but GPT-2 has two that are called c_proj.
json target_modules(const ModelShape& model, const Lora& lora) {
  json modules = json::array();
  for (const std::string& target : lora.targets) {
    const std::string name = hugging_face_name(model, target);
    modules.push_back(model.arch == Arch::gpt ? name : name.substr(name.rfind('.') + 1));
  }
  return modules;
}

/// Null if there are none.
json modules_to_save(const ModelShape& model, const WholeState& trained) {
  json modules;
  for (const std::string part : {"embed", "positions", "final_norm", "head"}) {
    const std::string holder = model.tied && part == "head" ? "embed" : part;
    if (trained.parameters.contains(holder + ".weight")) modules.push_back(hugging_face_name(model, part));
  }
  return modules;
}

}  // namespace

json hugging_face_config(const ModelShape& model, int64_t seq) {
  const Family family = family_of(model);
  json config = model.arch == Arch::gpt ? gpt2_keys(model, family) : llama_keys(model, family, seq);
  // We know no tokenizer, and a class's default ids may lie outside a small vocabulary.
  config.update({{"model_type", family.type},
                 {"architectures", json::array({family.architecture})},
                 {"vocab_size", model.vocab},
                 {"tie_word_embeddings", model.tied},
                 {"initializer_range", model.init_std},
                 {"torch_dtype", "float32"},
                 {"bos_token_id", nullptr},
                 {"eos_token_id", nullptr}});
  return config;
}

std::string obstacle_to_peft(const ModelShape& model, const Lora& lora, const WholeState& trained) {
  const auto adapts_any = [&](std::initializer_list<const char*> targets) {
    return std::ranges::any_of(targets, [&](const char* target) { return lora.targets.contains(target); });
  };
  if (model.arch == Arch::gpt && adapts_any({"q", "k", "v"})) return "peft gives GPT-2's q, k and v one adapter in all";
  if (model.experts > 0 && adapts_any({"gate", "up", "down"})) return "adapters on experts are not written for peft";
  return adapted_layers(model, lora, trained).empty() ? "no layer has an adapter" : "";
}

json peft_config(const ModelShape& model, const Lora& lora, const WholeState& trained, const std::string& base) {
  const std::vector<int64_t> layers = adapted_layers(model, lora, trained);
  const bool alpha_is_whole = lora.alpha == std::floor(lora.alpha);  // peft declares it an int
  json config = {{"peft_type", "LORA"},
                 {"task_type", "CAUSAL_LM"},
                 {"base_model_name_or_path", base},
                 {"r", lora.rank},
                 {"lora_alpha", alpha_is_whole ? json(std::llround(lora.alpha)) : json(lora.alpha)},
                 {"lora_dropout", 0.0},
                 {"bias", "none"},
                 {"fan_in_fan_out", model.arch == Arch::gpt},
                 {"inference_mode", true},
                 {"target_modules", target_modules(model, lora)},
                 {"layers_to_transform", std::ssize(layers) < model.layers ? json(layers) : json()},
                 {"modules_to_save", modules_to_save(model, trained)}};
  if (model.tied && trained.parameters.contains("embed.weight")) config["ensure_weight_tying"] = true;
  return config;
}

}  // namespace shardlab::checkpoint
