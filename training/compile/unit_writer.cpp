#include "training/compile/unit_writer.h"

namespace shardlab {

TensorId UnitWriter::activation(const std::string& name, Extent rows, Extent cols, DType dtype) {
  return draft_.add_tensor({.name = name,
                            .rows = rows,
                            .cols = cols,
                            .dtype = dtype,
                            .per_layer = unit_.per_layer,
                            .per_micro_batch = true});
}

TensorId UnitWriter::activation_like(const std::string& name, TensorId x) {
  const Tensor& like = draft_.tensor(x);
  return activation(name, like.rows, like.cols, like.dtype);
}

TensorId UnitWriter::parameter(Parameter whole) {
  const bool is_vector = whole.cols == 1;
  whole.weight = draft_.add_tensor({.name = whole.name,
                                    .rows = {is_vector ? 1 : whole.rows},
                                    .cols = {is_vector ? whole.rows : whole.cols},
                                    .dtype = draft_.scenario.precision.dtype,
                                    .owner = Owner::weights,
                                    .per_layer = unit_.per_layer});
  unit_.parameters.push_back(static_cast<int>(draft_.program.parameters.size()));
  return draft_.program.parameters.emplace_back(std::move(whole)).weight;
}

TensorId UnitWriter::append(Op op) { return unit_.forward.emplace_back(std::move(op)).outputs[0]; }

TensorId UnitWriter::take_input() {
  return append({OpKind::move, {draft_.stream}, {activation_like(unit_.name + " input", draft_.stream)}});
}

void UnitWriter::pass_on(TensorId x) { append({OpKind::move, {x}, {draft_.stream}}); }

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

TensorId UnitWriter::add_positions(TensorId x, TensorId table) {
  return append({OpKind::add_positions, {x, table}, {activation_like("embedded with positions", x)}});
}

TensorId UnitWriter::norm(const std::string& name, TensorId x, int64_t width) {
  const TensorId stats = activation(name + " stats", draft_.tensor(x).rows, {2 * width_of(x) / width}, DType::fp32);
  const TensorId unit = append({OpKind::norm, {x, kNoTensor, kNoTensor}, {activation_like(name + " unit", x), stats}});
  const TensorId gain = parameter({.name = name + ".weight", .rows = width, .cols = 1, .initial_mean = 1});
  const TensorId y = append({OpKind::multiply_row, {unit, gain}, {activation_like(name, x)}});
  return draft_.scenario.model.arch == Arch::gpt ? add_bias(name, y) : y;
}

TensorId UnitWriter::linear(const std::string& name, TensorId x, TensorId weight, TensorId counts) {
  const Tensor& input = draft_.tensor(x);
  return append({.kind = OpKind::linear,
                 .inputs = {x, weight, kNoTensor},
                 .outputs = {activation(name, input.rows, draft_.tensor(weight).rows, input.dtype)},
                 .counts = counts});
}

TensorId UnitWriter::add_bias(const std::string& name, TensorId x) {
  const TensorId bias = parameter({.name = name + ".bias", .rows = width_of(x), .cols = 1});
  return append({OpKind::add_row, {x, bias}, {activation_like(name + " with bias", x)}});
}

TensorId UnitWriter::activate(Nonlinearity nonlinearity, TensorId x) {
  return append({.kind = OpKind::activation,
                 .inputs = {x},
                 .outputs = {draft_.add_like(x, " activated")},
                 .nonlinearity = nonlinearity});
}

TensorId UnitWriter::rope(TensorId x) { return append({OpKind::rope, {x}, {draft_.add_like(x, " rotated")}}); }

TensorId UnitWriter::attend(TensorId q, TensorId k, TensorId v) {
  const Extent rows = tokens().times(width_of(q) / draft_.program.head_dim);
  const TensorId scores = activation("attention scores", rows, {1, Symbol::seq}, draft_.tensor(q).dtype);
  append({.kind = OpKind::head_scores, .inputs = {q, k}, .outputs = {scores}, .scaled = true});
  const TensorId shares = append({OpKind::softmax, {scores}, {activation_like("attention probabilities", scores)}});
  return append({OpKind::head_mix, {shares, v}, {activation_like("attention output", q)}});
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
