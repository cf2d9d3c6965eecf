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

TensorId UnitWriter::append(Op op) { return unit_.forward.emplace_back(std::move(op)).outputs[0]; }

TensorId UnitWriter::take_input(TensorId stream) {
  return append({OpKind::move, {stream}, {activation_like(unit_.name + " input", stream)}});
}

void UnitWriter::pass_on(TensorId x, TensorId stream) { append({OpKind::move, {x}, {stream}}); }

TensorId UnitWriter::part_ways(TensorId x) {
  return append({.kind = OpKind::move, .inputs = {x}, .outputs = {draft_.add_like(x, "")}, .group = Group::tensor});
}

TensorId UnitWriter::sum_parts(TensorId x) {
  return append(collective(OpKind::all_reduce, Group::tensor, x, draft_.add_like(x, "")));
}

TensorId UnitWriter::matrix(Parameter whole) {
  whole.name += ".weight";
  return parameter(std::move(whole));
}

TensorId UnitWriter::embed(TensorId table) {
  const TensorId ids = append({OpKind::load_tokens, {}, {activation("tokens", tokens(), {1}, DType::int32)}});
  const Tensor& rows = draft_.tensor(table);
  return append({OpKind::embed, {ids, table}, {activation("embedded", tokens(), rows.cols, rows.dtype)}});
}

TensorId UnitWriter::add_positions(TensorId x, TensorId table, PatchRuns runs) {
  return append({.kind = OpKind::add_positions,
                 .inputs = {x, table},
                 .outputs = {activation_like("embedded with positions", x)},
                 .runs = runs});
}

TensorId UnitWriter::load_patches(Extent rows, int64_t values, PatchRuns runs) {
  const TensorId patches = activation("patches", rows, {values}, draft_.scenario.precision.dtype);
  return append({.kind = OpKind::load_patches, .outputs = {patches}, .runs = runs});
}

TensorId UnitWriter::merge_patches(TensorId x, PatchRuns runs) {
  const Scenario& scenario = draft_.scenario;
  const TensorId merged = activation("merged patches", {scenario.image_tokens(), Symbol::images},
                                     {width_of(x) * scenario.model.vision->merge}, scenario.precision.dtype);
  return append({.kind = OpKind::merge_patches, .inputs = {x}, .outputs = {merged}, .runs = runs});
}

TensorId UnitWriter::place_images(TensorId text, TensorId features) {
  return append({OpKind::place_images, {text, features}, {activation_like("embedded with images", text)}});
}

TensorId UnitWriter::norm(const std::string& name, TensorId x, int64_t width, bool centres) {
  const TensorId stats = activation(name + " stats", draft_.tensor(x).rows, {2 * width_of(x) / width}, DType::fp32);
  const TensorId unit = append({.kind = OpKind::norm,
                                .inputs = {x, kNoTensor, kNoTensor},
                                .outputs = {activation_like(name + " unit", x), stats},
                                .centres = centres});
  const TensorId y =
      append({OpKind::multiply_row, {unit, vector(name + ".weight", width, 1)}, {activation_like(name, x)}});
  return centres ? add_bias(name, y) : y;
}

TensorId UnitWriter::linear(const std::string& name, TensorId x, TensorId weight, TensorId counts) {
  const Tensor& input = draft_.tensor(x);
  return append({.kind = OpKind::linear,
                 .inputs = {x, weight, kNoTensor},
                 .outputs = {activation(name, input.rows, draft_.tensor(weight).rows, input.dtype)},
                 .counts = counts});
}

/// As in peft, B starts at zero, and A with the variance of a Kaiming-uniform matrix.
TensorId UnitWriter::adapt(const Parameter& base, const Lora& lora, TensorId x, TensorId y, TensorId counts) {
  const std::size_t first_op = unit_.forward.size();
  // A dropped input is the adapter's own copy. One in fp32 is among the framework's overheads.
  const FrameworkMemory& quirks = draft_.scenario.framework.memory;
  if ((quirks.copies_adapter_inputs || quirks.adapter_dropout) && !draft_.style.fp32_adapters) {
    x = append({OpKind::cast, {x}, {activation_like(base.name + " adapter input", x)}});
  }
  const auto factor = [&](const char* suffix, TensorId input, Parameter weight) {
    weight.name = base.name + suffix;
    weight.experts = base.experts;
    weight.is_adapter = true;
    return linear(weight.name, input, matrix(weight), counts);
  };
  const bool splits_rows = base.split == Split::rows;
  const TensorId narrow = factor(".lora_a", x,
                                 {.rows = lora.rank,
                                  .cols = base.cols,
                                  .initial_deviation = 1 / std::sqrt(3 * static_cast<double>(base.cols)),
                                  .split = splits_rows ? Split::none : base.split});
  const TensorId change = factor(".lora_b", narrow,
                                 {.rows = base.rows,
                                  .cols = lora.rank,
                                  .split = splits_rows ? base.split : Split::none,
                                  .head_rows = base.head_rows});
  unit_.forward.back().factor = static_cast<float>(lora.alpha / static_cast<double>(lora.rank));
  const TensorId sum = add(base.name + " adapted", y, change);
  for (std::size_t i = first_op; i < unit_.forward.size(); ++i) unit_.forward[i].in_adapter = true;
  return sum;
}

