// The decoder-only transformer, forward only, as it would run on one card.
#include "training/compile/model/layer_writer.h"
#include "training/compile/model/vision_tower.h"
#include "training/compile/passes.h"

namespace shardlab {
namespace {

bool trains(const Train& train, bool ModelParts::*part) {
  return !(train.freeze.*part) && (!train.lora || train.lora->also_trains.*part);
}

Parameter table(const ModelShape& model, const std::string& name, int64_t rows, Split split) {
  return {.name = name, .rows = rows, .cols = model.hidden, .initial_deviation = model.init_std, .split = split};
}

/// Returns the token table.
TensorId write_embedding(Draft& draft) {
  const ModelShape& model = draft.scenario.model;
  const Train& train = draft.scenario.train;
  const bool tower_trains = draft.trains_anything();
  UnitWriter writer(draft, draft.units.emplace_back(Unit{"embedding", UnitRole::embedding, {}, tower_trains}));
  writer.set_training(trains(train, &ModelParts::projector));
  const TensorId features = model.vision ? write_projector(draft, writer) : kNoTensor;

  writer.set_training(trains(train, &ModelParts::embedding) && (!model.tied || trains(train, &ModelParts::head)));
  const TensorId tokens = writer.matrix(table(model, "embed", model.vocab, Split::rows));
  TensorId x = writer.embed(tokens);
  // Before the sum, a tensor rank still has all the tokens, and so gets the features' whole gradient.
  x = writer.sum_parts(model.vision ? writer.place_images(x, features) : x);
  writer.set_training(trains(train, &ModelParts::embedding));
  if (model.arch == Arch::gpt) {
    x = writer.add_positions(x, writer.matrix(table(model, "positions", model.positions, Split::none)));
  }
  writer.pass_on(x, draft.stream);
  return tokens;
}

LayerStyle style_of(const ModelShape& model) {
  const bool is_gpt = model.arch == Arch::gpt;
  return {.depth = model.layers,
          .hidden = model.hidden,
          .ffn = model.ffn,
          .heads = model.heads,
          .kv_heads = model.kv_heads,
          .head_dim = model.head_dim,
          .experts = model.experts,
          .qk_norm_width = model.qk_norm ? model.head_dim : 0,
          .centres = is_gpt,
          .is_gated = !is_gpt,
          .rotates = !is_gpt,
          .qkv_bias = model.qkv_bias,
          .out_bias = model.attention_out_bias,
          .mlp_bias = model.mlp_bias};
}

/// The layers that train share their blocks, so even the lowest of them works out its input's gradient.
void write_layers(Draft& draft) {
  const ModelShape& model = draft.scenario.model;
  const ModelParts& freeze = draft.scenario.train.freeze;
  const bool trains_below_frozen = draft.trains_anything() || freeze.first_layer > 0;
  for (const bool frozen : {false, true}) {
    Unit unit{"layer", UnitRole::layer, {}, !frozen || trains_below_frozen};
    for (int layer = 0; layer < model.layers; ++layer) {
      if (freeze.has_layer(layer) == frozen) unit.layers.push_back(layer);
    }
    if (unit.layers.empty()) continue;
    if (frozen && std::ssize(unit.layers) < model.layers) unit.name = "frozen layer";
    write_layer(draft, draft.units.emplace_back(std::move(unit)), style_of(model), frozen);
  }
}

/// It always passes a gradient down, since that is what moves a pipeline's backward pass along.
void write_head(Draft& draft, TensorId token_table) {
  const ModelShape& model = draft.scenario.model;
  UnitWriter writer(draft, draft.units.emplace_back(Unit{"head", UnitRole::head, {}, true}));
  writer.set_training(trains(draft.scenario.train, &ModelParts::head));
  const TensorId x = writer.part_ways(
      writer.norm("final_norm", writer.take_input(draft.stream), model.hidden, model.arch == Arch::gpt));
  const TensorId weight = model.tied ? token_table : writer.matrix(table(model, "head", model.vocab, Split::rows));
  writer.loss(writer.linear("logits", x, weight));
}

}  // namespace

void write_model(Draft& draft) {
  const Scenario& scenario = draft.scenario;
  draft.program.language_layers = static_cast<int>(scenario.model.layers);
  draft.stream = draft.add_tensor({.name = "hidden state",
                                   .rows = {scenario.plan.micro_batch, Symbol::seq},
                                   .cols = {scenario.model.hidden},
                                   .dtype = scenario.precision.dtype,
                                   .per_micro_batch = true});
  draft.totals = draft.add_tensor({.name = "step totals", .cols = {kTotalsColumns}, .owner = Owner::buffers});
  if (scenario.model.vision) write_tower(draft);
  const TensorId token_table = write_embedding(draft);
  write_layers(draft);
  write_head(draft, token_table);
}

}  // namespace shardlab
