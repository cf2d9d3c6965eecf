// What all the configuration classes of huggingface/transformers share is read here. The rest is in a family's file.
#include "model/hugging_face.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <optional>
#include <ranges>

#include "core/errors.h"
#include "core/lists.h"
#include "model/family.h"
#include "model/hugging_face_rope.h"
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
  reject_if_a_block_is_missing(type, type.text());
  const bool has_tower = config.find("vision_config") != nullptr;
  type.reject(fmt::format("this architecture{} is not available in this version; expected {}",
                          has_tower ? ", a vision-language model," : "",
                          one_of(has_tower ? vision_language_types() : types)));
}

Names shown_items(const Value& list) {
  Names names;
  for (const Value& item : list.items()) names.push_back(item.shown());
  return names;
}

class Translator {
 public:
  explicit Translator(const Value& config) : config_(config), family_(family_for(config)), result_{family_.name} {}

  TranslatedConfig translate() {
    refuse_other_arithmetic();
    read_head();
    read_quantisation();
    read_dropout();
    note_differences();
    if (family_.arch != default_architecture()) assume("arch", family_.arch.name);
    for (const Value& row : family_.entries("config")) take(row.key, ConfigRow(row));
    read_layer_types();
    read_sparse_step();
    drop_idle_keys();
    if (const Value* rope = family_.file.find("rope")) read_rope(config_, *rope, result_);
    if (const Value* row = family_.file.at("config").find("experts");
        row != nullptr && (!result_.keys.contains("experts") || result_.keys.at("experts").integer(0, kAny) == 0)) {
      config_.at("model_type").reject(ConfigRow(*row).keys.front() + " must be 1 or more in a model of this type");
    }
    return std::move(result_);
  }

 private:
  void assume(const std::string& key, const std::string& text) { result_.assume(config_, key, text); }
  [[nodiscard]] int64_t count(const std::string& key) const {
    return result_.keys.contains(key) ? result_.keys.at(key).integer(0, kAny) : 0;
  }

  /// As in transformers, an alias wins over the key itself. A null leaves the key to our default, which is also theirs.
  [[nodiscard]] const Value* value_of(const ConfigRow& row) const {
    bool is_null = false;
    for (const std::string& spelling : std::views::reverse(row.keys)) {
      if (const Value* value = config_.find(spelling)) return value;
      is_null = is_null || std::ranges::count(config_.entries(), spelling, &Value::key) > 0;
    }
    if (row.is_required) return &config_.at(row.keys.front());
    return is_null ? nullptr : row.fallback;
  }

  void take(const std::string& key, const ConfigRow& row) {
    const Value* value = value_of(row);
    const auto is_met = [&](const Value& term) {
      return config_.find(term.key) != nullptr && config_.at(term.key).text() == term.text();
    };
    if (value == nullptr || (row.when != nullptr && !std::ranges::all_of(row.when->entries(), is_met))) return;
    if (!row.times.empty()) return assume(key, std::to_string(value->integer(0, kAny) * count(row.times)));
    value == row.fallback ? assume(key, value->text()) : result_.put(key, *value);
  }

  void require_flag(const std::string& key, bool modelled) const {
    const Value* value = config_.find(key);
    if (value != nullptr && value->flag() != modelled) value->reject(fmt::format("only {} is modelled", modelled));
  }

  void refuse_other_arithmetic() const {
    if (const Value* pruned = config_.find("pruned_heads"); pruned != nullptr && !pruned->children.empty()) {
      pruned->reject("this is not modelled; use the original model");
    }
    for (const char* key :
         {"add_cross_attention", "is_encoder_decoder", "use_mrope", "scale_attn_by_inverse_layer_idx"}) {
      require_flag(key, false);
    }
    require_flag("scale_attn_weights", true);
    require_flag("is_causal", true);
    for (const Value& rule : family_.entries("only")) {
      const Value* reason = rule.kind == Value::Kind::map ? &rule.at("else") : nullptr;
      require_one_of(config_.find(rule.key), shown_items(reason == nullptr ? rule : rule.at("values")), reason);
    }
  }

  /// A classifier with one label is a reward model.
  void read_head() {
    const Value* classes = config_.find("architectures");
    if (classes == nullptr) return;
    int64_t labels = config_.find("id2label") == nullptr ? 2 : std::ssize(config_.at("id2label").entries());
    if (const Value* stated = config_.find("num_labels")) labels = stated->integer(0, kAny);
    for (Value name : classes->items()) {
      if (name.text().ends_with("ForCausalLM") || name.text().find("For") == std::string::npos) continue;
      if (!name.text().ends_with("ForSequenceClassification") || labels != 1)
        name.reject("only the head of a causal language model is modelled, and a reward model's, with one label");
      name.scalar = "reward";
      result_.train_keys.emplace("objective", name);
    }
  }

