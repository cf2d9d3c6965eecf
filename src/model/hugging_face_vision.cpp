// Defaults for absent keys are those of the configuration classes in huggingface/transformers and OpenGVLab/InternVL.
#include "model/hugging_face_vision.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "core/errors.h"
#include "core/lists.h"
#include "model/hugging_face_rope.h"
#include "model/model_shape.h"

namespace shardlab {
namespace {

enum class Format { internvl, internvl_chat, qwen, qwen3 };

struct Wrapper {
  const char* model_type;
  Format format;
  const char* language;  ///< the model_type of what it wraps; null where the config says
};

constexpr auto kWrappers = std::to_array<Wrapper>({{"internvl", Format::internvl, nullptr},
                                                   {"internvl_chat", Format::internvl_chat, nullptr},
                                                   {"qwen2_5_vl", Format::qwen, "qwen2"},
                                                   {"qwen3_vl", Format::qwen3, "qwen3"},
                                                   {"qwen3_vl_moe", Format::qwen3, "qwen3_moe"},
                                                   {"qwen3_5", Format::qwen3, "qwen3_5_text"},
                                                   {"qwen3_5_moe", Format::qwen3, "qwen3_5_moe_text"}});

constexpr int64_t kLongestSide = 1 << 14;
/// Qwen2.5-VL takes images of any size. This makes its tile as large as InternVL's.
constexpr int64_t kWindowsOnASide = 4;
constexpr int64_t kTokensOnASide = 16;

const Wrapper& wrapper_of(const Value& config) {
  return kWrappers.at(config.at("model_type").choice(vision_language_types()));
}

Value assumed(const Value& holder, const std::string& key, const std::string& text) {
  return {.kind = Value::Kind::scalar, .scalar = text, .key = key, .path = key, .origin = holder.origin};
}

Value entry_or(const Value& holder, const std::string& key, const std::string& if_absent) {
  const Value* entry = holder.find(key);
  return entry != nullptr ? *entry : assumed(holder, key, if_absent);
}

void add_if_absent(Value& holder, const Value& entry) {
  if (std::ranges::count(holder.entries(), entry.key, &Value::key) > 0) return;
  holder.children.push_back(entry);
}

/// The first of `names` is also the default.
void require(const Value& holder, const std::string& key, const Names& names) {
  const Value value = entry_or(holder, key, names.front());
  if (std::ranges::count(names, value.text()) == 0) value.reject(fmt::format("only {} is modelled", one_of(names)));
}

/// Of a square, written as one number or as two.
int64_t side_of(const Value& size) {
  if (size.kind != Value::Kind::list) return size.integer(1, kLongestSide);
  const std::vector<Value>& sides = size.items();
  if (sides.size() != 2 || sides[0].text() != sides[1].text()) size.reject("only a square is modelled");
  return sides[0].integer(1, kLongestSide);
}

/// InternVL's dynamic scaling is plain RoPE within its length. The tower's keys have Qwen's three axes.
void make_plain(Value& rope, Names& notes) {
  const std::string type = entry_or(rope, "rope_type", entry_or(rope, "type", "default").text()).text();
  if (type != "default" && type != "dynamic" && type != "mrope") return;
  if (type == "dynamic") notes.push_back(dynamic_rope_note(rope));
  std::erase_if(rope.children,
                [](const Value& entry) { return entry.key != "rope_theta" && entry.key != "partial_rotary_factor"; });
}

class TowerReader {
 public:
  TowerReader(const Value& config, TranslatedConfig& source)
      : config_(config), tower_(config.at("vision_config")), source_(source) {}

