// Reverse-mode differentiation. An input's gradient and a weight's are always separate ops, so that a schedule can
// defer the second.
#include <algorithm>
#include <map>
#include <ranges>

#include "core/errors.h"
#include "core/units.h"
#include "kernels/delta_rule.h"
#include "training/compile/passes.h"

namespace shardlab {
namespace {

class BackwardWriter {
 public:
  BackwardWriter(Draft& draft, Unit& unit) : draft_(draft), unit_(unit) {}

  void write() {
    mark_wanted();
    if (!wanted_.contains(result())) return drop_output_gradient();
    for (const Op& op : std::views::reverse(unit_.forward)) {
      forward_ = &op;
      if (!op.is_in("unused") && (op.outputs.empty() || wanted_.contains(op.outputs[0]))) apply_rule(op);
    }
  }

 private:
  /// What the unit passes on, or the head's last loss. A framework's overheads may follow that.
  [[nodiscard]] TensorId result() const {
    const auto ends = [](const Op& op) {
      return op.kind == OpKind::move || op.kind == OpKind::cross_entropy || op.kind == OpKind::compare_pairs;
    };
    const Op& last = *std::find_if(unit_.forward.rbegin(), unit_.forward.rend(), ends);
    return last.outputs.empty() ? last.inputs[0] : last.outputs[0];
  }

  /// A gradient is wanted only for what depends on a weight that trains.
  void mark_wanted() {
    for (const Parameter& parameter : draft_.program.parameters) {
      if (!parameter.is_frozen && !parameter.is_buffer) wanted_.insert(parameter.weight);
    }
    const auto is_wanted = [&](TensorId id) {
      if (id == kNoTensor || !draft_.passes_between_units(id)) return wanted_.contains(id);
      const ImageFeatures* features = draft_.features_of(id);
      return features != nullptr ? features->wants_gradient : unit_.wants_input_gradient;
    };
    for (const Op& op : unit_.forward) {
      if (op.kind != OpKind::count_loads && std::ranges::any_of(op.inputs, is_wanted))
        wanted_.insert(op.outputs.begin(), op.outputs.end());
    }
  }

  /// A layer with no backward pass leaves the hidden state's gradient alone, and the unit that first made that state
  /// frees it.
  void drop_output_gradient() {
    const bool arrives = unit_.role == UnitRole::embedding ||
                         (unit_.role == UnitRole::vision_stem && draft_.units[1].wants_input_gradient);
    if (arrives) emit({OpKind::release, {hidden_gradient(result())}});
  }

  [[nodiscard]] TensorId hidden_gradient(TensorId state) const {
    if (const ImageFeatures* features = draft_.features_of(state)) return features->gradient;
    return state == draft_.hidden_state ? draft_.hidden_gradient : draft_.patch_state_gradient;
  }

