#include "training/checkpoint/hugging_face_config.h"

#include <algorithm>
#include <cmath>

#include "core/errors.h"
#include "model/hugging_face.h"
#include "scenario/files/adapter_weights.h"
#include "scenario/keys/keys.h"

namespace shardlab::checkpoint {
namespace {

using nlohmann::json;

/// The keys that have a value, without "model.".
using ModelKeys = std::map<std::string, json>;

bool describes_model(const Key& key) { return key.path.starts_with("model.") && key.path != "model.from"; }
std::string name_in_model(const Key& key) { return std::string(key.path.substr(key.path.find('.') + 1)); }

/// A word stays a string.
json json_of(const std::string& text) { return json::accept(text) ? json::parse(text) : json(text); }

ModelKeys keys_of(const ModelShape& model) {
  const Scenario scenario{.model = model};
  ModelKeys keys;
  for (const Key& key : scenario_keys()) {
    if (!describes_model(key) || !key.applies_to(scenario) || key.field.show(scenario).empty()) continue;
    const json value = json_of(key.field.show(scenario));
    const bool is_real = key.field.domain && key.field.domain->kind == Domain::Kind::number;
    keys[name_in_model(key)] = is_real ? json(value.get<double>()) : value;
  }
  return keys;
}

ModelKeys read_back(const json& config) {
  const TranslatedConfig translated = translate_hugging_face(parse_document(config.dump(), "config.json"));
  Scenario scenario;
  for (const Key& key : scenario_keys()) {
    if (!describes_model(key)) continue;
    if (const auto value = translated.keys.find(name_in_model(key)); value != translated.keys.end()) {
      key.set(scenario, Setting{value->second});
    } else if (key.fallback.fill) {
      key.fallback.fill(scenario);
    }
  }
  return keys_of(scenario.model);
}

/// RoPE is spelled as transformers 4 does, which 5 reads too.
void add_rope(const ModelShape& model, int64_t seq, json& config) {
  config["rope_theta"] = model.rope_theta;
  config["max_position_embeddings"] = seq;
  if (const std::optional<RopeScaling>& scaling = model.rope_scaling) {
    config["rope_scaling"] = {{"rope_type", "llama3"},
                              {"factor", scaling->factor},
                              {"low_freq_factor", scaling->low_freq_factor},
                              {"high_freq_factor", scaling->high_freq_factor},
                              {"original_max_position_embeddings", scaling->original_positions}};
    config["max_position_embeddings"] =
        std::max(seq, static_cast<int64_t>(scaling->factor * static_cast<double>(scaling->original_positions)));
  }
}

/// We know no tokenizer, and a class's default ids may lie outside a small vocabulary.
json config_in(const Family& family, const ModelShape& model, int64_t seq) {
  json config = {{"model_type", family.model_type()},
                 {"architectures", json::array({family.class_name()})},
                 {"torch_dtype", "float32"},
                 {"bos_token_id", nullptr},
                 {"eos_token_id", nullptr}};
  const ModelKeys keys = keys_of(model);
  for (const Value& entry : family.entries("config")) {
    const ConfigRow row(entry);
    if (row.keys.empty() || !keys.contains(entry.key)) continue;
    config[row.keys.front()] = entry.key == "window" && model.window == 0 ? json() : keys.at(entry.key);
  }
  for (const Value& rule : family.entries("only")) {
    if (rule.kind == Value::Kind::list) config[rule.key] = json_of(rule.items().front().text());
  }
  for (const Value& entry : family.entries("exports")) config[entry.key] = json_of(entry.text());
  for (const Value& rule : family.entries("window")) {
    if (rule.key == "switch") config[rule.text()] = model.window > 0;
    if (rule.key == "first_layer") config[ConfigRow(rule).keys.front()] = 0;
  }
  if (family.file.find("rope") != nullptr) add_rope(model, seq, config);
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
json target_modules(const TensorNames& names, const Lora& lora) {
  const bool needs_paths = names.last_word_of("out") == names.last_word_of("down");
  json modules = json::array();
  for (const std::string& target : lora.targets)
    modules.push_back(needs_paths ? names.path_of(target) : names.last_word_of(target));
  return modules;
}

/// Null if there are none.
json modules_to_save(const ModelShape& model, const TensorNames& names, const WholeState& trained) {
  json modules;
  for (const std::string part : {"embed", "positions", "final_norm", "head"}) {
    const std::string holder = model.tied && part == "head" ? "embed" : part;
    if (trained.parameters.contains(holder + ".weight")) modules.push_back(names.path_of(part));
  }
  return modules;
}

}  // namespace

HuggingFaceConfig hugging_face_config(const ModelShape& model, int64_t seq) {
  const ModelKeys wanted = keys_of(model);
  const Family* nearest = nullptr;
  Names fewest_lost;
  for (const Family* family : all_families()) {
    const bool has_experts = family->file.at("config").find("experts") != nullptr;
    if (family->has_own_code() || family->arch != model.arch || has_experts != (model.experts > 0)) continue;
    const json config = config_in(*family, model, seq);
    ModelKeys found = read_back(config);
    Names lost;
    for (const auto& [key, value] : wanted) {
      if (found[key] != value) lost.push_back(fmt::format("model.{} = {}", key, value.dump()));
    }
    if (lost.empty()) return {family, config};
    if (nearest == nullptr || lost.size() < fewest_lost.size()) std::tie(nearest, fewest_lost) = std::tie(family, lost);
  }
  ensure(nearest != nullptr, "no family has the blocks of {}", model.arch.name);
  refuse("the model cannot be exported: the nearest class of transformers, {}, cannot have {} beside its other keys",
         nearest->class_name(), fewest_lost.front());
}

std::string obstacle_to_peft(const ModelShape& model, const TensorNames& names, const Lora& lora,
                             const WholeState& trained) {
  for (const std::string& target : lora.targets) {
    if (names.is_stacked(target))
      return fmt::format("peft gives the projections in {} one adapter in all", names.last_word_of(target));
  }
  if (adapts_experts(model, lora)) return "adapters on experts are not written for peft";
  return adapted_layers(model, lora, trained).empty() ? "no layer has an adapter" : "";
}

json peft_config(const ModelShape& model, const TensorNames& names, const Lora& lora, const WholeState& trained,
                 const std::string& base) {
  const std::vector<int64_t> layers = adapted_layers(model, lora, trained);
  const bool alpha_is_whole = lora.alpha == std::floor(lora.alpha);  // peft declares it an int
  json config = {{"peft_type", "LORA"},
                 {"task_type", "CAUSAL_LM"},
                 {"base_model_name_or_path", base},
                 {"r", lora.rank},
                 {"lora_alpha", alpha_is_whole ? json(std::llround(lora.alpha)) : json(lora.alpha)},
                 {"lora_dropout", 0.0},
                 {"bias", "none"},
                 {"fan_in_fan_out", names.transposes()},
                 {"inference_mode", true},
                 {"target_modules", target_modules(names, lora)},
                 {"layers_to_transform", std::ssize(layers) < model.layers ? json(layers) : json()},
                 {"modules_to_save", modules_to_save(model, names, trained)}};
  if (model.tied && trained.parameters.contains("embed.weight")) config["ensure_weight_tying"] = true;
  return config;
}

}  // namespace shardlab::checkpoint