  void read_internvl(bool is_chat) {
    require(tower_, "hidden_act", {"gelu"});
    require(tower_, "use_absolute_position_embeddings", {"true"});
    require(tower_, "use_mean_pooling", {"true"});
    require(tower_, "use_mask_token", {"false"});
    require(config_, "projector_hidden_act", {"gelu"});
    require(config_, "vision_feature_select_strategy", {"default"});
    require(config_, is_chat ? "select_layer" : "vision_feature_layer", {"-1"});
    for (const char* key : {"use_backbone_lora", "use_llm_lora"}) {
      const Value rank = entry_or(config_, key, "0");
      if (rank.text() != "0") rank.reject("a config's own adapters are not read; set this to 0, and set train.lora");
    }
    assume("family", "internvl");
    take("layers", "num_hidden_layers", is_chat ? "48" : "24");
    take("hidden", "hidden_size", is_chat ? "3200" : "1024");
    take("heads", "num_attention_heads", is_chat ? "25" : "16");
    take("ffn", "intermediate_size", is_chat ? "12800" : "4096");
    take("qkv_bias", is_chat ? "qkv_bias" : "attention_bias", "false");
    take("qk_norm", is_chat ? "qk_normalization" : "use_qk_norm", is_chat ? "true" : "false");
    const Value norm = entry_or(tower_, "norm_type", is_chat ? "rms_norm" : "layer_norm");
    if (const Value* eps = tower_.find("layer_norm_eps")) put("norm_eps", *eps);
    if (is_chat) require(config_, "ps_version", {"v2"});
    assume("norm", norm.choice({"layer_norm", "rms_norm"}) == 0 ? "layer" : "rms");

    const Value* forced = config_.find("force_image_size");
    const Value image = forced != nullptr ? *forced : entry_or(tower_, "image_size", is_chat ? "224" : "448");
    const Value ratio = entry_or(config_, "downsample_ratio", "0.5");
    const double merged = 1 / ratio.number(1.0 / 16, 1);
    if (merged != std::round(merged)) ratio.reject("expected 1 over a whole number, such as 0.5");
    put_tile(side_of(image) / patch_side(), std::llround(merged), entry_or(tower_, "num_channels", "3").integer(1, 64));
    note_differences({"intern_vit_6b", "internvl_vision"});
  }

  void read_qwen() {
    require(tower_, "hidden_act", {"silu", "swish"});
    const int64_t width = source_.keys.at("hidden").integer(1, 1 << 30);
    require(tower_, "out_hidden_size", {std::to_string(width)});
    assume("family", "qwen");
    take("layers", "depth", "32");
    take("hidden", "hidden_size", "3584");
    take("heads", "num_heads", "16");
    take("ffn", "intermediate_size", "3420");

    const int64_t merged = entry_or(tower_, "spatial_merge_size", "2").integer(1, 16);
    const Value pixels = entry_or(tower_, "window_size", "112");
    const int64_t window = pixels.integer(merged * patch_side(), kLongestSide) / (merged * patch_side()) * merged;
    const int64_t frames = entry_or(tower_, "temporal_patch_size", "2").integer(1, 64);
    put_tile(kWindowsOnASide * window, merged, frames * entry_or(tower_, "in_channels", "3").integer(1, 64));
    assume("window", std::to_string(window * window));
    assume("full_every", std::to_string(full_attention_period()));
    read_rope_sections("[16, 24, 24]");
    note_differences({"qwen2_5_vl", "qwen2_5_vl_vision"});
  }

  /// It takes images of any size too, and has as many patches in a tile as the others.
  void read_qwen3() {
    const std::string type = config_.at("model_type").text();
    const bool has_deepstack = type.starts_with("qwen3_vl");
    require(tower_, "hidden_act", {"gelu_pytorch_tanh"});
    require(tower_, "out_hidden_size", {source_.keys.at("hidden").text()});
    assume("family", "qwen3");
    take("layers", "depth", "27");
    take("hidden", "hidden_size", "1152");
    take("heads", "num_heads", "16");
    take("ffn", "intermediate_size", "4304");
    take("positions", "num_position_embeddings", "2304");
    const int64_t merged = entry_or(tower_, "spatial_merge_size", "2").integer(1, 16);
    const int64_t frames = entry_or(tower_, "temporal_patch_size", "2").integer(1, 64);
    put_tile(kTokensOnASide * merged, merged, frames * entry_or(tower_, "in_channels", "3").integer(1, 64));
    if (has_deepstack) {
      if (const Value* layers = tower_.find("deepstack_visual_indexes")) put("deepstack", *layers);
      assume("deepstack", "[8, 16, 24]");
    }
    read_rope_sections(has_deepstack ? "[24, 20, 20]" : "[11, 11, 10]");
    note_differences({type, type + "_vision"});
  }

 private:
  void put(const std::string& key, const Value& value) { source_.keys.emplace("vision." + key, value); }

  void assume(const std::string& key, const std::string& text) { source_.assume(config_, "vision." + key, text); }
  void take(const std::string& key, const std::string& spelling, const std::string& if_absent) {
    put(key, entry_or(tower_, spelling, if_absent));
  }

  [[nodiscard]] int64_t patch_side() const {
    return side_of(entry_or(tower_, "patch_size", wrapper_of(config_).format == Format::qwen3 ? "16" : "14"));
  }

  void read_rope_sections(const std::string& usual) {
    const Value& language = config_.find("text_config") != nullptr ? config_.at("text_config") : config_;
    for (const char* key : {"rope_scaling", "rope_parameters"}) {
      const Value* rope = language.find(key);
      if (rope != nullptr && rope->find("mrope_section") != nullptr) put("rope_sections", rope->at("mrope_section"));
    }
    assume("rope_sections", usual);
  }

