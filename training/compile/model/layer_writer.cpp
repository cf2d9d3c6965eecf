#include "training/compile/model/layer_writer.h"

#include <cmath>

#include "training/compile/model/unit_writer.h"

namespace shardlab {
namespace {

class LayerWriter : UnitWriter {
 public:
  LayerWriter(Draft& draft, Unit& unit, const LayerStyle& style, bool is_frozen)
      : UnitWriter(draft, unit),
        style_(style),
        init_std_(draft.scenario.model.init_std),
        lora_(is_frozen ? std::nullopt : draft.scenario.train.lora) {
    set_training(!is_frozen && !lora_);
  }

  void write(TensorId stream) {
    TensorId x = take_input(stream);
    x = join("attention residual", "attn_scale", attention(branch("attn_norm", x, style_.splits_attention)), x);
    const TensorId normed = branch("mlp_norm", x, style_.splits_mlp);
    const TensorId y = style_.experts > 0 ? mixture(normed) : finish("down", mlp(normed), style_.mlp_bias);
    pass_on(join("layer output", "mlp_scale", y, x), stream);
  }

 private:
  TensorId branch(const std::string& name, TensorId x, bool splits) {
    splits_ = splits;
    x = norm(name, x, style_.hidden, style_.centres);
    return splits ? part_ways(x) : x;
  }

  TensorId join(const std::string& name, const std::string& scale, TensorId y, TensorId x) {
    return add(name, style_.scales_branches ? scale_columns(scale, y) : y, x);
  }

  /// The adapters follow all the products of one input, which can then be fused. With `counts`, there is a matrix for
  /// each expert.
  std::vector<TensorId> project(std::vector<Parameter> weights, TensorId x, bool bias, TensorId counts = kNoTensor) {
    std::vector<TensorId> products;
    for (Parameter& weight : weights) {
      weight.cols = width_of(x);
      weight.experts = counts == kNoTensor ? 0 : style_.experts;
      if (!splits_) weight.split = Split::none;
      const TensorId y = linear(weight.name, x, matrix(weight), counts);
      products.push_back(bias ? add_bias(weight.name, y) : y);
    }
    for (std::size_t i = 0; lora_ && i < weights.size(); ++i) {
      if (lora_->targets.contains(weights[i].name)) products[i] = adapt(weights[i], *lora_, x, products[i], counts);
    }
    return products;
  }

  [[nodiscard]] Parameter widening(const char* name, int64_t rows, int64_t head_rows = 0) const {
    return {.name = name, .rows = rows, .initial_deviation = init_std_, .split = Split::rows, .head_rows = head_rows};
  }

  /// Starts smaller, as in GPT-2, so that the residual sum does not grow with depth.
  TensorId narrow(const std::string& name, TensorId x, TensorId counts = kNoTensor) {
    const double deviation = init_std_ / std::sqrt(2 * static_cast<double>(style_.depth));
    return project({{.name = name, .rows = style_.hidden, .initial_deviation = deviation, .split = Split::cols}}, x,
                   false, counts)[0];
  }

  /// The bias comes after the sum, so that it is added once.
  TensorId finish(const std::string& name, TensorId partial, bool bias) {
    const TensorId y = splits_ ? sum_parts(partial) : partial;
    return bias ? add_bias(name, y) : y;
  }

  TensorId attention(TensorId x) {
    const int64_t head = style_.head_dim;
    const std::vector<TensorId> qkv =
        project({widening("q", style_.heads * head, head), widening("k", style_.kv_heads * head, head),
                 widening("v", style_.kv_heads * head, head)},
                x, style_.qkv_bias);
    TensorId q = qkv[0];
    TensorId k = qkv[1];
    if (style_.qk_norm_width > 0) {
      q = norm("q_norm", q, style_.qk_norm_width, false);
      k = norm("k_norm", k, style_.qk_norm_width, false);
    }
    if (style_.rotates) {
      q = rope(q, style_.tile);
      k = rope(k, style_.tile);
    }
    return finish("out", narrow("out", attend(q, k, qkv[2], style_.window)), style_.out_bias);
  }

  /// Experts have no biases.
  TensorId mlp(TensorId x, TensorId counts = kNoTensor) {
    const bool bias = style_.mlp_bias && counts == kNoTensor;
    if (!style_.is_gated) {
      return narrow("down", activate(Nonlinearity::gelu, project({widening("up", style_.ffn)}, x, bias, counts)[0]),
                    counts);
    }
    const std::vector<TensorId> wide =
        project({widening("gate", style_.ffn), widening("up", style_.ffn)}, x, bias, counts);
    return narrow("down", multiply("gated", activate(Nonlinearity::silu, wide[0]), wide[1]), counts);
  }

  TensorId mixture(TensorId x) {
    const Routing routing =
        route(project({{.name = "router", .rows = style_.experts, .initial_deviation = init_std_}}, x, false)[0]);
    return sum_parts(combine(mlp(dispatch(x, routing), routing.counts), routing));
  }

  const LayerStyle& style_;
  double init_std_;
  std::optional<Lora> lora_;
  bool splits_ = true;  ///< the branch that is being written
};

}  // namespace

void write_layer(Draft& draft, Unit& unit, const LayerStyle& style, bool is_frozen) {
  LayerWriter(draft, unit, style, is_frozen).write(unit.role == UnitRole::layer ? draft.stream : draft.patch_stream);
}

}  // namespace shardlab
