// The decoder-only transformer, forward only, as it would run on one card.
#include <cmath>

#include "training/compile/passes.h"
#include "training/compile/unit_writer.h"

namespace shardlab {
namespace {

class LayerWriter : UnitWriter {
 public:
  explicit LayerWriter(Draft& draft) : UnitWriter(draft, draft.layer), model_(draft.scenario.model) {}

  void write() {
    TensorId x = take_input();
    x = add("attention residual", attention(part_ways(norm("attn_norm", x, model_.hidden))), x);
    const TensorId normed = part_ways(norm("mlp_norm", x, model_.hidden));
    pass_on(
        add("layer output", model_.experts > 0 ? mixture(normed) : finish("down", mlp(normed), model_.mlp_bias), x));
  }

 private:
  /// With `counts`, there is a matrix for each expert.
  TensorId project(Parameter weight, TensorId x, TensorId counts) {
    const std::string name = weight.name;
    weight.cols = width_of(x);
    weight.experts = counts == kNoTensor ? 0 : model_.experts;
    return linear(name, x, matrix(std::move(weight)), counts);
  }

  TensorId widen_to_heads(const std::string& name, TensorId x, int64_t heads) {
    const TensorId y = project({.name = name,
                                .rows = heads * model_.head_dim,
                                .initial_deviation = model_.init_std,
                                .split = Split::rows,
                                .head_rows = model_.head_dim},
                               x, kNoTensor);
    return model_.qkv_bias ? add_bias(name, y) : y;
  }

  TensorId widen(const std::string& name, TensorId x, TensorId counts) {
    const TensorId y = project(
        {.name = name, .rows = model_.ffn, .initial_deviation = model_.init_std, .split = Split::rows}, x, counts);
    return model_.mlp_bias && counts == kNoTensor ? add_bias(name, y) : y;
  }

  /// Starts smaller, as in GPT-2, so that the residual sum does not grow with depth.
  TensorId narrow(const std::string& name, TensorId x, TensorId counts = kNoTensor) {
    const double deviation = model_.init_std / std::sqrt(2 * static_cast<double>(model_.layers));
    return project({.name = name, .rows = model_.hidden, .initial_deviation = deviation, .split = Split::cols}, x,
                   counts);
  }

  /// The bias comes after the sum, so that it is added once.
  TensorId finish(const std::string& name, TensorId partial, bool bias) {
    const TensorId y = sum_parts(partial);
    return bias ? add_bias(name, y) : y;
  }

  TensorId attention(TensorId x) {
    TensorId q = widen_to_heads("q", x, model_.heads);
    TensorId k = widen_to_heads("k", x, model_.kv_heads);
    const TensorId v = widen_to_heads("v", x, model_.kv_heads);
    if (model_.qk_norm) {
      q = norm("q_norm", q, model_.head_dim);
      k = norm("k_norm", k, model_.head_dim);
    }
    if (model_.arch == Arch::llama) {
      q = rope(q);
      k = rope(k);
    }
    return finish("out", narrow("out", attend(q, k, v)), model_.attention_out_bias);
  }

  TensorId mlp(TensorId x, TensorId counts = kNoTensor) {
    if (model_.arch == Arch::gpt) return narrow("down", activate(Nonlinearity::gelu, widen("up", x, counts)), counts);
    const TensorId gate = widen("gate", x, counts);
    const TensorId up = widen("up", x, counts);
    return narrow("down", multiply("gated", activate(Nonlinearity::silu, gate), up), counts);
  }

  /// Experts have no biases.
  TensorId mixture(TensorId x) {
    const Routing routing =
        route(project({.name = "router", .rows = model_.experts, .initial_deviation = model_.init_std}, x, kNoTensor));
    return sum_parts(combine(mlp(dispatch(x, routing), routing.counts), routing));
  }

  const ModelShape& model_;
};

Parameter table(const ModelShape& model, const std::string& name, int64_t rows, Split split) {
  return {.name = name, .rows = rows, .cols = model.hidden, .initial_deviation = model.init_std, .split = split};
}

/// Returns the token table.
TensorId write_embedding(Draft& draft) {
  const ModelShape& model = draft.scenario.model;
  UnitWriter writer(draft, draft.embedding);
  const TensorId tokens = writer.matrix(table(model, "embed", model.vocab, Split::rows));
  TensorId x = writer.sum_parts(writer.embed(tokens));
  if (model.arch == Arch::gpt) {
    x = writer.add_positions(x, writer.matrix(table(model, "positions", model.positions, Split::none)));
  }
  writer.pass_on(x);
  return tokens;
}

void write_head(Draft& draft, TensorId token_table) {
  const ModelShape& model = draft.scenario.model;
  UnitWriter writer(draft, draft.head);
  const TensorId x = writer.part_ways(writer.norm("final_norm", writer.take_input(), model.hidden));
  const TensorId weight = model.tied ? token_table : writer.matrix(table(model, "head", model.vocab, Split::rows));
  writer.loss(writer.linear("logits", x, weight));
}

}  // namespace

void write_model(Draft& draft) {
  const Scenario& scenario = draft.scenario;
  draft.stream = draft.add_tensor({.name = "hidden state",
                                   .rows = {scenario.plan.micro_batch, Symbol::seq},
                                   .cols = {scenario.model.hidden},
                                   .dtype = scenario.precision.dtype,
                                   .per_micro_batch = true});
  draft.totals = draft.add_tensor({.name = "step totals", .cols = {kTotalsColumns}, .owner = Owner::buffers});
  const TensorId token_table = write_embedding(draft);
  LayerWriter(draft).write();
  write_head(draft, token_table);
}

}  // namespace shardlab
