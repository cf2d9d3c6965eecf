// A pre-norm transformer layer, of the language model or of a vision tower. Each block has a write() of its own.
#include <cmath>

#include "core/errors.h"
#include "io/document.h"
#include "training/compile/model/unit_writer.h"

namespace shardlab {
namespace {

class LayerWriter : UnitWriter {
 public:
  LayerWriter(Draft& draft, Unit& unit, const LayerStack& stack, const LayerSpec& layer, bool is_frozen)
      : UnitWriter(draft, unit, "layer"),
        stack_(stack),
        layer_(layer),
        weights_(weights_of(layer, stack.hidden)),
        tp_(draft.scenario.plan.tp),
        init_std_(draft.recipe.model.init_std),
        lora_(is_frozen ? std::nullopt : draft.scenario.train.lora) {
    set_training(!is_frozen && !lora_);
  }

  void write_layer(TensorId state) {
    TensorId x = take_input(state);
    set_scope("mixer");
    x = residual("attention residual", "attn", layer_.mixer, x);
    set_scope("feed_forward");
    x = residual("layer output", "mlp", layer_.feed_forward, x);
    set_scope("layer");
    pass_on(x, state);
  }

 private:
  /// x + block(norm(x)). `prefix` starts the names of the norm and of the layer scale.
  TensorId residual(const std::string& name, const std::string& prefix, const auto& block, TensorId x) {
    is_split_ = std::visit([&](const auto& spec) { return can_split(spec); }, block);
    TensorId y = norm(prefix + "_norm", x, stack_.hidden, layer_.norm);
    if (is_split_) y = copy_to_tensor_parallel("input", y);
    y = std::visit([&](const auto& spec) { return write(spec, y); }, block);
    return add("residual", name, layer_.has_layer_scale ? scale_columns(prefix + "_scale", y) : y, x);
  }

  /// Where the tensor ranks cannot share a block, each runs all of it. Only a tower's blocks come to that.
  [[nodiscard]] bool can_split(const GroupedAttention& attention) const {
    return attention.heads % tp_ == 0 && attention.qk_norm_width <= attention.head_dim;
  }
  [[nodiscard]] bool can_split(const Mlp& mlp) const { return mlp.width % tp_ == 0; }
  [[nodiscard]] bool can_split(const Experts& experts) const { return can_split(experts.expert); }

  TensorId write(const GroupedAttention& attention, TensorId x) {
    const std::vector<TensorId> qkv = column_parallel({"q", "k", "v"}, x, attention.head_dim);
    TensorId q = qkv[0];
    TensorId k = qkv[1];
    if (attention.qk_norm_width > 0) {
      q = norm("q_norm", q, attention.qk_norm_width, {kernels::NormKind::rms, layer_.norm.eps});
      k = norm("k_norm", k, attention.qk_norm_width, {kernels::NormKind::rms, layer_.norm.eps});
    }
    if (attention.rope) {
      q = rope(q, {*attention.rope, attention.head_dim, attention.tile_rows});
      k = rope(k, {*attention.rope, attention.head_dim, attention.tile_rows});
    }
    const TensorId mixed = attend(q, k, qkv[2], {attention.head_dim, attention.window, attention.patch_group});
    return reduce("out", row_parallel("out", mixed));
  }

  TensorId write(const Mlp& mlp, TensorId x) { return reduce("down", unreduced(mlp, x)); }

  TensorId write(const Experts& experts, TensorId x) {
    const Routing routing = route(project({"router"}, x, {.initial_deviation = init_std_})[0], experts);
    x = dispatch(x, routing);
    set_scope("feed_forward.experts");
    counts_ = routing.counts;
    x = unreduced(experts.expert, x);
    set_scope("feed_forward");
    x = combine(x, routing);
    return is_split_ ? reduce_from_tensor_parallel("combine", x) : x;
  }