  void apply_rule(const Op& op) {
    switch (op.kind) {
      case OpKind::read_counts: return;
      case OpKind::all_reduce: return contribute(op.inputs[0], gradient(op));
      case OpKind::all_gather: return exchange(op, OpKind::reduce_scatter);
      case OpKind::reduce_scatter: return exchange(op, OpKind::all_gather);
      case OpKind::all_to_all: return exchange(op, OpKind::all_to_all);
      case OpKind::transpose:
        return flow_to(op.inputs[0],
                       {op.kind,
                        {gradient(op)},
                        {},
                        {},
                        attr::Transpose{op.get<attr::Transpose>().inner, op.get<attr::Transpose>().outer}});
      case OpKind::route:
        return flow_to(op.inputs[0], {OpKind::route_backward, {gradient(op), op.inputs[0], op.outputs[1]}});
      case OpKind::dispatch:
        return flow_to(
            op.inputs[0],
            {.kind = OpKind::combine, .inputs = {gradient(op), kNoTensor, op.inputs[1]}, .counts = op.counts});
      case OpKind::sort_shares:
        return flow_to(op.inputs[0],
                       {.kind = OpKind::unsort_shares, .inputs = {gradient(op), op.inputs[1]}, .counts = op.counts});
      case OpKind::combine:
        if (op.inputs[1] == kNoTensor) {
          return flow_to(op.inputs[0],
                         {.kind = OpKind::dispatch, .inputs = {gradient(op), op.inputs[2]}, .counts = op.counts});
        }
        return flow_to({op.inputs[0], op.inputs[1]},
                       {.kind = OpKind::combine_backward,
                        .inputs = {gradient(op), op.inputs[0], op.inputs[1], op.inputs[2]},
                        .counts = op.counts});
      case OpKind::wait: return emit(op);
      case OpKind::overhead: return overhead(op);
      case OpKind::move: return move(op);
      case OpKind::cast:
      case OpKind::scale:
      case OpKind::dropout:
      case OpKind::drop_scores:
      case OpKind::clear_class_rows: return flow_to(op.inputs[0], {op.kind, {gradient(op)}});
      case OpKind::soft_cap: return flow_to(op.inputs[0], {OpKind::soft_cap_backward, {gradient(op), op.outputs[0]}});
      case OpKind::inverse_root:
        return flow_to(op.inputs[0], {OpKind::inverse_root_backward, {gradient(op), op.outputs[0]}});
      case OpKind::multiply_column:
        flow_to(op.inputs[1], {OpKind::dot_rows, {gradient(op), op.inputs[0]}});
        return flow_to(op.inputs[0], {op.kind, {gradient(op), op.inputs[1]}});
      case OpKind::dot_rows:
        flow_to(op.inputs[0], {OpKind::multiply_column, {op.inputs[1], gradient(op)}});
        return flow_to(op.inputs[1], {OpKind::multiply_column, {op.inputs[0], gradient(op)}});
      case OpKind::clamped_swiglu:
        return flow_to(op.inputs, {OpKind::clamped_swiglu_backward, {gradient(op), op.inputs[0], op.inputs[1]}});
      case OpKind::join_heads: return flow_to(op.inputs, {OpKind::split_heads, {gradient(op)}});
      case OpKind::resize_heads:
        return flow_to(op.inputs[0],
                       {op.kind,
                        {gradient(op)},
                        {},
                        {},
                        attr::HeadWidths{op.get<attr::HeadWidths>().second, op.get<attr::HeadWidths>().first}});
      case OpKind::convolve: return with_weights(op, OpKind::convolve_backward, OpKind::convolve_weight_gradient);
      case OpKind::decay: return with_weights(op, OpKind::decay_backward, OpKind::decay_weight_gradient);
      case OpKind::delta_rule: return delta_rule(op);
      case OpKind::add_expert_row:
        add_weight_gradients({.kind = OpKind::expert_row_gradient, .inputs = {gradient(op)}, .counts = op.counts},
                             {op.inputs[1]});
        return contribute(op.inputs[0], gradient(op));
      case OpKind::balance_loss: return flow_to(op.inputs[0], {OpKind::balance_loss_backward, op.inputs});
      case OpKind::watch_loads:
        return emit({OpKind::add_loads, {op.inputs[0]}, {}, {draft_.parameter_of(op.inputs[1])->gradient}},
                    Phase::weight_gradient);
      case OpKind::add_images:
        flow_to(op.inputs[1], {OpKind::take_images, {gradient(op)}});
        return contribute(op.inputs[0], gradient(op));
      case OpKind::add: return add(op);
      case OpKind::multiply: return multiply(op);
      case OpKind::add_row: return add_row(op);
      case OpKind::multiply_row: return multiply_row(op);
      case OpKind::activation:
        return flow_to(op.inputs[0], {OpKind::activation_backward, {gradient(op), op.inputs[0]}});
      case OpKind::swiglu: return flow_to(op.inputs, {OpKind::swiglu_backward, joined({gradient(op)}, op.inputs)});
      case OpKind::rope:
      case OpKind::repeat_heads:
      case OpKind::order_tokens:
      case OpKind::take_scored:
      case OpKind::last_values:
      case OpKind::own_columns:
      case OpKind::merge_patches:
        return flow_to(op.inputs[0], {.kind = op.kind, .inputs = {gradient(op)}, .inverse = !op.inverse});
      case OpKind::norm: return norm(op);
      case OpKind::linear: return linear(op);
      case OpKind::embed:
        return add_weight_gradients({OpKind::embed_gradient, {gradient(op), op.inputs[0]}}, {op.inputs[1]});
      case OpKind::add_positions: return add_positions(op);
      case OpKind::place_images:
        flow_to(op.inputs[0], {OpKind::clear_images, {gradient(op)}});
        return flow_to(op.inputs[1], {OpKind::take_images, {gradient(op)}});
      case OpKind::head_scores: return head_scores(op);
      case OpKind::softmax:
        if (op.inputs.size() > 1) sinks(op, kNoTensor);
        return flow_to(op.inputs[0], {OpKind::softmax_backward, {gradient(op), op.outputs[0]}});
      case OpKind::head_mix: return head_mix(op);
      case OpKind::attention: return attention(op);
      // A loss root needs no gradient. Its statistics come just before it, and their rule writes the logits'.
      case OpKind::cross_entropy: of_loss_ = {op.outputs[0]}; return;
      case OpKind::log_likelihood: of_loss_ = {op.outputs[1], gradient(op)}; return;
      case OpKind::logit_stats:
        return flow_to(op.inputs[0], {OpKind::cross_entropy_backward, joined(op.inputs, of_loss_)});
      case OpKind::compare_pairs:
        return flow_to(op.inputs[0], {OpKind::pair_loss, {op.inputs[0], draft_.reference_scores}, {}, {draft_.totals}});
      // No forward pass has these where a gradient is wanted.
      case OpKind::reserve:
      case OpKind::release:
      case OpKind::zeros:
      case OpKind::clear:
      case OpKind::copy:
      case OpKind::load_tokens:
      case OpKind::load_targets:
      case OpKind::load_patches:
      case OpKind::accumulate:
      case OpKind::soft_cap_backward:
      case OpKind::inverse_root_backward:
      case OpKind::clamped_swiglu_backward:
      case OpKind::sink_gradient:
      case OpKind::split_heads:
      case OpKind::convolve_backward:
      case OpKind::convolve_weight_gradient:
      case OpKind::decay_backward:
      case OpKind::decay_weight_gradient:
      case OpKind::delta_rule_backward:
      case OpKind::expert_row_gradient:
      case OpKind::count_loads:
      case OpKind::balance_loss_backward:
      case OpKind::add_loads:
      case OpKind::nudge_bias:
      case OpKind::row_gradient:
      case OpKind::activation_backward:
      case OpKind::swiglu_backward:
      case OpKind::norm_backward:
      case OpKind::norm_weight_gradient:
      case OpKind::linear_input_gradient:
      case OpKind::linear_weight_gradient:
      case OpKind::embed_gradient:
      case OpKind::positions_gradient:
      case OpKind::clear_images:
      case OpKind::take_images:
      case OpKind::head_mix_transposed:
      case OpKind::softmax_backward:
      case OpKind::attention_backward:
      case OpKind::merge_attention:
      case OpKind::route_backward:
      case OpKind::combine_backward:
      case OpKind::unsort_shares:
      case OpKind::cross_entropy_backward:
      case OpKind::chunked_loss:
      case OpKind::shift:
      case OpKind::send:
      case OpKind::receive:
      case OpKind::initialise:
      case OpKind::initialise_moments:
      case OpKind::square_sum:
      case OpKind::decide:
      case OpKind::pair_loss:
      case OpKind::attend_cached:
      case OpKind::project_heads:
      case OpKind::convolve_step:
      case OpKind::delta_step:
      case OpKind::dequantize:
      case OpKind::to_fp8:
      case OpKind::adamw_8bit:
      case OpKind::muon_momentum:
      case OpKind::muon:
      case OpKind::roll_history:
      case OpKind::adamw: fail("no backward rule for {}", name_of(op.kind));
    }
  }

