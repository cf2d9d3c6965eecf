// The images of a Trainer job. InternVL's options are those of internvl/train/internvl_chat_finetune.py.
#include <boost/algorithm/string.hpp>

#include "frameworks/images.h"
#include "frameworks/trainer/import.h"

namespace shardlab::frameworks {
namespace {

/// Its first stage joins a tower to a language model.
void read_joined_tower(TrainerJob& job) {
  job.find({"mlp_path"});
  const Value* tower = job.known({"vision_path"});
  if (tower == nullptr || job.find({"model_name_or_path"}) != nullptr) return;
  for (const char* name : {"internvit-300m", "internvit-6b"}) {
    if (boost::icontains(tower->text(), name)) return claim_tower(name, *tower, job.claims);
  }
  job.claims.leave_out(*tower, Difference::other_job, "names a tower that is neither InternViT-300M nor InternViT-6B");
}

void read_internvl(TrainerJob& job) {
  read_joined_tower(job);
  constexpr int64_t kPatchSide = 14;
  if (const int64_t across = job.count({"force_image_size"}, 448, kPatchSide) / kPatchSide; across != 448 / kPatchSide)
    job.claims.change_model("model.vision.patches",
                            Claims::with_text(job.place_of({"force_image_size"}), across * across));
  // It recomputes the tower, whatever it does with the language model.
  job.claims.follow_plan("plan.recompute_vision", {.path = "InternVL's tower", .origin = job.place.origin},
                         [](const Scenario& s) { return s.model.vision ? "true" : ""; });
  const int64_t most = job.count({"max_dynamic_patch"}, 12);
  const bool has_thumbnail = job.flag({"use_thumbnail"}) && most > 1;
  const int64_t of_image = job.flag({"dynamic_image_size"}) ? most + (has_thumbnail ? 1 : 0) : 1;
  const int64_t of_pack = job.count({"num_images_expected"}, 40);
  const int64_t pack_tokens = job.count({"max_packed_tokens"}, 8192);
  // A pack is filled up with blank tiles.
  const bool is_packed = job.flag({"use_packed_ds"});
  claim_tiles(
      job.place_of({is_packed ? "num_images_expected" : "max_dynamic_patch"}),
      [tiles = is_packed ? of_pack : of_image](const VisionShape&) { return tiles; }, job.claims);
  if (is_packed) {
    job.claims.withdraw("train.seq");
    job.imply("train.seq", {"max_packed_tokens"}, std::to_string(pack_tokens));
  } else if (job.claims.find("train.seq") == nullptr) {
    job.imply("train.seq", {"max_seq_length"}, "8192");
  }
  if (!job.flag({"use_liger"})) return;
  // It works out the loss itself, so only Liger's norms and activation are used.
  job.imply("profile.memory.fused_swiglu", {"use_liger"}, "true");
  job.imply("profile.memory.hidden_copies", {"use_liger"}, "0");
}

}  // namespace

void read_images(TrainerJob& job) {
  if (job.tool == Tool::trainer && job.find({"conv_style", "meta_path"}) != nullptr) return read_internvl(job);
  // Qwen's towers take images of any size, so a job of short samples has small ones.
  job.claims.derive("model.vision.patches", job.place_of(trainer_names("train.seq")), Basis::written,
                    [](const Scenario& s) -> std::optional<int64_t> {
                      constexpr int64_t kSmallTile = 64;
                      const auto& tower = s.model.vision;
                      return tower && tower->family != VisionFamily::internvl &&
                                     s.train.seq <= tower->patches / tower->merge
                                 ? std::optional(kSmallTile)
                                 : std::nullopt;
                    });
  if (const Value* pixels = job.known({"image_max_pixels", "max_pixels"})) claim_pixels(*pixels, job.claims);
}

}  // namespace shardlab::frameworks
