#include "training/compile/model/unit_writer.h"

#include <cmath>

namespace shardlab {

TensorId UnitWriter::activation(const std::string& name, Extent rows, Extent cols, DType dtype) {
  return draft_.add_tensor({.name = name,
                            .rows = rows,
                            .cols = cols,
                            .dtype = dtype,
                            .per_layer = unit_.per_layer(),
                            .per_micro_batch = true});
}

TensorId UnitWriter::activation_like(const std::string& name, TensorId x) {
  const Tensor& like = draft_.tensor(x);
  return activation(name, like.rows, like.cols, like.dtype);
}

TensorId UnitWriter::parameter(Parameter whole) {
  const bool is_vector = whole.is_vector;
  whole.is_frozen = !trains_ && !whole.is_adapter;
  whole.weight = draft_.add_tensor({.name = whole.name,
                                    .rows = {is_vector ? 1 : whole.rows},
                                    .cols = {is_vector ? whole.rows : whole.cols},
                                    .dtype = draft_.scenario.precision.dtype,
                                    .owner = Owner::weights,
                                    .per_layer = unit_.per_layer()});
  unit_.parameters.push_back(static_cast<int>(draft_.program.parameters.size()));
  return draft_.program.parameters.emplace_back(std::move(whole)).weight;
}

TensorId UnitWriter::vector(const std::string& name, int64_t length, double initial_value) {
  return parameter({.name = name, .rows = length, .cols = 1, .initial_mean = initial_value, .is_vector = true});
}

TensorId UnitWriter::append(const std::string& module, Op op) {
  op.module = scope_ + "." + module;
  const Op& added = unit_.forward.emplace_back(std::move(op));
  return added.outputs.empty() ? kNoTensor : added.outputs[0];
}

TensorId UnitWriter::take_input(TensorId state) {
  return append("input", {OpKind::move, {state}, {activation_like(unit_.name + " input", state)}});
}

void UnitWriter::pass_on(TensorId x, TensorId state) { append("output", {OpKind::move, {x}, {state}}); }

TensorId UnitWriter::copy_to_tensor_parallel(const std::string& module, TensorId x) {
  return append(module,
                {.kind = OpKind::move, .inputs = {x}, .outputs = {draft_.add_like(x, "")}, .group = Group::tensor});
}

TensorId UnitWriter::reduce_from_tensor_parallel(const std::string& module, TensorId x) {
  return append(module, collective(OpKind::all_reduce, Group::tensor, x, draft_.add_like(x, "")));
}

TensorId UnitWriter::matrix(Parameter whole) {
  whole.name += ".weight";
  return parameter(std::move(whole));
}

TensorId UnitWriter::embed(TensorId table) {
  const TensorId ids = append("embed", {OpKind::load_tokens, {}, {activation("tokens", tokens(), {1}, DType::int32)}});
  const Tensor& rows = draft_.tensor(table);
  return append("embed", {OpKind::embed, {ids, table}, {activation("embedded", tokens(), rows.cols, rows.dtype)}});
}

TensorId UnitWriter::add_positions(TensorId x, TensorId table, attr::Tile tile) {
  return append("positions",
                {OpKind::add_positions, {x, table}, {activation_like("embedded with positions", x)}, {}, tile});
}

TensorId UnitWriter::load_patches(Extent rows, int64_t values, attr::Tile tile) {
  const TensorId patches = activation("patches", rows, {values}, draft_.scenario.precision.dtype);
  return append("patches", {OpKind::load_patches, {}, {patches}, {}, tile});
}

TensorId UnitWriter::merge_patches(TensorId x, attr::Tile tile, int64_t merge) {
  const Scenario& scenario = draft_.scenario;
  const TensorId merged = activation("merged patches", {scenario.image_tokens(), Symbol::images}, {width_of(x) * merge},
                                     scenario.precision.dtype);
  return append("projector.merge", {OpKind::merge_patches, {x}, {merged}, {}, tile});
}

TensorId UnitWriter::place_images(TensorId text, TensorId features) {
  return append("images", {OpKind::place_images, {text, features}, {activation_like("embedded with images", text)}});
}

TensorId UnitWriter::norm(const std::string& name, TensorId x, int64_t width, const NormSpec& spec) {
  const TensorId stats = activation(name + " stats", draft_.tensor(x).rows, {2 * width_of(x) / width}, DType::fp32);
  const TensorId unit =
      append(name, {OpKind::norm, {x, kNoTensor, kNoTensor}, {activation_like(name + " unit", x), stats}, {}, spec});
  const TensorId y =
      append(name, {OpKind::multiply_row, {unit, vector(name + ".weight", width, 1)}, {activation_like(name, x)}});
  return spec.kind == kernels::NormKind::layer ? add_bias(name, y) : y;
}

TensorId UnitWriter::linear(const std::string& name, TensorId x, TensorId weight, TensorId counts) {
  const Tensor& input = draft_.tensor(x);
  return append(name, {.kind = OpKind::linear,
                       .inputs = {x, weight, kNoTensor},
                       .outputs = {activation(name, input.rows, draft_.tensor(weight).rows, input.dtype)},
                       .attributes = attr::Linear{},
                       .counts = counts});
}

/// As in peft, B starts at zero, and A with the variance of a Kaiming-uniform matrix.
TensorId UnitWriter::adapt(const Parameter& base, const Lora& lora, TensorId x, TensorId y, TensorId counts) {
  // A dropped input is the adapter's own copy. One in fp32 is among the framework's overheads.
  const FrameworkMemory& memory = draft_.scenario.framework.memory;
  if ((memory.copies_adapter_inputs || memory.adapter_dropout) && !draft_.style.fp32_adapters) {
    x = append(base.name + ".lora_input", {OpKind::cast, {x}, {activation_like(base.name + " adapter input", x)}});
  }
  const auto factor = [&](const char* suffix, TensorId input, Parameter weight) {
    weight.name = base.name + suffix;
    weight.experts = base.experts;
    weight.is_adapter = true;
    return linear(weight.name, input, matrix(weight), counts);
  };
  const bool splits_rows = base.split == Split::rows;
  const TensorId low_rank = factor(".lora_a", x,
                                   {.rows = lora.rank,
                                    .cols = base.cols,
                                    .initial_deviation = 1 / std::sqrt(3 * static_cast<double>(base.cols)),
                                    .split = splits_rows ? Split::none : base.split});
  const TensorId change = factor(".lora_b", low_rank,
                                 {.rows = base.rows,
                                  .cols = lora.rank,
                                  .split = splits_rows ? base.split : Split::none,
                                  .head_rows = base.head_rows});
  unit_.forward.back().attributes =
      attr::Linear{.scale = static_cast<float>(lora.alpha / static_cast<double>(lora.rank))};
  return add(base.name + ".lora_sum", base.name + " adapted", y, change);
}

TensorId UnitWriter::scale_columns(const std::string& name, TensorId x) {
  return append(name,
                {OpKind::multiply_row, {x, vector(name + ".weight", width_of(x), 1)}, {activation_like(name, x)}});
}

TensorId UnitWriter::add_bias(const std::string& name, TensorId x) {
  const TensorId bias = vector(name + ".bias", width_of(x), 0);
  return append(name, {OpKind::add_row, {x, bias}, {activation_like(name + " with bias", x)}});
}

TensorId UnitWriter::activate(kernels::Activation function, TensorId x) {
  return append("act", {OpKind::activation, {x}, {draft_.add_like(x, " activated")}, {}, attr::Activation{function}});
}

TensorId UnitWriter::rope(TensorId x, const attr::Rotary& rotary) {
  return append("rope", {OpKind::rope, {x}, {draft_.add_like(x, " rotated")}, {}, rotary});
}

TensorId UnitWriter::attend(TensorId q, TensorId k, TensorId v, attr::Attention attention) {
  const Extent rows = draft_.tensor(q).rows.times(width_of(q) / attention.head_dim);
  const Extent keys = attention.patch_group > 0 ? Extent{attention.patch_group} : Extent{1, Symbol::seq};
  const TensorId scores = activation("attention scores", rows, keys, draft_.tensor(q).dtype);
  attention.is_scaled = true;
  append("core", {OpKind::head_scores, {q, k}, {scores}, {}, attention});
  attention.is_scaled = false;
  const TensorId shares =
      append("core", {OpKind::softmax, {scores}, {activation_like("attention probabilities", scores)}, {}, attention});
  return append("core", {OpKind::head_mix, {shares, v}, {activation_like("attention output", q)}, {}, attention});
}

TensorId UnitWriter::add(const std::string& module, const std::string& name, TensorId a, TensorId b) {
  return append(module, {OpKind::add, {a, b}, {activation_like(name, a)}});
}

TensorId UnitWriter::multiply(const std::string& name, TensorId a, TensorId b) {
  return append("act", {OpKind::multiply, {a, b}, {activation_like(name, a)}});
}

Routing UnitWriter::route(TensorId logits, const Experts& experts) {
  const Extent choices{experts.top_k};
  const Routing routing{activation("expert shares", tokens(), choices, DType::fp32),
                        activation("expert slots", tokens(), choices, DType::int32),
                        activation("expert counts", {1}, {width_of(logits)}, DType::int32)};
  const TensorId chosen = activation("chosen experts", tokens(), choices, DType::int32);
  append("router", {OpKind::route,
                    {logits},
                    {routing.shares, chosen, routing.slots, routing.counts},
                    {},
                    attr::Router{experts.normalize_top_k}});
  append("router", {.kind = OpKind::read_counts, .counts = routing.counts});
  return routing;
}

TensorId UnitWriter::dispatch(TensorId x, const Routing& routing) {
  const Extent rows = tokens().times(width_of(routing.slots));
  const TensorId sorted = activation("tokens by expert", rows, {width_of(x)}, draft_.tensor(x).dtype);
  return append("dispatch", {OpKind::dispatch, {x, routing.slots}, {sorted}});
}

TensorId UnitWriter::combine(TensorId sorted, const Routing& routing) {
  const TensorId y = activation("combined experts", tokens(), {width_of(sorted)}, draft_.tensor(sorted).dtype);
  return append("combine", {OpKind::combine, {sorted, routing.shares, routing.slots}, {y}});
}

void UnitWriter::loss(TensorId logits, const Objective& objective) {
  if (draft_.tensor(logits).dtype != DType::fp32) {
    const TensorId wide = activation("fp32 logits", tokens(), draft_.tensor(logits).cols, DType::fp32);
    logits = append("loss", {OpKind::cast, {logits}, {wide}});
  }
  const TensorId targets =
      append("loss", {OpKind::load_targets, {}, {activation("targets", tokens(), {1}, DType::int32)}});
  for (const attr::Loss& root : objective.roots) {
    const TensorId stats = activation("logit stats", tokens(), {2}, DType::fp32);
    draft_.tensor(stats).is_unchecked = true;
    append("loss", {OpKind::logit_stats, {logits, targets}, {stats}, {}, root});
    append("loss", {OpKind::cross_entropy,
                    {stats},
                    {activation("log-sum-exp", tokens(), {1}, DType::fp32)},
                    {draft_.totals},
                    root});
  }
}

}  // namespace shardlab