  /// The collective starts ahead of the weight gradients before it, so that they hide it. One among the experts does
  /// not, unless the plan overlaps those: it then starts as soon as it can.
  void exchange(const Op& op, OpKind kind) {
    if (!gradients_.contains(op.outputs[0])) return;
    const TensorId part = draft_.add_like(op.inputs[0], " gradient");
    Op backward = beside(op, collective(kind, op.group, gradient(op), part));
    backward.phase = Phase::input_gradient;
    backward.inverse = !op.inverse;
    backward.counts = op.counts;
    backward.tuning.merged_rows = op.tuning.merged_rows;
    auto place = unit_.backward.end();
    const auto may_pass = [&](const Op& earlier) {
      if (op.group != Group::expert) return earlier.phase == Phase::weight_gradient;
      return draft_.scenario.plan.overlap_ep && std::ranges::count(earlier.outputs, backward.inputs[0]) == 0;
    };
    while (may_pass(*std::prev(place))) --place;
    unit_.backward.insert(place, std::move(backward));
    contribute(op.inputs[0], part);
  }

  void move(const Op& op) {
    if (op.group != Group::self) {
      exchange(op, OpKind::all_reduce);
    } else if (draft_.passes_between_units(op.outputs[0])) {
      flow_to(op.inputs[0], {OpKind::move, {hidden_gradient(op.outputs[0])}});
    } else {
      emit({OpKind::move, {gradient(op)}, {hidden_gradient(op.inputs[0])}});
    }
  }

