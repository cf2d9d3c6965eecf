// The towers of InternVL3 and Qwen2.5-VL. Every context rank runs the whole tower on all of its samples' tiles.
#include "training/compile/model/vision_tower.h"

#include "training/compile/model/layer_writer.h"

namespace shardlab {
namespace {

bool is_internvl(const VisionShape& vision) { return vision.family == VisionFamily::internvl; }

PatchRuns tile_of(const VisionShape& vision) {
  return {static_cast<int>(vision.patches) + (is_internvl(vision) ? 1 : 0),
          static_cast<int>(vision.hidden / vision.heads)};
}

TensorId matrix(const Draft& draft, UnitWriter& writer, const std::string& name, int64_t rows, int64_t cols) {
  return writer.matrix({.name = name, .rows = rows, .cols = cols, .initial_deviation = draft.scenario.model.init_std});
}

TensorId linear(const Draft& draft, UnitWriter& writer, const std::string& name, TensorId x, int64_t rows) {
  return writer.linear(name, x, matrix(draft, writer, name, rows, writer.width_of(x)));
}

void write_stem(Draft& draft, const VisionShape& vision) {
  const Train& train = draft.scenario.train;
  UnitWriter writer(draft, draft.units.emplace_back(Unit{"vision stem", UnitRole::vision_stem}));
  writer.set_training(!train.freeze.vision && !train.lora);
  const PatchRuns tile = tile_of(vision);
  TensorId x = writer.load_patches(draft.tensor(draft.patch_stream).rows, vision.patch_values, tile);
  x = linear(draft, writer, "vision.patches", x, vision.hidden);
  if (is_internvl(vision)) {
    x = writer.add_bias("vision.patches", x);
    // The class token is a position table that has only the first row.
    x = writer.add_positions(x, matrix(draft, writer, "vision.class", 1, vision.hidden), tile);
    x = writer.add_positions(x, matrix(draft, writer, "vision.positions", tile.rows, vision.hidden), tile);
  }
  writer.pass_on(x, draft.patch_stream);
}

LayerStyle style_of(const VisionShape& vision, int tp) {
  return {.depth = vision.layers,
          .hidden = vision.hidden,
          .ffn = vision.ffn,
          .heads = vision.heads,
          .kv_heads = vision.heads,
          .head_dim = vision.hidden / vision.heads,
          .qk_norm_width = vision.qk_norm ? vision.hidden : 0,
          .centres = !vision.rms_norm,
          .is_gated = !is_internvl(vision),
          .rotates = !is_internvl(vision),
          .qkv_bias = vision.qkv_bias,
          .out_bias = true,
          .mlp_bias = true,
          .scales_branches = is_internvl(vision),
          .splits_attention = vision.heads % tp == 0 && !vision.qk_norm,
          .splits_mlp = vision.ffn % tp == 0,
          .tile = tile_of(vision),
          .window = tile_of(vision)};
}

}  // namespace

void write_tower(Draft& draft) {
  const Scenario& scenario = draft.scenario;
  const VisionShape& vision = *scenario.model.vision;
  draft.patch_stream = draft.add_reshaped(
      draft.stream, " of the patches", {scenario.train.tiles * tile_of(vision).rows, Symbol::images}, {vision.hidden});
  write_stem(draft, vision);
  for (const bool windowed : {false, true}) {
    Unit unit{windowed ? "windowed vision layer" : "vision layer", UnitRole::vision_layer};
    for (int layer = 0; layer < vision.layers; ++layer) {
      const bool sees_tile = vision.window == 0 || (vision.full_every > 0 && (layer + 1) % vision.full_every == 0);
      if (sees_tile != windowed) unit.layers.push_back(draft.program.language_layers + layer);
    }
    if (unit.layers.empty()) continue;
    LayerStyle style = style_of(vision, scenario.plan.tp);
    if (windowed) style.window.rows = static_cast<int>(vision.window);
    Unit& added = draft.units.emplace_back(std::move(unit));
    write_layer(draft, added, style, scenario.train.freeze.vision);
    added.wants_input_gradient = draft.trains(added);
  }
  for (const Unit& unit : draft.units) {
    draft.program.tower.push_back({unit.name, std::max(1, static_cast<int>(unit.layers.size()))});
  }
}

TensorId write_projector(const Draft& draft, UnitWriter& writer) {
  const ModelShape& model = draft.scenario.model;
  const VisionShape& vision = *model.vision;
  TensorId x = writer.take_input(draft.patch_stream);
  if (!is_internvl(vision)) x = writer.norm("projector.norm", x, vision.hidden, false);
  x = writer.merge_patches(x, tile_of(vision));
  if (is_internvl(vision)) x = writer.norm("projector.norm", x, writer.width_of(x), true);
  x = linear(draft, writer, "projector.up", x, is_internvl(vision) ? model.hidden : writer.width_of(x));
  x = writer.activate(Nonlinearity::gelu, writer.add_bias("projector.up", x));
  return writer.add_bias("projector.down", linear(draft, writer, "projector.down", x, model.hidden));
}

}  // namespace shardlab
