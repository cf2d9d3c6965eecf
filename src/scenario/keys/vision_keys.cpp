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

Field small_numbers(std::vector<int> VisionShape::*member, std::string values) {
  return list(
      member, std::move(values), [](const Value& item) { return item.integer(0, kMaxLayers); },
      [](int number) { return show(number); });
}

bool is_qwen(const VisionShape& tower) { return tower.family == VisionFamily::qwen; }

}  // namespace

std::vector<Key> vision_keys() {
  using V = VisionShape;
  const Default required{"required for a tower"};
  const Condition qwen3{"model.vision.family: qwen3", [](const Scenario& s) {
                          return has_tower(s) && s.model.vision->family == VisionFamily::qwen3;
                        }};
  return {
      row("model.vision.family", enumerator(&V::family, {"internvl", "qwen", "qwen3"}),
          "internvl is a class token, learned positions and GELU; qwen is Qwen2.5-VL's two-dimensional RoPE and "
          "SwiGLU; "
          "qwen3 has that RoPE, a position table and GELU",
          {"internvl"}),
      row("model.vision.layers", integer(&V::layers, 1, kMaxLayers), "Layers of the vision tower", required),
      row("model.vision.hidden", integer(&V::hidden, 1, 1 << 18), "Its width", required),
      row("model.vision.heads", integer(&V::heads, 1, 4096), "Its heads", required),
      row("model.vision.ffn", integer(&V::ffn, 1, 1 << 20), "Width of its MLP",
          of_tower(&V::ffn, "4 x hidden", [](const V& tower) { return 4 * tower.hidden; })),
      row("model.vision.patches", integer(&V::patches, 1, kMaxPatches), "Patches in a tile", {"1024"}),
      row("model.vision.patch_values", integer(&V::patch_values, 1, 1 << 20),
          "Numbers in a patch: channels x frames x pixels",
          of_tower(&V::patch_values, "internvl: 588; qwen: 1176; qwen3: 1536",
                   [](const V& tower) {
                     return std::array{588, 1176, 1536}.at(static_cast<std::size_t>(tower.family));
                   })),
      row("model.vision.merge", integer(&V::merge, 1, 256), "Patches that make one token of the language model", {"4"}),
      row("model.vision.norm", choice(&V::rms_norm, {{"layer", false}, {"rms", true}}),
          "The norm in the tower's layers", of_tower(&V::rms_norm, "qwen: rms; otherwise layer", is_qwen)),
      row("model.vision.qkv_bias", flag(&V::qkv_bias), "Biases on its query, key and value projections", {"true"}),
      row("model.vision.qk_norm", flag(&V::qk_norm), "RMSNorm over all its query heads, and all its key heads",
          {"false"}),
      row("model.vision.window", integer(&V::window, 0, kMaxPatches),
          "Under qwen, patches that attend to each other; 0 is the tile", {"0"}),
      matters_if([](const Scenario& s) { return has_tower(s) && s.model.vision->window > 0; },
                 row("model.vision.full_every", integer(&V::full_every, 0, kMaxLayers),
                     "With a window, the last layer of each so many attends to the whole tile; 0 is none", {"0"})),
      matters_if(never, row("model.vision.norm_eps", number(&V::norm_eps, 1e-30, 1),
                            "Added to the variance in its norms", {"1e-06"})),
      row("model.vision.positions", integer(&V::positions, 0, kMaxPatches), "Rows of its square position table",
          of_tower(&V::positions, "2304",
                   [](const V& tower) { return tower.family == VisionFamily::qwen3 ? 2304 : 0; }),
          qwen3),
      matters_if(never, row("model.vision.deepstack", small_numbers(&V::deepstack, "a list of layers"),
                            "Its layers whose features are added to the outputs of the language model's first layers",
                            {}, qwen3)),
      matters_if(never, row("model.vision.rope_sections", small_numbers(&V::rope_sections, "three counts"),
                            "The language model's rotary pairs that follow an image token's time, row and column",
                            {"one axis, as for text"})),
  };
}

}  // namespace shardlab::fields
