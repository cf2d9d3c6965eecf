#include "frameworks/mindspeed_mm/data.h"

#include "frameworks/fsdp2/options.h"
#include "frameworks/images.h"

namespace shardlab::frameworks {

void require_known_model(OptionJob& job) {
  const std::string id = job.word({"model.model_id"});
  if (is_listed("qwen2vl qwen2_5vl qwen2_5_vl qwen3_vl* qwen3vl* qwen3_5* internvl*", id)) return;
  if (id.empty() && job.find({"model.text_decoder.model_id", "model.model_name_or_path"}) != nullptr) return;
  Value place = job.place_of({"model.model_id"});
  if (place.key.empty()) place = job.place_of({"mm_model"});
  place.reject("of MindSpeed-MM's models only InternVL, Qwen2.5-VL, Qwen3-VL and Qwen3.5 are modelled");
}

void read_mm_data(OptionJob& job) {
  // Its Hugging Face datasets cut each sample at their own limit, whatever --seq-length says.
  if (job.choice({"data.dataset_param.dataset_type"}, {"huggingface", "multimodal"}) == "huggingface") {
    job.claims.withdraw("train.seq");
    job.imply("train.seq", {kCutoffOption}, std::to_string(job.count({kCutoffOption}, 1024)));
    job.imply("train.overlong", {kCutoffOption}, "cut");
  }
  const Spellings packing = {"data.dataset_param.basic_parameters.packing"};
  job.claims.withdraw("train.batching");
  job.claims.withdraw("train.lengths_unknown");
  if (job.flag(packing)) {
    job.imply("train.batching", packing, "pack");
  } else {
    job.claims.add("train.lengths_unknown", {.path = "the data", .origin = job.place.origin}, true, Basis::by_default);
  }
  if (const Value* pixels = job.known({"data.dataset_param.preprocess_parameters.image_max_pixels"}))
    claim_pixels(*pixels, job.claims);
  const Spellings most_tiles = {"data.dataset_param.max_dynamic_patch"};
  const int64_t tiles = job.count(most_tiles, 6) + (job.flag({"data.dataset_param.use_thumbnail"}) ? 1 : 0);
  if (job.flag({"data.dataset_param.dynamic_image_size"}))
    claim_tiles(
        job.place_of(most_tiles), [=](const VisionShape&) { return tiles; }, job.claims);
}

bool is_of_tower(const std::string& module) { return mentions_any(module, {"visual", "vision", "image_encoder"}); }

void claim_recomputed_modules(OptionJob& job, const Spellings& modules, bool is_on) {
  Names layers = modules_in(job, modules);
  const bool has_tower = std::erase_if(layers, is_of_tower) > 0;
  const bool has_language = !layers.empty();
  if (is_on && has_language) {
    claim_recomputed_layers(job.place_of(modules), layers, job.claims);
  } else {
    job.imply("plan.recompute", modules, "none");
  }
  if (!is_on || has_tower == has_language) return;
  job.claims.derive_text("plan.recompute_vision", job.place_of(modules), Basis::by_default, [=](const Scenario& s) {
    return s.train.freeze.vision ? "" : has_tower ? "true" : "false";
  });
}

}  // namespace shardlab::frameworks
