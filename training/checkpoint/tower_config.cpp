#include "training/checkpoint/tower_config.h"

#include <cmath>
#include <map>

namespace shardlab::checkpoint {
namespace {

using nlohmann::json;

int64_t side_of(int64_t area) { return std::llround(std::sqrt(area)); }

json internvl_tower(const VisionShape& tower) {
  const int64_t patch = side_of(tower.patch_values / 3);
  return {{"num_hidden_layers", tower.layers},
          {"hidden_size", tower.hidden},
          {"num_attention_heads", tower.heads},
          {"intermediate_size", tower.ffn},
          {"attention_bias", tower.qkv_bias},
          {"use_qk_norm", tower.qk_norm},
          {"norm_type", tower.rms_norm ? "rms_norm" : "layer_norm"},
          {"layer_norm_eps", tower.norm_eps},
          {"patch_size", {patch, patch}},
          {"image_size", {patch * side_of(tower.patches), patch * side_of(tower.patches)}}};
}

json qwen_tower(const VisionShape& tower, int64_t width) {
  const int64_t patch = side_of(tower.patch_values / 6);
  json config = {{"depth", tower.layers},
                 {"hidden_size", tower.hidden},
                 {"num_heads", tower.heads},
                 {"intermediate_size", tower.ffn},
                 {"out_hidden_size", width},
                 {"patch_size", patch},
                 {"spatial_merge_size", side_of(tower.merge)}};
  if (tower.family == VisionFamily::qwen3) {
    config["num_position_embeddings"] = tower.positions;
    config["deepstack_visual_indexes"] = tower.deepstack;
    return config;
  }
  config["window_size"] = patch * side_of(tower.window > 0 ? tower.window : tower.patches);
  json& full = config["fullatt_block_indexes"] = json::array();
  for (int64_t end = tower.full_every; end > 0 && end <= tower.layers; end += tower.full_every) full.push_back(end - 1);
  return config;
}

}  // namespace

json with_tower(json language, const ModelShape& model) {
  const VisionShape& tower = *model.vision;
  json config = {{"torch_dtype", "float32"}, {"tie_word_embeddings", model.tied}};
  language.erase("architectures");
  const auto name = [&](const char* type, const std::string& prefix) {
    config["model_type"] = type;
    config["architectures"] = {prefix + "ForConditionalGeneration"};
  };
  if (tower.family == VisionFamily::internvl) {
    name("internvl", "InternVL");
    config["vision_config"] = internvl_tower(tower);
    config["downsample_ratio"] = 1.0 / static_cast<double>(side_of(tower.merge));
    config["image_seq_length"] = tower.tokens_per_tile();
  } else {
    const bool has_experts = model.experts > 0;
    if (tower.family == VisionFamily::qwen) {
      name("qwen2_5_vl", "Qwen2_5_VL");
    } else if (model.attention_gate) {
      name(has_experts ? "qwen3_5_moe" : "qwen3_5", has_experts ? "Qwen3_5Moe" : "Qwen3_5");
    } else {
      name(has_experts ? "qwen3_vl_moe" : "qwen3_vl", has_experts ? "Qwen3VLMoe" : "Qwen3VL");
    }
    config["vision_config"] = qwen_tower(tower, model.hidden);
    language.erase("model_type");
    language["rope_scaling"]["mrope_section"] = tower.rope_sections;
    language["rope_scaling"].emplace("rope_type", "default");
  }
  config["text_config"] = std::move(language);
  return config;
}

}  // namespace shardlab::checkpoint