  /// The framework reads what it saved beside the gradient. If it saved in fp32, it copies the gradient to fp32 too.
  void overhead(const Op& op) {
    if (op.outputs.empty() || draft_.tensor(op.outputs[0]).owner != Owner::activations) return;
    Op backward{OpKind::overhead, op.outputs, {draft_.add_like(op.inputs[0], " gradient copy")}};
    if (draft_.tensor(op.outputs[0]).dtype == DType::fp32) draft_.tensor(backward.outputs[0]).dtype = DType::fp32;
    draft_.tensor(backward.outputs[0]).per_micro_batch = true;  // even a weight's
    if (gradients_.contains(op.inputs[0])) backward.inputs.push_back(gradients_.at(op.inputs[0]));
    emit(std::move(backward));
  }

  void add(const Op& op) {
    for (const TensorId input : op.inputs) contribute(input, gradient(op));
  }

  void multiply(const Op& op) {
    flow_to(op.inputs[0], {OpKind::multiply, {gradient(op), op.inputs[1]}});
    flow_to(op.inputs[1], {OpKind::multiply, {gradient(op), op.inputs[0]}});
  }

  void add_row(const Op& op) {
    add_weight_gradients({OpKind::row_gradient, {gradient(op), kNoTensor}}, {op.inputs[1]});
    contribute(op.inputs[0], gradient(op));
  }

  void multiply_row(const Op& op) {
    add_weight_gradients({OpKind::row_gradient, {gradient(op), op.inputs[0]}}, {op.inputs[1]});
    flow_to(op.inputs[0], {OpKind::multiply_row, {gradient(op), op.inputs[1]}});
  }

  void norm(const Op& op) {
    const TensorId x = op.inputs[0];
    const TensorId gain = op.inputs[1];
    if (gain != kNoTensor) {
      add_weight_gradients({OpKind::norm_weight_gradient, {gradient(op), x, op.outputs[1]}}, {gain, op.inputs[2]});
    }
    flow_to(x, {OpKind::norm_backward, {gradient(op), x, op.outputs[1], gain}});
  }

