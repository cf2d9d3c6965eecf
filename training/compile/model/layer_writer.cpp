// What all of a layer's blocks share: the residual stream, projections and their adapters.
#include "training/compile/model/layer_writer.h"

#include <cmath>

#include "core/errors.h"

namespace shardlab {

LayerWriter::LayerWriter(Draft& draft, Unit& unit, const LayerStack& stack, const LayerSpec& layer,
                         std::optional<Lora> lora, std::string scope)
    : UnitWriter(draft, unit, "layer"),
      stack_(stack),
      layer_(layer),
      weights_(weights_of(layer, stack.hidden)),
      tp_(draft.scenario.plan.tp),
      init_std_(draft.recipe.model.init_std),
      lora_(std::move(lora)),
      outer_scope_(std::move(scope)) {}

/// x + block(norm(x)). `prefix` starts the names of the norms and of the layer scale.
TensorId LayerWriter::residual(const std::string& name, const std::string& prefix, const auto& block, TensorId x) {
  is_split_ = true;
  TensorId y = norm(prefix + "_norm", x, stack_.hidden, layer_.norm);
  y = std::visit([&](const auto& spec) { return write(spec, y); }, block);
  if (layer_.has_output_norms) y = norm(prefix + "_out_norm", y, stack_.hidden, layer_.norm);
  y = dropout("dropout", y, rates().hidden);
  return add("residual", name, layer_.has_layer_scale ? scale_columns(prefix + "_scale", y) : y, x);
}

TensorId LayerWriter::write_blocks(TensorId x) {
  enter_scope("mixer");
  x = residual("attention residual", "attn", layer_.mixer, x);
  enter_scope("feed_forward");
  x = residual("layer output", "mlp", layer_.feed_forward, x);
  set_scope("layer");
  return x;
}

const WeightShape& LayerWriter::shape_of(const std::string& name) const {
  const auto found = std::ranges::find(weights_, name, &WeightShape::name);
  ensure(found != weights_.end(), "weights_of() does not list {}", name);
  return *found;
}

TensorId LayerWriter::enter_region(const std::string& module, TensorId x) {
  return is_split_ ? copy_to_tensor_parallel(module, x) : x;
}

TensorIds LayerWriter::replicated(const Names& names, TensorId x) {
  return project(names, x, {.initial_deviation = init_std_});
}

TensorIds LayerWriter::column_parallel(const Names& names, TensorId x, int64_t head_rows) {
  return project(names, x, {.initial_deviation = init_std_, .split = Split::rows, .head_rows = head_rows});
}

/// The weights start smaller, as in GPT-2, so that the residual sum does not grow with depth.
TensorId LayerWriter::row_parallel(const std::string& name, TensorId x) {
  const double deviation = init_std_ / std::sqrt(2 * static_cast<double>(stack_.depth()));
  return project({name}, x, {.initial_deviation = deviation, .split = Split::cols})[0];
}

/// A row-parallel bias comes after the sum, so that it is added once.
TensorId LayerWriter::reduce(const std::string& name, TensorId partial) {
  const TensorId y = is_split_ ? reduce_from_tensor_parallel(name, partial) : partial;
  return shape_of(name).has_bias ? add_bias(name, y) : y;
}

/// The adapters and the experts' biases follow all the products of one input, which can then be fused.
TensorIds LayerWriter::project(const Names& names, TensorId x, const Parameter& like) {
  std::vector<Parameter> matrices;
  TensorIds products;
  const TensorId counts = shape_of(names[0]).experts > 0 ? counts_ : kNoTensor;
  for (const std::string& name : names) {
    const WeightShape& shape = shape_of(name);
    Parameter& weight = matrices.emplace_back(like);
    std::tie(weight.name, weight.rows, weight.cols, weight.experts) =
        std::tie(name, shape.rows, shape.cols, shape.experts);
    if (!is_split_) weight.split = Split::none;
    const TensorId y = linear(name, x, matrix(weight), counts);
    products.push_back(shape.has_bias && like.split != Split::cols && counts == kNoTensor ? add_bias(name, y) : y);
  }
  TensorId low_rank = kNoTensor;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const WeightShape& shape = shape_of(names[i]);
    if (shape.has_bias && counts != kNoTensor)
      products[i] = add_expert_bias(shape.name, products[i], like.split == Split::cols);
    if (!lora_ || !lora_->targets.contains(shape.lora_target())) continue;
    if (shape.adapter == shape.name) low_rank = adapter_input(matrices[i], x, counts);
    products[i] = adapt(matrices[i], low_rank, products[i], counts);
  }
  return products;
}

