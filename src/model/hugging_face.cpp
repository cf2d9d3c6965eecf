// What all the configuration classes of huggingface/transformers share is read here. The rest is in a family's file.
#include "model/hugging_face.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <optional>
#include <ranges>

#include "core/errors.h"
#include "model/family.h"
#include "model/hugging_face_vision.h"

namespace shardlab {
namespace {

constexpr int64_t kAny = 1 << 30;

const Family& family_for(const Value& config) {
  const Value& type = config.at("model_type");
  Names types;
  for (const Family* family : all_families()) {
    if (boost::iequals(types.emplace_back(family->model_type()), type.text())) return *family;
  }
  std::string what = "this architecture";
  if (config.find("kv_lora_rank") != nullptr) what += ", with DeepSeek's multi-head latent attention (MLA),";
  const bool has_tower = config.find("vision_config") != nullptr;
  if (has_tower) what += ", a vision-language model,";
  type.reject(fmt::format("{} is not available in this version; expected {}", what,
                          one_of(has_tower ? vision_language_types() : types)));
}

Names shown_items(const Value& list) {
  Names names;
  for (const Value& item : list.items()) names.push_back(item.shown());
  return names;
}

void require_one_of(const Value* value, const Names& modelled, const Value* reason = nullptr) {
  if (value == nullptr || std::ranges::count(modelled, boost::to_lower_copy(value->shown())) > 0) return;
  value->reject(reason != nullptr ? reason->text() : fmt::format("only {} is modelled", one_of(modelled)));
}

class Translator {
 public:
  explicit Translator(const Value& config) : config_(config), family_(family_for(config)), result_{family_.name} {}

  TranslatedConfig translate() {
    refuse_other_arithmetic();
    note_differences();
    if (family_.arch != default_architecture()) assume("arch", family_.arch.name);
    for (const Value& row : family_.entries("config")) {
      if (row.key != "window" || window_is_on()) take(row.key, ConfigRow(row));
    }
    if (const Value* rope = family_.file.find("rope")) read_rope(*rope);
    if (const Value* row = family_.file.at("config").find("experts");
        row != nullptr && (!result_.keys.contains("experts") || result_.keys.at("experts").integer(0, kAny) == 0)) {
      config_.at("model_type").reject(ConfigRow(*row).keys.front() + " must be 1 or more in a model of this type");
    }
    return std::move(result_);
  }

 private:
  /// The first value that a key is given stands.
  void put(const std::string& key, const Value& value) { result_.keys.emplace(key, value); }

  void assume(const std::string& key, const std::string& text) {
    put(key, {.kind = Value::Kind::scalar, .scalar = text, .path = key, .origin = config_.origin});
  }

  /// As in transformers, an alias wins over the key itself. A null leaves the key to our default, which is also theirs.
  void take(const std::string& key, const ConfigRow& row) {
    bool is_null = false;
    for (const std::string& spelling : std::views::reverse(row.keys)) {
      if (const Value* value = config_.find(spelling)) return put(key, *value);
      is_null = is_null || std::ranges::count(config_.entries(), spelling, &Value::key) > 0;
    }
    if (row.is_required) return put(key, config_.at(row.keys.front()));
    if (!is_null && row.fallback != nullptr) assume(key, row.fallback->text());
  }

  void require_flag(const std::string& key, bool modelled) const {
    const Value* value = config_.find(key);
    if (value != nullptr && value->flag() != modelled) value->reject(fmt::format("only {} is modelled", modelled));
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
    for (const Value& rule : family_.entries("only")) {
      const Value* reason = rule.kind == Value::Kind::map ? &rule.at("else") : nullptr;
      require_one_of(config_.find(rule.key), shown_items(reason == nullptr ? rule : rule.at("values")), reason);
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
      result_.notes.push_back(fmt::format("dropout is off, though {} asks for {}", file, boost::join(dropouts, ", ")));
    }
    // transformers adds the balance loss only where the router's logits are asked for.
    const Value* balanced = config_.find("output_router_logits");
    if (balanced != nullptr && balanced->flag()) {
      result_.notes.push_back(
          fmt::format("the router's balance loss is off, though {} sets output_router_logits", file));
    }
    const Value* jitter = config_.find("router_jitter_noise");
    if (jitter != nullptr && jitter->number(0, 1) > 0) {
      result_.notes.push_back(fmt::format("the router has no noise, though {} sets router_jitter_noise", file));
    }
    if (config_.find("auto_map") != nullptr && !family_.has_own_code()) {
      result_.notes.push_back(fmt::format("{} names its own code in auto_map; the stock architecture is used", file));
    }
  }