  void linear(const Op& op) {
    TensorIds products = op.outputs;
    if (const kernels::Activation epilogue = op.get<attr::Linear>().epilogue; epilogue != kernels::Activation::none) {
      flow_to(op.outputs[1],
              {OpKind::activation_backward, {gradient(op), op.outputs[1]}, {}, {}, attr::Activation{epilogue}});
      products = {op.outputs[1]};
    }
    Op to_input{.kind = OpKind::linear_input_gradient, .counts = op.counts};
    Op to_weights{.kind = OpKind::linear_weight_gradient, .inputs = {op.inputs[0]}, .counts = op.counts};
    TensorIds weights;
    for (std::size_t i = 0; i < products.size(); ++i) {
      const TensorId dy = gradients_.at(products[i]);
      const TensorId weight = op.inputs[1 + 2 * i];
      const TensorId bias = op.inputs[2 + 2 * i];
      if (bias != kNoTensor) add_weight_gradients({OpKind::row_gradient, {dy, kNoTensor}}, {bias});
      to_input.inputs.insert(to_input.inputs.end(), {dy, weight});
      to_weights.inputs.push_back(dy);
      weights.push_back(weight);
    }
    flow_to(op.inputs[0], std::move(to_input));
    add_weight_gradients(std::move(to_weights), weights);
  }

  void add_positions(const Op& op) {
    add_weight_gradients({OpKind::positions_gradient, {gradient(op)}}, {op.inputs[1]});
    contribute(op.inputs[0], gradient(op));
  }

  void head_scores(const Op& op) {
    flow_to(op.inputs[0], {OpKind::head_mix, {gradient(op), op.inputs[1]}});
    flow_to(op.inputs[1], {OpKind::head_mix_transposed, {gradient(op), op.inputs[0]}});
  }

  void head_mix(const Op& op) {
    flow_to(op.inputs[1], {OpKind::head_mix_transposed, {op.inputs[0], gradient(op)}});
    flow_to(op.inputs[0], {OpKind::head_scores, {gradient(op), op.inputs[1]}});
  }

  void attention(const Op& op) {
    if (op.inputs.size() > 3) sinks(op, op.outputs[1]);
    const TensorIds qkv(op.inputs.begin(), op.inputs.begin() + 3);
    flow_to(qkv, {OpKind::attention_backward, joined(qkv, {op.outputs[0], op.outputs[1], gradient(op)})});
  }

  void sinks(const Op& op, TensorId lse) {
    add_weight_gradients({OpKind::sink_gradient, {gradient(op), op.outputs[0], lse, op.inputs.back()}},
                         {op.inputs.back()});
  }

  /// For an op of one input and then weights, both of whose backward ops read all of those.
  void with_weights(const Op& op, OpKind to_input, OpKind to_weights) {
    const TensorIds inputs = joined({gradient(op)}, op.inputs);
    add_weight_gradients({to_weights, inputs}, {op.inputs.begin() + 1, op.inputs.end()});
    flow_to(op.inputs[0], {to_input, inputs});
  }

  /// It holds each chunk's state and that state's gradient.
  void delta_rule(const Op& op) {
    const auto width = [&](int input) { return draft_.tensor(op.inputs[input]).cols.factor; };
    const TensorId states = draft_.add_reshaped(op.outputs[0], " states", draft_.tensor(op.outputs[0]).rows,
                                                {ceil_div(2 * width(1) / width(4) * width(2), kernels::kDeltaChunk)});
    draft_.tensor(states).is_unchecked = true;
    const std::size_t place = unit_.backward.size();
    flow_to(op.inputs, {OpKind::delta_rule_backward, joined(op.inputs, {op.outputs[1], gradient(op)})});
    unit_.backward[place].outputs.push_back(states);
  }

  /// The gradient of the op's first output.
  [[nodiscard]] TensorId gradient(const Op& op) const { return gradients_.at(op.outputs[0]); }

  /// The op takes the forward op's module, and its attributes too if it needs some and has none.
  void emit(Op op, Phase phase = Phase::input_gradient) {
    op.phase = phase;
    op.module = forward_->module;
    if (op.attributes.index() != info_of(op.kind).attributes) op.attributes = forward_->attributes;
    unit_.backward.push_back(std::move(op));
  }