/// The router weights an expert's output bias too, so that comes before the sum, and each rank adds its share.
TensorId LayerWriter::add_expert_bias(const std::string& name, TensorId x, bool is_partial_sum) {
  const TensorId bias = parameter(
      {.name = name + ".bias", .rows = width_of(x), .cols = 1, .experts = shape_of(name).experts, .is_vector = true});
  const double share = is_partial_sum ? 1.0 / draft_.program.mesh.size(Group::expert_tensor) : 1;
  return apply(
      name, name + " with bias",
      {.kind = OpKind::add_expert_row, .inputs = {x, bias}, .attributes = attr::Scalar{share}, .counts = counts_});
}

/// A x. As in peft, A starts with the variance of a Kaiming-uniform matrix.
TensorId LayerWriter::adapter_input(const Parameter& base, TensorId x, TensorId counts) {
  // A dropped input is the adapter's own copy. One in fp32 is among the framework's overheads.
  const FrameworkMemory& memory = draft_.scenario.framework.memory;
  // An expert's rows do not know which tokens they are, so they have no mask.
  if (lora_->dropout > 0 && counts == kNoTensor) {
    x = dropout(base.name + ".lora_input", x, lora_->dropout);
  } else if ((draft_.style.copies_adapter_inputs || memory.adapter_dropout || lora_->dropout > 0) &&
             !draft_.style.fp32_adapters) {
    x = apply(base.name + ".lora_input", base.name + " adapter input", {OpKind::cast, {x}});
  }
  const Parameter a{.name = base.name + ".lora_a",
                    .rows = lora_->rank,
                    .cols = base.cols,
                    .initial_deviation = 1 / std::sqrt(3 * static_cast<double>(base.cols)),
                    .split = base.split == Split::rows ? Split::none : base.split,
                    .experts = base.experts,
                    .is_adapter = true};
  return linear(a.name, x, matrix(a), counts);
}

/// y + (alpha / rank) B A x. B starts at zero.
TensorId LayerWriter::adapt(const Parameter& base, TensorId low_rank, TensorId y, TensorId counts) {
  const Parameter b{.name = base.name + ".lora_b",
                    .rows = base.rows,
                    .cols = lora_->rank,
                    .split = base.split == Split::rows ? base.split : Split::none,
                    .head_rows = base.head_rows,
                    .experts = base.experts,
                    .is_adapter = true};
  const TensorId change = linear(b.name, low_rank, matrix(b), counts);
  unit_.forward.back().attributes =
      attr::Linear{.scale = static_cast<float>(lora_->alpha / static_cast<double>(lora_->rank))};
  return add(base.name + ".lora_sum", base.name + " adapted", y, change);
}

namespace {

/// Under deepstack, a tower's layer also makes features, and one of the language model adds them to its output.
void write_layer(Draft& draft, Unit& unit, const LayerStack& stack, const LayerSpec& layer, bool is_frozen) {
  const std::optional<Lora> lora = is_frozen ? std::nullopt : draft.scenario.train.lora;
  LayerWriter writer(draft, unit, stack, layer, lora);
  writer.set_training(!is_frozen && !lora);
  const bool is_tower = unit.role == UnitRole::vision_layer;
  const TensorId state = is_tower ? draft.patch_state : draft.hidden_state;
  TensorId x = writer.take_input(state);
  TensorId features = layer.deepstack < 0 ? kNoTensor : draft.deepstack[layer.deepstack].values;
  if (features != kNoTensor && !is_tower) features = writer.take_input(features);
  x = writer.write_blocks(x);
  if (features != kNoTensor && is_tower) {
    writer.pass_on(write_projector(draft, writer, x, false), features);
    draft.deepstack[layer.deepstack].wants_gradient = draft.trains(unit);
  } else if (features != kNoTensor) {
    // A rank that has only some of the tokens finds only their part of the gradient.
    if (draft.scenario.plan.sp) features = writer.copy_to_tensor_parallel("deepstack", features);
    x = writer.apply("deepstack", "layer output with features", {OpKind::add_images, {x, features}});
  }
  writer.pass_on(x, state);
}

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
    if (!unit.layers.empty())
      write_layer(draft, draft.units.emplace_back(std::move(unit)), stack, stack.kinds[kind], is_frozen);
  }
}

TensorId write_mtp_layer(Draft& draft, const std::string& parameter_scope, bool trains, TensorId x) {
  const Model& model = draft.recipe.model;
  LayerWriter writer(draft, draft.head(), model.layers, model.last_layer(), std::nullopt, "mtp_layer.");
  writer.set_training(trains);
  writer.set_parameter_scope(parameter_scope);
  return writer.write_blocks(x);
}

}  // namespace shardlab
