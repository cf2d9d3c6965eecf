// A vision tower and its projector. Every context rank runs the whole tower on all of its samples' tiles.
#include "training/compile/model/unit_writer.h"

namespace shardlab {
namespace {

TensorId matrix(const Draft& draft, UnitWriter& writer, const std::string& name, int64_t rows, int64_t cols) {
  return writer.matrix({.name = name, .rows = rows, .cols = cols, .initial_deviation = draft.recipe.model.init_std});
}

TensorId linear(const Draft& draft, UnitWriter& writer, const std::string& name, TensorId x, int64_t rows) {
  return writer.linear(name, x, matrix(draft, writer, name, rows, writer.width_of(x)));
}

void write_stem(Draft& draft, const Tower& tower) {
  const Train& train = draft.scenario.train;
  UnitWriter writer(draft, draft.units.emplace_back(Unit{"vision stem", UnitRole::vision_stem}), "stem");
  writer.set_training(!train.freeze.vision && !train.lora);
  const attr::Tile tile{tower.tile_rows};
  const int64_t hidden = tower.layers.hidden;
  TensorId x = writer.load_patches(draft.tensor(draft.patch_state).rows, tower.patch_values, tile);
  x = linear(draft, writer, "vision.patches", x, hidden);
  if (tower.has_patch_bias) x = writer.add_bias("vision.patches", x);
  if (tower.has_class_token) {
    // The class token is a position table that has only the first row.
    x = writer.apply("class", "patches beside class rows", {OpKind::clear_class_rows, {x}, {}, {}, tile});
    x = writer.add_positions(x, matrix(draft, writer, "vision.class", 1, hidden), tile);
  }
  if (tower.positions > 0)
    x = writer.add_positions(x, matrix(draft, writer, "vision.positions", tower.positions, hidden), tile);
  writer.pass_on(x, draft.patch_state);
}

}  // namespace

void write_tower(Draft& draft) {
  const Train& train = draft.scenario.train;
  const Tower& tower = *draft.recipe.model.tower;
  draft.patch_state = draft.add_reshaped(draft.hidden_state, " of the patches",
                                         {train.tiles * tower.tile_rows, Symbol::images}, {tower.layers.hidden});
  for (int i = 0; i < tower.deepstack; ++i) {
    draft.deepstack.push_back(
        {draft.add_reshaped(draft.hidden_state, " of deepstack", {draft.scenario.image_tokens(), Symbol::images},
                            {draft.recipe.model.layers.hidden})});
  }
  write_stem(draft, tower);
  write_layers(draft, tower.layers, {"", UnitRole::vision_layer}, train.freeze.vision, [](int) { return true; });
  for (Unit& unit : draft.units) unit.wants_input_gradient = unit.per_layer() && draft.trains(unit);
}

TensorId write_projector(const Draft& draft, UnitWriter& writer, TensorId patches, bool norms_before_merge) {
  const Model& model = draft.recipe.model;
  const Tower& tower = *model.tower;
  const auto norm = [&](TensorId x) {
    return writer.norm("projector.norm", x, writer.width_of(x), tower.projector_norm);
  };
  const auto merge = [&](TensorId x) { return writer.merge_patches(x, {tower.tile_rows}, tower.merge); };
  TensorId x = norms_before_merge ? merge(norm(patches)) : norm(merge(patches));
  x = linear(draft, writer, "projector.up", x, tower.projector_width);
  x = writer.activate(kernels::Activation::gelu, writer.add_bias("projector.up", x));
  return writer.add_bias("projector.down", linear(draft, writer, "projector.down", x, model.layers.hidden));
}

}  // namespace shardlab