TensorId UnitWriter::scale_columns(const std::string& name, TensorId x) {
  return append({OpKind::multiply_row, {x, vector(name + ".weight", width_of(x), 1)}, {activation_like(name, x)}});
}

TensorId UnitWriter::add_bias(const std::string& name, TensorId x) {
  const TensorId bias = vector(name + ".bias", width_of(x), 0);
  return append({OpKind::add_row, {x, bias}, {activation_like(name + " with bias", x)}});
}

TensorId UnitWriter::activate(Nonlinearity nonlinearity, TensorId x) {
  return append({.kind = OpKind::activation,
                 .inputs = {x},
                 .outputs = {draft_.add_like(x, " activated")},
                 .nonlinearity = nonlinearity});
}

TensorId UnitWriter::rope(TensorId x, PatchRuns runs) {
  return append({.kind = OpKind::rope, .inputs = {x}, .outputs = {draft_.add_like(x, " rotated")}, .runs = runs});
}

TensorId UnitWriter::attend(TensorId q, TensorId k, TensorId v, PatchRuns runs) {
  Op product{.kind = OpKind::head_scores, .inputs = {q, k}, .scaled = true, .runs = runs};
  const Extent rows = draft_.tensor(q).rows.times(width_of(q) / draft_.program.head_dim_of(product));
  const Extent keys = runs.rows > 0 ? Extent{runs.rows} : Extent{1, Symbol::seq};
  product.outputs = {activation("attention scores", rows, keys, draft_.tensor(q).dtype)};
  const TensorId scores = append(std::move(product));
  const TensorId shares = append({.kind = OpKind::softmax,
                                  .inputs = {scores},
                                  .outputs = {activation_like("attention probabilities", scores)},
                                  .runs = runs});
  return append({.kind = OpKind::head_mix,
                 .inputs = {shares, v},
                 .outputs = {activation_like("attention output", q)},
                 .runs = runs});
}

TensorId UnitWriter::add(const std::string& name, TensorId a, TensorId b) {
  return append({OpKind::add, {a, b}, {activation_like(name, a)}});
}

TensorId UnitWriter::multiply(const std::string& name, TensorId a, TensorId b) {
  return append({OpKind::multiply, {a, b}, {activation_like(name, a)}});
}

Routing UnitWriter::route(TensorId logits) {
  const Extent choices{draft_.scenario.model.top_k};
  const Routing routing{activation("expert shares", tokens(), choices, DType::fp32),
                        activation("expert slots", tokens(), choices, DType::int32),
                        activation("expert counts", {1}, {width_of(logits)}, DType::int32)};
  const TensorId experts = activation("chosen experts", tokens(), choices, DType::int32);
  append({OpKind::route, {logits}, {routing.shares, experts, routing.slots, routing.counts}});
  unit_.forward.push_back({.kind = OpKind::read_counts, .counts = routing.counts});
  return routing;
}

TensorId UnitWriter::dispatch(TensorId x, const Routing& routing) {
  const Extent rows = tokens().times(width_of(routing.slots));
  const TensorId sorted = activation("tokens by expert", rows, {width_of(x)}, draft_.tensor(x).dtype);
  return append({OpKind::dispatch, {x, routing.slots}, {sorted}});
}

TensorId UnitWriter::combine(TensorId sorted, const Routing& routing) {
  const TensorId y = activation("combined experts", tokens(), {width_of(sorted)}, draft_.tensor(sorted).dtype);
  return append({OpKind::combine, {sorted, routing.shares, routing.slots}, {y}});
}

void UnitWriter::loss(TensorId logits) {
  if (draft_.tensor(logits).dtype != DType::fp32) {
    const TensorId wide = activation("fp32 logits", tokens(), draft_.tensor(logits).cols, DType::fp32);
    logits = append({OpKind::cast, {logits}, {wide}});
  }
  const TensorId targets = append({OpKind::load_targets, {}, {activation("targets", tokens(), {1}, DType::int32)}});
  const TensorId stats =
      append({OpKind::logit_stats, {logits, targets}, {activation("logit stats", tokens(), {2}, DType::fp32)}});
  draft_.tensor(stats).is_unchecked = true;
  append({OpKind::cross_entropy, {stats}, {activation("log-sum-exp", tokens(), {1}, DType::fp32)}, {draft_.totals}});
}

}  // namespace shardlab
