// The blocks that work on each token alone: an MLP, and experts with their router.
#include "training/compile/model/layer_writer.h"

namespace shardlab {

TensorId LayerWriter::write(const Mlp& mlp, TensorId x) {
  is_split_ = mlp.width % tp_ == 0;
  return reduce("down", unreduced(mlp, enter_region("input", x)));
}

TensorId LayerWriter::write(const Experts& experts, TensorId x) {
  const TensorId routed = routed_experts(experts, x);
  if (experts.shared_width == 0) return routed;
  enter_scope("feed_forward.shared");
  TensorId shared = reduce("shared_down", unreduced(experts.shared(), enter_region("input", x), "shared_"));
  enter_scope("feed_forward");
  if (experts.has_shared_gate) {
    const TensorId gate = activate(kernels::Activation::sigmoid, replicated({"shared_switch"}, x)[0], "shared_switch");
    shared = apply("shared_switch", "gated shared expert", {OpKind::multiply_column, {shared, gate}});
  }
  return add("shared_sum", "all experts", routed, shared);
}

TensorId LayerWriter::unreduced(const Mlp& mlp, TensorId x, const std::string& prefix) {
  return row_parallel(prefix + "down", activated(mlp, x, prefix));
}

TensorId LayerWriter::activated(const Mlp& mlp, TensorId x, const std::string& prefix) {
  if (!mlp.is_gated) return activate(mlp.activation, column_parallel({prefix + "up"}, x)[0]);
  const TensorIds wide = column_parallel({prefix + "gate", prefix + "up"}, x);
  if (mlp.limit > 0) return apply("act", "gated", {OpKind::clamped_swiglu, wide, {}, {}, attr::Scalar{mlp.limit}});
  return multiply("gated", activate(mlp.activation, wide[0]), wide[1]);
}

TensorId LayerWriter::routed_experts(const Experts& experts, TensorId x) {
  const Group ranks = draft_.expert_tensor_group();
  x = copy_to_tensor_parallel("input", x, ranks);
  const TensorId logits = replicated({"router"}, x)[0];
  const Extent choices{experts.top_k};
  const TensorId shares = activation("expert shares", tokens(), choices, DType::fp32);
  const TensorId slots = activation("expert slots", tokens(), choices, DType::int32);
  counts_ = activation("expert counts", {1}, {experts.count}, DType::int32);
  const TensorId chosen = activation("chosen experts", tokens(), choices, DType::int32);
  const attr::Router router{experts.normalize_top_k, experts.router, experts.top_k};
  Op route{OpKind::route, {logits}, {shares, chosen, slots, counts_}, {}, router};
  TensorId bias = kNoTensor;
  if (experts.router.has_selection_bias) {
    bias = route.inputs.emplace_back(parameter(
        {.name = "selection_bias.weight", .rows = experts.count, .cols = 1, .is_vector = true, .is_buffer = true}));
  }
  append("router", std::move(route));
  append("router", {.kind = OpKind::read_counts, .counts = counts_});
  balance(router, logits, chosen, bias);

  const DType dtype = draft_.tensor(x).dtype;
  const TensorId sorted = activation("tokens by expert", tokens().times(experts.top_k), {stack_.hidden}, dtype);
  // A bias on the output would miss a share that came before it.
  const bool weighs_activation =
      draft_.scenario.framework.memory.expert_shares != ExpertShares::output && !draft_.scenario.model.mlp_bias;
  TensorId sorted_shares = kNoTensor;
  if (weighs_activation) {
    sorted_shares = activation("shares by expert", tokens().times(experts.top_k), {1}, DType::fp32);
    append("dispatch", {OpKind::sort_shares, {shares, slots}, {sorted_shares}});
  }
  append("dispatch", {OpKind::dispatch, {x, slots}, {sorted}});
  enter_scope("feed_forward.experts");
  TensorId inner = activated(experts.expert, sorted, "");
  if (weighs_activation) inner = apply("act", "weighted", {OpKind::multiply_column, {inner, sorted_shares}});
  const TensorId results = row_parallel("down", inner);
  enter_scope("feed_forward");
  const TensorId y = activation("combined experts", tokens(), {stack_.hidden}, dtype);
  append("combine", {OpKind::combine, {results, weighs_activation ? kNoTensor : shares, slots}, {y}});
  return reduce_from_tensor_parallel("combine", y, ranks);
}

/// The two ways to even out the loads: a loss, and a bias that moves after each step.
void LayerWriter::balance(const attr::Router& router, TensorId logits, TensorId chosen, TensorId bias) {
  const Train& train = draft_.scenario.train;
  const bool moves_bias = bias != kNoTensor && train.router_bias_rate > 0 && !draft_.parameter_of(bias)->is_frozen;
  if (train.balance_loss == 0 && !moves_bias) return;
  const TensorId loads =
      activation("expert loads", {draft_.scenario.micro_batch_sequences()}, {width_of(logits)}, DType::fp32);
  append("balance", {OpKind::count_loads, {logits, chosen}, {loads}, {}, router});
  if (train.balance_loss > 0) append("balance", {OpKind::balance_loss, {logits, loads}, {}, {draft_.totals}, router});
  if (moves_bias) append("balance", {OpKind::watch_loads, {loads, bias}});
}

}  // namespace shardlab