  /// Emits an op whose outputs are parts of the gradients of `inputs`.
  void flow_to(const TensorIds& inputs, Op op) {
    if (std::ranges::none_of(inputs, [&](TensorId id) { return wanted_.contains(id); })) return;
    for (const TensorId input : inputs) op.outputs.push_back(draft_.add_like(input, " gradient"));
    const TensorIds parts = op.outputs;
    emit(std::move(op));
    for (std::size_t i = 0; i < inputs.size(); ++i) contribute(inputs[i], parts[i]);
  }
  void flow_to(TensorId input, Op op) { flow_to(TensorIds{input}, std::move(op)); }

  void contribute(TensorId input, TensorId part) {
    const auto [known, first] = gradients_.try_emplace(input, part);
    if (first) return;
    const TensorId sum = draft_.add_like(input, " gradient");
    emit({OpKind::add, {part, known->second}, {sum}});
    known->second = sum;
  }

  /// Emits an op that adds to the gradients of `weights`, which all train or are all frozen.
  void add_weight_gradients(Op op, const TensorIds& weights) {
    if (!wanted_.contains(weights[0])) return;
    for (const TensorId weight : weights) {
      op.updates.push_back(weight == kNoTensor ? kNoTensor : draft_.parameter_of(weight)->gradient);
    }
    emit(std::move(op), Phase::weight_gradient);
  }

  Draft& draft_;
  Unit& unit_;
  const Op* forward_ = &unit_.forward.back();  ///< whose rule is being applied
  std::set<TensorId> wanted_;
  std::map<TensorId, TensorId> gradients_;
  TensorIds of_loss_;  ///< the log-sum-exp, and the slopes of any pairs
};

/// The gradients of vectors are not deferred, unless ZeRO needs all of a unit's gradients at one time.
void defer_weight_gradients(const Plan& plan, Unit& unit) {
  const auto stays = [&](const Op& op) {
    return op.phase != Phase::weight_gradient || (!has_flag(op.kind, kMatrixGradient) && plan.zero < 2);
  };
  const auto deferred = std::ranges::stable_partition(unit.backward, stays);
  unit.weight_gradient.assign(deferred.begin(), deferred.end());
  unit.backward.erase(deferred.begin(), deferred.end());
}

}  // namespace

void drop_copies_into_regions(Unit& unit) {
  const auto is_copy = [](const Op& op) { return op.kind == OpKind::move && op.group != Group::self; };
  for (const Op& copy : unit.forward) {
    if (!is_copy(copy)) continue;
    for (Ops* ops : {&unit.forward, &unit.backward}) {
      for (Op& op : *ops) std::ranges::replace(op.inputs, copy.outputs[0], copy.inputs[0]);
    }
  }
  std::erase_if(unit.forward, is_copy);
}

void differentiate(Draft& draft) {
  draft.hidden_gradient = draft.add_like(draft.hidden_state, " gradient");
  if (draft.patch_state != kNoTensor) draft.patch_state_gradient = draft.add_like(draft.patch_state, " gradient");
  for (ImageFeatures& features : draft.deepstack) features.gradient = draft.add_like(features.values, " gradient");
  for (Parameter& parameter : draft.program.parameters) {
    if (parameter.is_frozen) continue;
    parameter.gradient = draft.add_like(parameter.weight, " gradient");
    const Precision& precision = draft.scenario.precision;
    draft.tensor(parameter.gradient).dtype =
        draft.style.stays_narrow(parameter) ? precision.dtype : precision.grad_dtype;
    if (parameter.is_buffer) draft.tensor(parameter.gradient).dtype = DType::fp32;
    draft.tensor(parameter.gradient).owner = Owner::gradients;
  }
  const Plan& plan = draft.scenario.plan;
  for (Unit& unit : draft.units) {
    BackwardWriter(draft, unit).write();
    drop_copies_into_regions(unit);
    if (draft.recipe.schedule.defers_weight_gradients) defer_weight_gradients(plan, unit);
  }
}

}  // namespace shardlab