  TensorId unreduced(const Mlp& mlp, TensorId x) {
    if (!mlp.is_gated) return row_parallel("down", activate(mlp.activation, column_parallel({"up"}, x)[0]));
    const std::vector<TensorId> wide = column_parallel({"gate", "up"}, x);
    return row_parallel("down", multiply("gated", activate(mlp.activation, wide[0]), wide[1]));
  }

  [[nodiscard]] const WeightShape& shape_of(const std::string& name) const {
    const auto found = std::ranges::find(weights_, name, &WeightShape::name);
    ensure(found != weights_.end(), "weights_of() does not list {}", name);
    return *found;
  }

  std::vector<TensorId> column_parallel(const Names& names, TensorId x, int64_t head_rows = 0) {
    return project(names, x, {.initial_deviation = init_std_, .split = Split::rows, .head_rows = head_rows});
  }

  /// The weights start smaller, as in GPT-2, so that the residual sum does not grow with depth.
  TensorId row_parallel(const std::string& name, TensorId x) {
    const double deviation = init_std_ / std::sqrt(2 * static_cast<double>(stack_.depth()));
    return project({name}, x, {.initial_deviation = deviation, .split = Split::cols})[0];
  }

  /// A row-parallel bias comes after the sum, so that it is added once.
  TensorId reduce(const std::string& name, TensorId partial) {
    const TensorId y = is_split_ ? reduce_from_tensor_parallel(name, partial) : partial;
    return shape_of(name).has_bias ? add_bias(name, y) : y;
  }

  /// The adapters follow all the products of one input, which can then be fused.
  std::vector<TensorId> project(const Names& names, TensorId x, const Parameter& like) {
    std::vector<Parameter> matrices;
    std::vector<TensorId> products;
    const TensorId counts = shape_of(names[0]).experts > 0 ? counts_ : kNoTensor;
    for (const std::string& name : names) {
      const WeightShape& shape = shape_of(name);
      ensure(!shape.has_bias || shape.experts == 0, "experts have no biases");
      Parameter& weight = matrices.emplace_back(like);
      std::tie(weight.name, weight.rows, weight.cols, weight.experts) =
          std::tie(name, shape.rows, shape.cols, shape.experts);
      if (!is_split_) weight.split = Split::none;
      const TensorId y = linear(name, x, matrix(weight), counts);
      products.push_back(shape.has_bias && like.split != Split::cols ? add_bias(name, y) : y);
    }
    for (std::size_t i = 0; lora_ && i < names.size(); ++i) {
      if (lora_->targets.contains(names[i])) products[i] = adapt(matrices[i], *lora_, x, products[i], counts);
    }
    return products;
  }

  const LayerStack& stack_;
  const LayerSpec& layer_;
  std::vector<WeightShape> weights_;
  int tp_;
  double init_std_;
  std::optional<Lora> lora_;
  bool is_split_ = true;         ///< the block that is being written, over the tensor ranks
  TensorId counts_ = kNoTensor;  ///< of the tokens that each expert takes
};

}  // namespace

void write_layers(Draft& draft, const LayerStack& stack, const Unit& like, bool is_frozen,
                  const std::function<bool(int layer)>& is_chosen) {
  const bool is_tower = like.role == UnitRole::vision_layer;
  for (std::size_t kind = 0; kind < stack.kinds.size(); ++kind) {
    Unit unit = like;
    unit.name += stack.kinds[kind].name;
    for (int layer = 0; layer < stack.depth(); ++layer) {
      if (stack.kind_of_layer[layer] != kind || !is_chosen(layer)) continue;
      unit.layers.push_back(layer + (is_tower ? draft.program.language_layers : 0));
    }
    if (unit.layers.empty()) continue;
    LayerWriter(draft, draft.units.emplace_back(std::move(unit)), stack, stack.kinds[kind], is_frozen)
        .write_layer(is_tower ? draft.patch_state : draft.hidden_state);
  }
}

}  // namespace shardlab
