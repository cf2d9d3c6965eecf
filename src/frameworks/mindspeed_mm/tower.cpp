#include "frameworks/mindspeed_mm/tower.h"

namespace shardlab::frameworks {
namespace {

class TowerReader {
 public:
  explicit TowerReader(OptionJob& job) : job_(job) {}

  void read() {
    const std::string id = job_.word({name("model_id")});
    const bool is_qwen3 = id == "qwen3vit";
    // Qwen2-VL's tower has the same id as Qwen2.5-VL's, and no gate.
    const bool is_qwen = id.starts_with("qwen2") && job_.flag({name("gated_linear_unit")});
    if (!is_qwen && !is_qwen3 && id != "internvit")
      return job_.claims.leave_out(job_.place_of({name("model_id")}), Difference::other_job,
                                   "is a tower that is none of InternVL's, Qwen2.5-VL's and Qwen3-VL's");
    job_.imply("model.vision.family", {name("model_id")}, is_qwen3 ? "qwen3" : is_qwen ? "qwen" : "internvl");
    take("model.vision.layers", "num_layers");
    take("model.vision.hidden", "hidden_size");
    take("model.vision.heads", "num_attention_heads");
    take("model.vision.ffn", "ffn_hidden_size");
    take("model.vision.norm_eps", "layernorm_epsilon");
    job_.imply("model.vision.norm", {name("normalization")},
               job_.choice({name("normalization")}, {"layernorm", "rmsnorm"}) == "rmsnorm" ? "rms" : "layer");
    read_patches(is_qwen || is_qwen3 ? 2 : 1);
    if (is_qwen) read_windows();
    if (is_qwen3) take("model.vision.positions", "max_position_embeddings");
    if (is_qwen3) take("model.vision.deepstack", "deepstack_visual_indexes");
    if (id == "internvit") take("model.vision.qkv_bias", "add_qkv_bias");
    if (id == "internvit") take("model.vision.qk_norm", "qk_layernorm");
    if (const Value* sections =
            job_.find({"model.text_decoder.mrope_section", "model.text_decoder.rope_scaling.mrope_section"}))
      job_.claims.add("model.vision.rope_sections", *sections);
    require_first_stage();
  }

 private:
  static std::string name(const char* field) { return fmt::format("model.image_encoder.vision_encoder.{}", field); }

  void take(KeyName key, const char* field) {
    if (const Value* value = job_.find({name(field)})) job_.claims.add(key, *value);
  }

  void read_patches(int64_t usual_frames) {
    const int64_t side = job_.count({name("patch_size")}, 14);
    const int64_t merged = job_.count({name("spatial_merge_size")}, 2);
    const int64_t values =
        job_.count({name("in_channels")}, 3) * job_.count({name("temporal_patch_size")}, usual_frames) * side * side;
    job_.imply("model.vision.patch_values", {name("patch_size")}, std::to_string(values));
    job_.imply("model.vision.merge", {name("spatial_merge_size")}, std::to_string(merged * merged));
    if (const int64_t across = job_.count({name("image_size")}, 0) / side; across > 0)
      job_.imply("model.vision.patches", {name("image_size")}, std::to_string(across * across));
  }

  void read_windows() {
    const int64_t across = job_.count({name("window_attn_size")}, 0) / job_.count({name("patch_size")}, 14);
    job_.imply("model.vision.window", {name("window_attn_size")}, std::to_string(across * across));
    const Value* whole = job_.find({name("fullatt_block_indexes")});
    if (whole != nullptr && !whole->items().empty())
      job_.claims.add("model.vision.full_every", *whole, whole->items().front().integer(0, kMaxLayers - 1) + 1);
  }

  void require_first_stage() {
    const Value* stages = job_.find({name("pipeline_num_layers")});
    if (stages == nullptr || stages->items().empty() ||
        stages->items().front().scalar == job_.word({name("num_layers")}))
      return;
    job_.claims.leave_out(*stages, Difference::other_job, "spreads the tower over several stages or chunks");
  }

  OptionJob& job_;
};

}  // namespace

void read_mm_tower(OptionJob& job) { TowerReader(job).read(); }

}  // namespace shardlab::frameworks
