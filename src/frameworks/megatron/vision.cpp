// The vision tower of Megatron-LM's multimodal example. The names are those of examples/multimodal/config.py.
#include "frameworks/images.h"
#include "frameworks/megatron/table.h"

namespace shardlab::frameworks {
namespace {

/// So that tp can split InternViT-6B's 25 heads, Megatron adds heads that do nothing.
void pad_tower_heads(MegatronJob& job) {
  constexpr int64_t kWidth = 3200;
  const int64_t tp = job.count({"tensor-model-parallel-size"}, 1);
  const int64_t heads = (24 / tp + 1) * tp;
  if (heads == 25) return;
  if (kWidth % heads != 0)
    return job.leave_out("vision-model-type", Difference::other_job,
                         "pads the tower's heads to a count that its width does not divide into");
  job.claims.withdraw("model.vision.heads");
  job.imply("model.vision.heads", "vision-model-type", heads, true);
  job.leave_out("vision-model-type", Difference::slower,
                fmt::format("widens the tower's attention to {} whole heads", heads));
}

void read_samples_of_images(MegatronJob& job) {
  const int64_t side = job.count({"patch-dim"}, 16);
  job.imply("model.vision.patches", "patch-dim",
            (job.count({"img-h"}, 224) / side) * (job.count({"img-w"}, 224) / side), true);
  job.imply("model.vision.patch_values", "patch-dim", 3 * side * side, true);
  job.imply("model.vision.merge", "pixel-shuffle", job.has({"pixel-shuffle"}) ? 4 : 1, true);
  // --seq-length counts the tokens of one image here.
  job.claims.withdraw("train.seq");
  job.take("train.seq", {"decoder-seq-length", "max-position-embeddings"});
  job.imply("train.lengths_unknown", "decoder-seq-length", true, false);
  const int64_t of_image =
      job.has({"use-tiling"}) ? job.count({"max-num-tiles"}, 1) + (job.has({"use-thumbnail"}) ? 1 : 0) : 1;
  claim_tiles(
      job.place("max-num-tiles"),
      [tiles = std::max(of_image, job.count({"num-frames"}, 1))](const VisionShape&) { return tiles; }, job.claims);
}

}  // namespace

void read_megatron_vision(MegatronJob& job) {
  const std::map<std::string, std::string> towers = {
      {"internvit", "internvit-6b"}, {"internvit300M", "internvit-300m"}, {"clip", "clip"}};
  const std::string language = job.text_of("language-model-type");
  const auto tower = towers.find(job.text_of("vision-model-type", "clip"));
  if (!is_listed("llama3* mistral* yi-* qwen2*", language) || tower == towers.end()) return;
  job.accept({"language-model-type", "vision-model-type"});
  claim_tower(tower->second, job.place("vision-model-type"), job.claims);
  for (Claim& claim : job.claims.claims) claim.setting.layer = Layer::imported_file;  // the script gives all its model
  if (tower->first == "internvit") pad_tower_heads(job);
  read_samples_of_images(job);
  Names frozen;
  for (const auto& [name, part] :
       {std::pair{"freeze-LM", "language"}, {"freeze-ViT", "vision"}, {"freeze-vision-projection", "projector"}}) {
    if (job.accept_switch({name})) frozen.emplace_back(part);
  }
  if (!frozen.empty())
    job.imply("train.freeze", frozen[0] == "language" ? "freeze-LM" : "freeze-ViT", boost::join(frozen, ","), true);
  if (job.has({"recompute-vision"})) return job.imply("plan.recompute_vision", "recompute-vision", true, true);
  job.imply("plan.recompute_vision", "recompute-vision", false, false);
}

}  // namespace shardlab::frameworks