  /// A family may have a switch for its window, a type for each layer, or a first layer that slides.
  [[nodiscard]] bool window_is_on() const {
    const Value* rules = family_.file.find("window");
    if (rules == nullptr) return true;
    const auto value_of = [&](const char* rule) {
      return rules->find(rule) == nullptr ? nullptr : config_.find(ConfigRow(rules->at(rule)).keys.front());
    };
    const Value* used = value_of("switch");
    if (rules->find("switch") != nullptr && (used == nullptr || !used->flag())) return false;
    if (const Value* types = value_of("layer_types")) {
      for (const Value& type : types->items()) {
        require_one_of(&type, {"full_attention", "sliding_attention"});
        if (type.text() != types->items().front().text()) type.reject("layers of different types are not modelled");
      }
      return !types->items().empty() && types->items().front().text() == "sliding_attention";
    }
    if (rules->find("first_layer") == nullptr) return true;
    const ConfigRow row(rules->at("first_layer"));
    const Value* written = value_of("first_layer");
    const int64_t first = (written != nullptr ? written : row.fallback)->integer(0, kAny);
    if (first > 0 && first < result_.keys.at("layers").integer(1, kAny)) {
      (used != nullptr ? *used : config_.at("model_type"))
          .reject(fmt::format("a window on only the layers from {} on ({}) is not modelled", first, row.keys.front()));
    }
    return first == 0;
  }

  /// Older files have rope_theta and rope_scaling; newer ones have both in rope_parameters.
  void read_rope(const Value& rules) {
    const Value* rope = config_.find("rope_scaling");
    if (rope == nullptr) rope = config_.find("rope_parameters");
    for (const Value* holder : {rope, &config_}) {
      if (holder == nullptr) continue;
      const Value* part = holder->find("partial_rotary_factor");
      if (part != nullptr && part->number(0, 1) != 1) part->reject("only 1 is modelled");
      if (const Value* theta = holder->find("rope_theta")) put("rope_theta", *theta);
    }
    if (const Value* theta = rules.find("theta")) assume("rope_theta", theta->text());
    if (rope == nullptr) return;
    const Value* type = rope->find("rope_type") != nullptr ? rope->find("rope_type") : rope->find("type");
    require_one_of(type, shown_items(rules.at("types")));
    if (type == nullptr || boost::iequals(type->text(), "default")) {
      return rope->allow_only({"rope_type", "type", "rope_theta", "partial_rotary_factor"});
    }
    if (boost::iequals(type->text(), "dynamic")) return result_.notes.push_back(dynamic_rope_note(*rope));
    for (const std::string key : {"factor", "low_freq_factor", "high_freq_factor"})
      put("rope_scaling." + key, rope->at(key));
    put("rope_scaling.original_positions", rope->at("original_max_position_embeddings"));
  }

  const Value& config_;
  const Family& family_;
  TranslatedConfig result_;
};

}  // namespace

TranslatedConfig translate_hugging_face(const Value& config) {
  const std::string type = boost::to_lower_copy(config.at("model_type").text());
  if (std::ranges::count(vision_language_types(), type) == 0) return Translator(config).translate();
  Names notes;
  const Value language = language_config_of(config, notes);
  TranslatedConfig translated = Translator(language).translate();
  translated.notes.insert(translated.notes.end(), notes.begin(), notes.end());
  add_tower(config, translated);
  return translated;
}

}  // namespace shardlab
