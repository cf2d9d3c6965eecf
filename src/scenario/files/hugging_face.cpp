// Defaults for absent keys are those of the configuration classes in huggingface/transformers.
#include "scenario/files/hugging_face.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <optional>

#include "core/errors.h"
#include "scenario/files/hugging_face_vision.h"

namespace shardlab {
namespace {

constexpr int64_t kAny = 1 << 30;

class Translator {
 public:
  explicit Translator(const Value& config) : config_(config) {}

  ModelSource translate() {
    const Names families = {"llama", "mistral", "mixtral", "qwen2", "qwen3", "qwen3_moe", "gpt2"};
    const Value& type = config_.at("model_type");
    const std::string family = boost::to_lower_copy(type.text());
    if (std::find(families.begin(), families.end(), family) == families.end()) {
      std::string what = "this architecture";
      if (config_.find("kv_lora_rank") != nullptr) what += ", with DeepSeek's multi-head latent attention (MLA),";
      const bool has_tower = config_.find("vision_config") != nullptr;
      if (has_tower) what += ", a vision-language model,";
      type.reject(fmt::format("{} is not available in this version; expected {}", what,
                              one_of(has_tower ? vision_language_types() : families)));
    }
    refuse_other_arithmetic();
    note_differences();
    take("init_std", {"initializer_range"});
    if (family == "gpt2") {
      read_gpt2();
    } else {
      read_llama(family);
    }
    if (family == "mixtral") read_mixtral_experts();
    if (family == "qwen3_moe") read_qwen_experts();
    return std::move(source_);
  }

 private:
  void put(const std::string& key, const Value& value) {
    source_.settings.add("model." + key, value, Layer::model_file);
  }

  void assume(const std::string& key, const std::string& text) {
    put(key, {.kind = Value::Kind::scalar, .scalar = text, .path = key, .origin = config_.origin});
  }

  /// From the first of `spellings` that is written. A null leaves the key to our default, which is also theirs.
  void take(const std::string& key, const Names& spellings, const std::string& if_absent = "") {
    for (const std::string& spelling : spellings) {
      if (const Value* value = config_.find(spelling)) return put(key, *value);
    }
    const auto& entries = config_.entries();
    const bool is_null =
        std::any_of(entries.begin(), entries.end(), [&](const Value& entry) { return entry.key == spellings.front(); });
    if (!is_null && !if_absent.empty()) assume(key, if_absent);
  }

  void require_flag(const std::string& key, bool modelled) const {
    const Value* value = config_.find(key);
    if (value != nullptr && value->flag() != modelled) value->reject(fmt::format("only {} is modelled", modelled));
  }

  static void require_name(const Value* value, const Names& modelled) {
    if (value == nullptr || std::count(modelled.begin(), modelled.end(), boost::to_lower_copy(value->text())) > 0)
      return;
    value->reject(fmt::format("only {} is modelled", one_of(modelled)));
  }

  void refuse_other_arithmetic() const {
    for (const char* key : {"quantization_config", "pruned_heads"}) {
      const Value* value = config_.find(key);
      if (value != nullptr && !value->children.empty()) value->reject("this is not modelled; use the original model");
    }
    for (const char* key :
         {"add_cross_attention", "is_encoder_decoder", "use_mrope", "scale_attn_by_inverse_layer_idx"}) {
      require_flag(key, false);
    }
    require_flag("scale_attn_weights", true);
    require_flag("is_causal", true);
    if (const Value* classes = config_.find("architectures")) {
      for (const Value& name : classes->items()) {
        if (name.text().ends_with("ForCausalLM") || name.text().find("For") == std::string::npos) continue;
        name.reject("only the head of a causal language model is modelled");
      }
    }
  }

