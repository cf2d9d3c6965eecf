// The decoder-only transformer, forward only, as it would run on one card.
#include "training/compile/model/unit_writer.h"
#include "training/compile/passes.h"

namespace shardlab {
namespace {

bool trains(const Train& train, bool ModelParts::*part) {
  return !(train.freeze.*part) && (!train.lora || train.lora->also_trains.*part);
}

Parameter table(const Model& model, const std::string& name, int64_t rows, Split split) {
  return {.name = name, .rows = rows, .cols = model.layers.hidden, .initial_deviation = model.init_std, .split = split};
}

/// Returns the token table.
TensorId write_embedding(Draft& draft) {
  const Model& model = draft.recipe.model;
  const Train& train = draft.scenario.train;
  const bool tower_trains = draft.trains_anything();
  UnitWriter writer(draft, draft.units.emplace_back(Unit{"embedding", UnitRole::embedding, {}, tower_trains}),
                    "embedding");
  writer.set_training(trains(train, &ModelParts::projector));
  const TensorId features = model.tower ? write_projector(draft, writer) : kNoTensor;

  writer.set_training(trains(train, &ModelParts::embedding) && (!model.tied || trains(train, &ModelParts::head)));
  const TensorId tokens = writer.matrix(table(model, "embed", model.vocab, Split::rows));
  TensorId x = writer.embed(tokens);
  // Before the sum, a tensor rank still has all the tokens, and so gets the features' whole gradient.
  x = writer.reduce_from_tensor_parallel("embed", model.tower ? writer.place_images(x, features) : x);
  writer.set_training(trains(train, &ModelParts::embedding));
  if (model.positions > 0) {
    x = writer.add_positions(x, writer.matrix(table(model, "positions", model.positions, Split::none)));
  }
  writer.pass_on(x, draft.hidden_state);
  return tokens;
}

/// The layers that train share their blocks, so even the lowest of them works out its input's gradient.
void write_language_layers(Draft& draft) {
  const LayerStack& stack = draft.recipe.model.layers;
  const ModelParts& freeze = draft.scenario.train.freeze;
  const bool trains_below_frozen = draft.trains_anything() || freeze.first_layer > 0;
  const bool all_are_frozen = freeze.first_layer == 0 && freeze.end_layer >= stack.depth();
  for (const bool frozen : {false, true}) {
    const Unit like{frozen && !all_are_frozen ? "frozen " : "", UnitRole::layer, {}, !frozen || trains_below_frozen};
    write_layers(draft, stack, like, frozen, [&](int layer) { return freeze.has_layer(layer) == frozen; });
  }
}

/// The head always works out its input's gradient, since the stage before waits for one.
void write_head(Draft& draft, TensorId token_table) {
  const Model& model = draft.recipe.model;
  UnitWriter writer(draft, draft.units.emplace_back(Unit{"head", UnitRole::head, {}, true}), "head");
  writer.set_training(trains(draft.scenario.train, &ModelParts::head));
  TensorId x = writer.norm("final_norm", writer.take_input(draft.hidden_state), model.layers.hidden, model.final_norm);
  x = writer.copy_to_tensor_parallel("logits", x);
  const TensorId weight = model.tied ? token_table : writer.matrix(table(model, "head", model.vocab, Split::rows));
  writer.loss(writer.linear("logits", x, weight), draft.recipe.objective);
}

}  // namespace

void write_model(Draft& draft) {
  const Scenario& scenario = draft.scenario;
  const Model& model = draft.recipe.model;
  draft.program.language_layers = model.layers.depth();
  draft.hidden_state = draft.add_tensor({.name = "hidden state",
                                         .rows = {scenario.plan.micro_batch, Symbol::seq},
                                         .cols = {model.layers.hidden},
                                         .dtype = scenario.precision.dtype,
                                         .per_micro_batch = true});
  draft.totals = draft.add_tensor({.name = "step totals", .cols = {kTotalsColumns}, .owner = Owner::buffers});
  if (model.tower) write_tower(draft);
  const TensorId token_table = write_embedding(draft);
  write_language_layers(draft);
  write_head(draft, token_table);
}

}  // namespace shardlab
