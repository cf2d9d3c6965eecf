// The keys of a vision tower.
#include "scenario/keys/sections.h"

namespace shardlab::fields {
namespace {

constexpr int64_t kMaxPatches = 1 << 20;

template <typename T, typename Derive>
Default of_tower(T VisionShape::*member, std::string text, Derive derive) {
  return {std::move(text), [=](Scenario& scenario) {
            if (auto& tower = scenario.model.vision) (*tower).*member = derive(*tower);
          }};
}

bool is_qwen(const VisionShape& tower) { return tower.family == VisionFamily::qwen; }

}  // namespace

std::vector<Key> vision_keys() {
  using V = VisionShape;
  const Default required{"required for a tower"};
  return {
      row("model.vision.family",
          choice(&V::family, {{"internvl", VisionFamily::internvl}, {"qwen", VisionFamily::qwen}}),
          "internvl is a class token, learned positions and GELU; qwen is Qwen2.5-VL's two-dimensional RoPE and SwiGLU",
          {"internvl"}),
      row("model.vision.layers", integer(&V::layers, 1, kMaxLayers), "Layers of the vision tower", required),
      row("model.vision.hidden", integer(&V::hidden, 1, 1 << 18), "Its width", required),
      row("model.vision.heads", integer(&V::heads, 1, 4096), "Its heads", required),
      row("model.vision.ffn", integer(&V::ffn, 1, 1 << 20), "Width of its MLP",
          of_tower(&V::ffn, "4 x hidden", [](const V& tower) { return 4 * tower.hidden; })),
      row("model.vision.patches", integer(&V::patches, 1, kMaxPatches), "Patches in a tile", {"1024"}),
      row("model.vision.patch_values", integer(&V::patch_values, 1, 1 << 20),
          "Numbers in a patch: channels x frames x pixels",
          of_tower(&V::patch_values, "internvl: 588; qwen: 1176",
                   [](const V& tower) { return is_qwen(tower) ? 1176 : 588; })),
      row("model.vision.merge", integer(&V::merge, 1, 256), "Patches that make one token of the language model", {"4"}),
      row("model.vision.norm", choice(&V::rms_norm, {{"layer", false}, {"rms", true}}),
          "The norm in the tower's layers", of_tower(&V::rms_norm, "internvl: layer; qwen: rms", is_qwen)),
      row("model.vision.qkv_bias", flag(&V::qkv_bias), "Biases on its query, key and value projections", {"true"}),
      row("model.vision.qk_norm", flag(&V::qk_norm), "RMSNorm over all its query heads, and all its key heads",
          {"false"}),
      row("model.vision.window", integer(&V::window, 0, kMaxPatches),
          "Under qwen, patches that attend to each other; 0 is the tile", {"0"}),
      matters_if([](const Scenario& s) { return has_tower(s) && s.model.vision->window > 0; },
                 row("model.vision.full_every", integer(&V::full_every, 0, kMaxLayers),
                     "With a window, the last layer of each so many attends to the whole tile; 0 is none", {"0"})),
  };
}

}  // namespace shardlab::fields