  void note_differences() {
    Names dropouts;
    for (const char* key : {"attention_dropout", "attn_pdrop", "embd_pdrop", "resid_pdrop"}) {
      const Value* rate = config_.find(key);
      if (rate != nullptr && rate->number(0, 1) > 0) dropouts.push_back(fmt::format("{} {}", key, rate->shown()));
    }
    const std::string file = printable(config_.origin);
    if (!dropouts.empty()) {
      source_.notes.push_back(fmt::format("dropout is off, though {} asks for {}", file, boost::join(dropouts, ", ")));
    }
    // transformers adds the balance loss only where the router's logits are asked for.
    const Value* balanced = config_.find("output_router_logits");
    if (balanced != nullptr && balanced->flag()) {
      source_.notes.push_back(
          fmt::format("the router's balance loss is off, though {} sets output_router_logits", file));
    }
    const Value* jitter = config_.find("router_jitter_noise");
    if (jitter != nullptr && jitter->number(0, 1) > 0) {
      source_.notes.push_back(fmt::format("the router has no noise, though {} sets router_jitter_noise", file));
    }
    if (config_.find("auto_map") != nullptr) {
      source_.notes.push_back(fmt::format("{} names its own code in auto_map; the stock architecture is used", file));
    }
  }

  void read_gpt2() {
    require_name(config_.find("activation_function"), {"gelu_new", "gelu_pytorch_tanh", "gelu_fast"});
    assume("arch", "gpt");
    take("layers", {"num_hidden_layers", "n_layer"}, "12");
    take("hidden", {"hidden_size", "n_embd"}, "768");
    take("heads", {"num_attention_heads", "n_head"}, "12");
    take("positions", {"max_position_embeddings", "n_positions"}, "1024");
    take("ffn", {"n_inner"});
    take("vocab", {"vocab_size"}, "50257");
    take("norm_eps", {"layer_norm_epsilon"}, "1e-5");
    take("tied", {"tie_word_embeddings"});
  }

  void read_llama(const std::string& family) {
    const bool is_qwen = family.starts_with("qwen");
    const bool is_qwen3 = family.starts_with("qwen3");
    const std::string qwen_kv_heads = family == "qwen3_moe" ? "4" : "32";
    require_name(config_.find("hidden_act"), {"silu", "swish"});
    put("layers", config_.at("num_hidden_layers"));
    put("hidden", config_.at("hidden_size"));
    put("heads", config_.at("num_attention_heads"));
    put("ffn", config_.at(family == "qwen3_moe" ? "moe_intermediate_size" : "intermediate_size"));
    take("vocab", {"vocab_size"}, is_qwen ? "151936" : "32000");
    take("head_dim", {"head_dim"}, family == "qwen3" ? "128" : "");
    take("norm_eps", {"rms_norm_eps"}, family == "mixtral" ? "1e-5" : "1e-6");
    take("tied", {"tie_word_embeddings"});
    if (family == "llama") {
      take("kv_heads", {"num_key_value_heads"});
      take("mlp_bias", {"mlp_bias"});
    } else {
      take("kv_heads", {"num_key_value_heads"}, is_qwen ? qwen_kv_heads : "8");
    }
    if (family == "llama" || is_qwen3) {
      take("qkv_bias", {"attention_bias"});
      take("attention_out_bias", {"attention_bias"});
    }
    if (family == "qwen2") assume("qkv_bias", "true");
    if (is_qwen3) assume("qk_norm", "true");
    read_window(family);
    read_rope();
  }

  void read_mixtral_experts() {
    take("experts", {"num_local_experts", "num_experts"}, "8");
    take("top_k", {"num_experts_per_tok"}, "2");
    if (source_.settings.find("model.rope_theta") == nullptr) assume("rope_theta", "1e6");
  }