  void read_dropout() {
    for (const auto& [name, key] : {std::pair{"attention_dropout", "attention_dropout"},
                                    {"attn_pdrop", "attention_dropout"},
                                    {"resid_pdrop", "hidden_dropout"},
                                    {"embd_pdrop", "embedding_dropout"}}) {
      const Value* rate = config_.find(name);
      if (rate != nullptr && rate->number(0, 1) > 0) result_.train_keys.emplace(key, *rate);
    }
  }

  /// Weights from bitsandbytes, GPTQ or AWQ stay as they are, under LoRA.
  bool read_frozen_format(const Value& settings, const std::string& method) {
    const auto text_of = [&](const char* key, const char* if_absent) {
      return settings.find(key) == nullptr ? if_absent : settings.at(key).text();
    };
    const auto put = [&](const char* key, const std::string& text) {
      Value value = settings;
      value.kind = Value::Kind::scalar;
      value.scalar = text;
      value.children.clear();
      result_.train_keys.emplace(key, value);
    };
    if (method == "bitsandbytes") {
      put("lora.quantize", text_of("load_in_8bit", "false") == "true" ? "int8" : text_of("bnb_4bit_quant_type", "fp4"));
      put("lora.double_quantize", text_of("bnb_4bit_use_double_quant", "false"));
    } else if (const std::string bits = text_of("bits", "4");
               (method == "gptq" || method == "awq") && (bits == "4" || bits == "8")) {
      put("lora.quantize", "int" + bits);
    }
    return result_.train_keys.contains("lora.quantize");
  }

  /// Other models are published only in a narrow format, and are widened to be trained.
  void read_quantisation() {
    const Value* settings = config_.find("quantization_config");
    if (settings == nullptr || settings->children.empty()) return;
    const Value* method = settings->find("quant_method");
    result_.is_quantised = true;
    if (method != nullptr && read_frozen_format(*settings, method->text())) return;
    if (method == nullptr || (method->text() != "fp8" && method->text() != "mxfp4")) {
      settings->reject("this is not modelled; use the original model");
    }
    result_.notes.push_back(fmt::format("{} is of weights stored in {}; the model is counted and trained unquantised",
                                        printable(config_.origin), method->text()));
  }

  void note_differences() {
    const std::string file = printable(config_.origin);
    // transformers adds the balance loss only where the router's logits are asked for.
    const Value* balanced = config_.find("output_router_logits");
    if (balanced != nullptr && balanced->flag()) {
      result_.notes.push_back(
          fmt::format("{} sets output_router_logits, but only train.balance_loss turns the balance loss on", file));
    }
    if (const Value* key = family_.file.find("mtp")) {
      const Value* layers = config_.find(key->text());
      if (layers != nullptr && layers->integer(0, kAny) > 0) {
        result_.notes.push_back(
            fmt::format("{} sets {}, which transformers does not build; model.mtp_layers decides", file, key->text()));
      }
    }
    const Value* jitter = config_.find("router_jitter_noise");
    if (jitter != nullptr && jitter->number(0, 1) > 0) {
      result_.notes.push_back(fmt::format("the router has no noise, though {} sets router_jitter_noise", file));
    }
    if (config_.find("auto_map") != nullptr && !family_.has_own_code()) {
      result_.notes.push_back(fmt::format("{} names its own code in auto_map; the stock architecture is used", file));
    }
  }

  /// A family may have a switch for its window, a type for each layer, a first layer that slides, or a period whose
  /// last layer is the only full one.
  [[nodiscard]] Names layer_types(const Value& rules) const {
    const auto rule = [&](const char* name) {
      return rules.find(name) == nullptr ? nullptr : value_of(ConfigRow(rules.at(name)));
    };
    if (rules.find("switch") != nullptr && (rule("switch") == nullptr || !rule("switch")->flag())) return {"full"};
    const std::string between = rules.find("between") == nullptr ? "sliding" : rules.at("between").text();
    Names types;
    if (const Value* listed = rule("layer_types")) {
      for (const Value& type : listed->items()) {
        require_one_of(&type, {"full_attention", between + "_attention"});
        types.push_back(boost::to_lower_copy(type.text().substr(0, type.text().find('_'))));
      }
      // A list of one type still says what it did when someone has changed the count of layers.
      const bool is_uniform = !types.empty() && std::ranges::count(types, types[0]) == std::ssize(types);
      if (is_uniform) types.resize(1);
      if (!is_uniform && std::ssize(types) != count("layers"))
        listed->reject(fmt::format("expected a type for each of the {} layers", count("layers")));
    } else if (const Value* period = rule("period")) {
      types.assign(period->integer(1, kMaxLayers) - 1, between);
      types.emplace_back("full");
    } else {
      const Value* first = rule("first_layer");
      types.assign(std::min(count("layers"), kMaxLayers), between);
      std::fill_n(types.begin(), first == nullptr ? 0 : std::min(first->integer(0, kAny), std::ssize(types)), "full");
    }
    return types;
  }

