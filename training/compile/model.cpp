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
    x = add("attention residual", attention(norm("attn_norm", x, model_.hidden)), x);
    x = add("layer output", mlp(norm("mlp_norm", x, model_.hidden)), x);
    pass_on(x);
  }

 private:
  TensorId widen(const std::string& name, TensorId x, int64_t width, bool bias) {
    const TensorId y = linear(name, x, matrix(name, width, model_.hidden, model_.init_std));
    return bias ? add_bias(name, y) : y;
  }

  /// Starts smaller, as in GPT-2, so that the residual sum does not grow with depth.
  TensorId narrow(const std::string& name, TensorId x, bool bias) {
    const double deviation = model_.init_std / std::sqrt(2 * static_cast<double>(model_.layers));
    const TensorId y = linear(name, x, matrix(name, model_.hidden, width_of(x), deviation));
    return bias ? add_bias(name, y) : y;
  }

  TensorId attention(TensorId x) {
    TensorId q = widen("q", x, model_.heads * model_.head_dim, model_.qkv_bias);
    TensorId k = widen("k", x, model_.kv_heads * model_.head_dim, model_.qkv_bias);
    const TensorId v = widen("v", x, model_.kv_heads * model_.head_dim, model_.qkv_bias);
    if (model_.qk_norm) {
      q = norm("q_norm", q, model_.head_dim);
      k = norm("k_norm", k, model_.head_dim);
    }
    if (model_.arch == Arch::llama) {
      q = rope(q);
      k = rope(k);
    }
    return narrow("out", attend(q, k, v), model_.attention_out_bias);
  }

  TensorId mlp(TensorId x) {
    if (model_.arch == Arch::gpt) {
      return narrow("down", activate(Nonlinearity::gelu, widen("up", x, model_.ffn, model_.mlp_bias)), model_.mlp_bias);
    }
    const TensorId gate = widen("gate", x, model_.ffn, model_.mlp_bias);
    const TensorId up = widen("up", x, model_.ffn, model_.mlp_bias);
    return narrow("down", multiply("gated", activate(Nonlinearity::silu, gate), up), model_.mlp_bias);
  }

  const ModelShape& model_;
};

/// Returns the token table.
TensorId write_embedding(Draft& draft) {
  const ModelShape& model = draft.scenario.model;
  UnitWriter writer(draft, draft.embedding);
  const TensorId table = writer.matrix("embed", model.vocab, model.hidden, model.init_std);
  TensorId x = writer.embed(table);
  if (model.arch == Arch::gpt) {
    x = writer.add_positions(x, writer.matrix("positions", model.positions, model.hidden, model.init_std));
  }
  writer.pass_on(x);
  return table;
}

void write_head(Draft& draft, TensorId token_table) {
  const ModelShape& model = draft.scenario.model;
  UnitWriter writer(draft, draft.head);
  const TensorId x = writer.norm("final_norm", writer.take_input(), model.hidden);
  const TensorId table = model.tied ? token_table : writer.matrix("head", model.vocab, model.hidden, model.init_std);
  writer.loss(writer.linear("logits", x, table));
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