  /// The first two count patches along a side.
  void put_tile(int64_t tile, int64_t merged, int64_t values_per_pixel) {
    assume("patches", std::to_string(tile * tile));
    assume("merge", std::to_string(merged * merged));
    assume("patch_values", std::to_string(values_per_pixel * patch_side() * patch_side()));
  }

  [[nodiscard]] int64_t full_attention_period() const {
    const int64_t depth = entry_or(tower_, "depth", "32").integer(1, kMaxLayers);
    const Value* listed = tower_.find("fullatt_block_indexes");
    if (listed == nullptr) {
      if (depth >= 40) std::ignore = tower_.at("fullatt_block_indexes");  // the default list ends at layer 31
      return 8;
    }
    std::set<int64_t> full;
    for (const Value& layer : listed->items()) full.insert(layer.integer(0, kMaxLayers));
    full.erase(full.lower_bound(depth), full.end());
    if (full.empty()) return 0;
    const int64_t period = *full.begin() + 1;
    const auto ends_a_period = [&](int64_t layer) { return (layer + 1) % period == 0; };
    if (std::ssize(full) != depth / period || !std::ranges::all_of(full, ends_a_period)) {
      listed->reject("only evenly spaced layers are modelled, such as [7, 15, 23, 31] of 32");
    }
    return period;
  }

  void note_differences(const Names& stock_types) {
    const std::string file = printable(config_.origin);
    for (const char* key : {"drop_path_rate", "dropout", "attention_dropout", "hidden_dropout_prob"}) {
      const Value rate = entry_or(tower_, key, "0");
      if (rate.number(0, 1) == 0) continue;
      source_.notes.push_back(
          fmt::format("dropout is off in the vision tower, though {} asks for {} {}", file, key, rate.shown()));
    }
    const Value type = entry_or(tower_, "model_type", stock_types.front());
    if (std::ranges::count(stock_types, type.text()) > 0) return;
    source_.notes.push_back(
        fmt::format("{} calls its vision tower {}; it is built and counted as the stock one", file, type.shown()));
  }

  const Value& config_;
  const Value& tower_;
  TranslatedConfig& source_;
};

}  // namespace

Names vision_language_types() {
  return mapped(kWrappers, [](const Wrapper& wrapper) { return std::string(wrapper.model_type); });
}

Value language_config_of(const Value& config, Names& notes) {
  const auto& [type, format, language_type] = wrapper_of(config);
  const bool fixes_type = language_type != nullptr;
  // Older files of Qwen's have the language model's keys at the top.
  const bool is_flat = format == Format::qwen && config.find("text_config") == nullptr;
  Value language = is_flat ? config : config.at(format == Format::internvl_chat ? "llm_config" : "text_config");
  std::erase_if(language.children, [&](const Value& entry) {
    return entry.key == "architectures" || (entry.key == "model_type" && fixes_type);
  });
  add_if_absent(language, assumed(config, "model_type", fixes_type ? language_type : "qwen2"));
  for (const char* key : {"tie_word_embeddings", "quantization_config", "auto_map"}) {
    if (const Value* entry = config.find(key)) add_if_absent(language, *entry);
  }
  if (const Value* classes = config.find("architectures")) {
    Value heads = *classes;
    std::erase_if(heads.children, [](const Value& name) { return name.text().ends_with("ForConditionalGeneration"); });
    add_if_absent(language, heads);
  }
  if (format == Format::qwen) {
    for (const auto& [key, text] : {std::pair{"vocab_size", "152064"},
                                    {"num_key_value_heads", "8"},
                                    {"rms_norm_eps", "1e-5"},
                                    {"rope_theta", "1e6"},
                                    {"max_window_layers", "80"}}) {
      add_if_absent(language, assumed(config, key, text));
    }
  }
  if (std::string_view(type).starts_with("qwen3_vl")) add_if_absent(language, assumed(config, "rope_theta", "5e5"));
  if (std::string_view(type) == "qwen3_vl_moe") add_if_absent(language, assumed(config, "norm_topk_prob", "true"));
  for (Value& entry : language.children) {
    if (entry.key == "rope_scaling" || entry.key == "rope_parameters") make_plain(entry, notes);
  }
  return language;
}

void add_tower(const Value& config, TranslatedConfig& source) {
  const Format format = wrapper_of(config).format;
  TowerReader reader(config, source);
  if (format == Format::qwen) return reader.read_qwen();
  if (format == Format::qwen3) return reader.read_qwen3();
  reader.read_internvl(format == Format::internvl_chat);
}

}  // namespace shardlab