  void read_layer_types() {
    const Value* rules = family_.file.find("window");
    if (rules == nullptr) return;
    Names types = layer_types(*rules);
    if (count("window") == 0) std::ranges::replace(types, std::string("sliding"), std::string("full"));
    types = shortest_period(types);
    if (std::ranges::count(types, "sliding") == 0) result_.keys.erase("window");
    if (std::ranges::count(types, "linear") == 0) {
      std::erase_if(result_.keys, [](const auto& entry) { return entry.first.starts_with("delta_net."); });
      if (types.size() <= 1) return;
    }
    assume("layer_types", fmt::format("[{}]", boost::join(types, ", ")));
  }

  /// Qwen's layers are dense if they are listed, or fall between the steps.
  void read_sparse_step() {
    const Value* key = family_.file.find("sparse_step");
    const Value* written = key == nullptr ? nullptr : config_.find(key->text());
    if (written == nullptr || written->integer(1, kAny) == 1) return;
    Names dense;
    if (const auto listed = result_.keys.extract("dense_layers")) dense = shown_items(listed.mapped());
    for (int64_t layer = 0; layer < std::min(count("layers"), kMaxLayers); ++layer) {
      if ((layer + 1) % written->integer(1, kAny) != 0) dense.push_back(std::to_string(layer));
    }
    assume("dense_layers", fmt::format("[{}]", boost::join(dense, ", ")));
  }

  /// A config keeps figures for blocks that its model does not have.
  void drop_idle_keys() {
    std::map<std::string, Value>& keys = result_.keys;
    const auto dense = keys.find("dense_layers");
    const bool has_dense =
        dense != keys.end() &&
        (dense->second.kind == Value::Kind::list ? !dense->second.items().empty() : count("dense_layers") > 0);
    for (const auto& [is_idle, key] : {std::pair{!has_dense, "dense_layers"},
                                       {!has_dense, "dense_ffn"},
                                       {count("router.groups") <= 1, "router.top_groups"},
                                       {count("router.groups") <= 1, "router.group_rank_by"},
                                       {count("shared_ffn") == 0, "shared_gate"}}) {
      if (is_idle) keys.erase(key);
    }
  }

  const Value& config_;
  const Family& family_;
  TranslatedConfig result_;
};

}  // namespace

void require_one_of(const Value* value, const Names& modelled, const Value* reason) {
  if (value == nullptr || std::ranges::count(modelled, boost::to_lower_copy(value->shown())) > 0) return;
  value->reject(reason != nullptr ? reason->text() : fmt::format("only {} is modelled", one_of(modelled)));
}

void TranslatedConfig::assume(const Value& config, const std::string& key, const std::string& text) {
  Value value = text.starts_with('[')
                    ? parse_document(text, config.origin, key)
                    : Value{.kind = Value::Kind::scalar, .scalar = text, .path = key, .origin = config.origin};
  value.line = 0;
  put(key, value);
}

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

void reject_if_a_block_is_missing(const Value& where, const std::string& model_type) {
  static const std::map<std::string, std::string> missing_blocks = {
      {"deepseek_v32", "the sparse attention indexer"},
      {"glm_moe_dsa", "the sparse attention indexer"},
      {"deepseek_v4", "hyper-connections, compressed attention and hash routing"},
      {"gemma4", "attention whose keys serve as values, and experts beside a dense MLP"},
      {"qwen2_audio", "an audio tower"},
      {"qwen2_5_omni", "an audio tower"},
      {"qwen3_omni_moe", "an audio tower"},
      {"gemma3", "the SigLIP vision tower"}};
  if (const auto missing = missing_blocks.find(model_type); missing != missing_blocks.end()) {
    where.reject(fmt::format("this architecture needs a block that this version lacks: {}", missing->second));
  }
}

}  // namespace shardlab