  void read_qwen_experts() {
    take("experts", {"num_experts", "num_local_experts"}, "128");
    take("top_k", {"num_experts_per_tok"}, "8");
    take("normalize_top_k", {"norm_topk_prob"}, "false");
    constexpr std::string_view kMixed = "dense layers among layers of experts are not modelled";
    const Value* step = config_.find("decoder_sparse_step");
    if (step != nullptr && step->integer(1, kAny) != 1) step->reject(kMixed);
    const Value* dense = config_.find("mlp_only_layers");
    if (dense != nullptr && !dense->items().empty()) dense->reject(kMixed);
    const Value* experts = source_.settings.find("model.experts");
    if (experts == nullptr || experts->integer(0, kAny) == 0) {
      config_.at("model_type").reject("num_experts must be 1 or more; a dense model's type is qwen3");
    }
  }

  void read_window(const std::string& family) {
    if (family == "llama") return;
    if (family == "mixtral") return take("window", {"sliding_window"});
    const bool slides = family == "mistral" ? listed_layers_slide().value_or(true) : qwen_slides(family);
    if (slides) take("window", {"sliding_window"}, "4096");
  }

  /// What layer_types says, if it is written.
  [[nodiscard]] std::optional<bool> listed_layers_slide() const {
    const Value* types = config_.find("layer_types");
    if (types == nullptr) return std::nullopt;
    for (const Value& type : types->items()) {
      require_name(&type, {"full_attention", "sliding_attention"});
      if (type.text() != types->items().front().text()) type.reject("layers of different types are not modelled");
    }
    return !types->items().empty() && types->items().front().text() == "sliding_attention";
  }

  /// Qwen's window must be switched on. In a dense model it covers only the layers from max_window_layers on.
  [[nodiscard]] bool qwen_slides(const std::string& family) const {
    const Value* used = config_.find("use_sliding_window");
    if (used == nullptr || !used->flag()) return false;
    if (family == "qwen3_moe") return true;
    if (const auto slides = listed_layers_slide()) return *slides;
    const Value* first = config_.find("max_window_layers");
    const int64_t first_sliding = first == nullptr ? 28 : first->integer(0, kAny);
    if (first_sliding > 0 && first_sliding < config_.at("num_hidden_layers").integer(1, kAny)) {
      used->reject(
          fmt::format("a window on only the layers from {} on (max_window_layers) is not modelled", first_sliding));
    }
    return first_sliding == 0;
  }

  /// Older files have rope_theta and rope_scaling; newer ones have both in rope_parameters.
  void read_rope() {
    const Value* rope = config_.find("rope_scaling");
    if (rope == nullptr) rope = config_.find("rope_parameters");
    for (const Value* holder : {rope, &config_}) {
      if (holder == nullptr) continue;
      const Value* part = holder->find("partial_rotary_factor");
      if (part != nullptr && part->number(0, 1) != 1) part->reject("only 1 is modelled");
      const Value* theta = holder->find("rope_theta");
      if (theta != nullptr && source_.settings.find("model.rope_theta") == nullptr) put("rope_theta", *theta);
    }
    if (rope == nullptr) return;
    const Value* type = rope->find("rope_type") != nullptr ? rope->find("rope_type") : rope->find("type");
    require_name(type, {"default", "llama3"});
    if (type == nullptr || boost::iequals(type->text(), "default")) {
      return rope->allow_only({"rope_type", "type", "rope_theta", "partial_rotary_factor"});
    }
    for (const std::string key : {"factor", "low_freq_factor", "high_freq_factor"})
      put("rope_scaling." + key, rope->at(key));
    put("rope_scaling.original_positions", rope->at("original_max_position_embeddings"));
  }

  const Value& config_;
  ModelSource source_;
};

}  // namespace

ModelSource translate_hugging_face(const Value& config) {
  const std::string type = boost::to_lower_copy(config.at("model_type").text());
  if (std::ranges::count(vision_language_types(), type) == 0) return Translator(config).translate();
  Names notes;
  const Value language = language_config_of(config, notes);
  ModelSource source = Translator(language).translate();
  source.notes.insert(source.notes.end(), notes.begin(), notes.end());
  add_tower(config, source);
  return source;
}

}  // namespace shardlab
