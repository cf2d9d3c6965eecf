// Activation checkpointing. Nothing here frees anything: a tensor that the backward pass makes again is not live after
// the forward pass, and the lifetimes pass does the rest.
#include <algorithm>

#include "scenario/plan_layers.h"
#include "training/compile/passes.h"
#include "training/compile/schedule/stage_layout.h"

namespace shardlab {
namespace {

/// All that the core makes, apart from its result and what a framework keeps of that.
void mark_attention_core(Draft& draft, const Unit& layer) {
  TensorId result = kNoTensor;
  for (const Op& op : layer.forward) {
    if (!op.is_in("core") || (!op.inputs.empty() && op.inputs[0] == result)) continue;
    if (op.kind == OpKind::attention || op.kind == OpKind::head_mix) result = op.outputs[0];
    for (const TensorId output : op.outputs) {
      if (output != result) draft.recomputed.insert(output);
    }
  }
}

/// All that is made from the first op in the module `from` up to attention's core, or with `takes_core` through it.
void mark_latent_attention(Draft& draft, const Unit& unit, const char* from, bool takes_core) {
  bool is_inside = false;
  for (const Op& op : unit.forward) {
    is_inside = (is_inside || op.is_in(from)) && !op.is_in("out") && (takes_core || !op.is_in("core"));
    if (is_inside) draft.recomputed.insert(op.outputs.begin(), op.outputs.end());
  }
}

bool is_first_gemm(const Op& op) {
  return std::ranges::any_of(std::array{"gate", "up", "shared_gate", "shared_up"},
                             [&](const char* name) { return op.is_in(name); });
}

bool is_repeated_among_experts(const Op& op, ExpertRecompute level) {
  if (level == ExpertRecompute::none || !op.is_in("feed_forward")) return false;
  if (level == ExpertRecompute::all) return !op.is_in("mlp_norm") && !op.is_in("residual");
  return op.is_in("dispatch") || (op.is_in("act") && op.is_in("experts")) ||
         (level == ExpertRecompute::level1 && (op.is_in("act") || is_first_gemm(op)));
}

/// What every layer of the unit makes again. A layer of multi-token prediction is part of the head, so full recompute
/// takes it op by op.
void mark_recomputed(Draft& draft, const Unit& unit) {
  const Plan& plan = draft.scenario.plan;
  if (plan.recompute == Recompute::selective) mark_attention_core(draft, unit);
  if (const bool is_all = plan.recompute_latent == LatentRecompute::all;
      plan.recompute_latent != LatentRecompute::none) {
    mark_latent_attention(draft, unit, is_all ? "latent" : "expand", is_all);
  }
  const bool has_experts = std::ranges::count(unit.forward, OpKind::route, &Op::kind) > 0;
  const bool repeats_mtp = plan.recompute == Recompute::full && !plan.recompute_layers;
  for (const Op& op : unit.forward) {
    if ((has_experts && is_repeated_among_experts(op, plan.recompute_experts)) ||
        (repeats_mtp && op.is_in("mtp_layer"))) {
      draft.recomputed.insert(op.outputs.begin(), op.outputs.end());
    }
  }
}

/// Every set that a layer has at some place in some stage, and the empty one.
std::set<unsigned> sets_of_savers(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  std::set<int> served;
  for (int stage = 0; stage < plan.pp; ++stage) served.insert(layers_served_first(plan, stage));
  std::set<unsigned> sets = {0};
  // A set changes only where a count of layers runs out.
  for (const int first : served) {
    for (const int64_t place : {int64_t{0}, int64_t{first}, int64_t{plan.swap_attention},
                                int64_t{first} + plan.recompute_activation, int64_t{first} + plan.recompute_norm}) {
      if (place < scenario.model.layers * chunks_per_stage(plan)) sets.insert(savers_at(plan, first, place));
    }
  }
  return sets;
}

/// With the tensors that these savers make again. A norm keeps its statistics.
std::set<TensorId> with_recomputed(const Unit& layer, unsigned savers, std::set<TensorId> recomputed) {
  for (const Op& op : layer.forward) {
    if (op.outputs.empty()) continue;
    const bool is_normed = op.is_in("attn_norm") || op.is_in("mlp_norm");
    if ((savers & recomputes_norms) != 0 && is_normed) recomputed.insert(op.outputs[0]);
    if (((savers & (recomputes_activation | recomputes_mlp)) != 0 && op.is_in("act")) ||
        ((savers & recomputes_mlp) != 0 && is_first_gemm(op))) {
      recomputed.insert(op.outputs.begin(), op.outputs.end());
    }
  }
  return recomputed;
}

/// Copies a backward pass, repeating the forward op behind each recomputed tensor just before its first use.
class RecomputeWriter {
 public:
  RecomputeWriter(Draft& draft, const Unit& unit, std::set<TensorId> recomputed)
      : draft_(draft), unit_(unit), missing_(std::move(recomputed)) {}

  Ops expand(const Ops& backward) && {
    if (missing_.empty()) return backward;
    ops_.reserve(backward.size() + missing_.size());
    for (const Op& op : backward) append(op);
    return std::move(ops_);
  }

 private:
  void append(Op op) {
    for (const TensorId input : joined(op.inputs, {op.counts})) {
      if (missing_.contains(input)) append(producer_of(input));
    }
    const auto place = place_for(op);
    ops_.insert(place, std::move(op));
  }

  /// A repeated gather starts ahead of the GEMM before it, which hides it.
  Ops::iterator place_for(const Op& op) {
    if (op.phase != Phase::recompute || op.stream == Stream::compute) return ops_.end();
    const auto feeds = [&](const Op& each) {
      return std::ranges::count(each.outputs, op.inputs[0]) + std::ranges::count(each.outputs, op.counts) > 0;
    };
    const auto found = std::find_if(ops_.rbegin(), ops_.rend(), [&](const Op& each) {
      return each.kind == OpKind::linear_input_gradient || each.kind == OpKind::linear_weight_gradient || feeds(each);
    });
    return found == ops_.rend() || feeds(*found) ? ops_.end() : std::prev(found.base());
  }

  Op producer_of(TensorId tensor) {
    Op op =
        *std::ranges::find_if(unit_.forward, [&](const Op& each) { return std::ranges::count(each.outputs, tensor); });
    op.phase = Phase::recompute;
    for (TensorId& output : op.outputs) {
      if (missing_.erase(output) == 0) output = draft_.add_like(output, " recomputed");
    }
    return op;
  }

  Draft& draft_;
  const Unit& unit_;
  std::set<TensorId> missing_;
  Ops ops_;
};

/// The first layer of a segment starts from the input that it kept, and the last passes nothing on.
void add_segment_blocks(Draft& draft, Unit& layer) {
  // An fp32 input is kept as two 16-bit tensors.
  TensorIds low_halves;
  Ops keeping_input = layer.forward;
  if (draft.style.has_fp32_hidden_state && layer.role == UnitRole::layer) {
    low_halves.push_back(draft.add_like(layer.forward.front().outputs[0], " beyond 16 bits"));
    draft.tensor(low_halves.back()).is_unchecked = true;  // it only takes room
    keeping_input.insert(keeping_input.begin() + 1, {OpKind::reserve, {}, low_halves});
  }
  layer.compute.forward_keeping_input = draft.add_block(layer.name + " forward", std::move(keeping_input), "autocast");
  const bool is_own_segment = draft.scenario.plan.recompute_interval == 1;
  if (!is_own_segment) layer.compute.forward_keeping_nothing = draft.add_block(layer.name + " forward", layer.forward);
  for (const int opens : {0, 1}) {
    for (const int closes : {0, 1}) {
      if (is_own_segment && opens + closes < 2) continue;
      Ops replay(layer.forward.begin() + opens, layer.forward.end() - closes);
      // A tower's features are passed on once, and the layer that takes them keeps them.
      std::erase_if(replay, [&](const Op& op) {
        return op.kind == OpKind::move &&
               (draft.features_of(op.inputs[0]) != nullptr || draft.features_of(op.outputs[0]) != nullptr);
      });
      if (opens == 1 && !low_halves.empty()) replay.insert(replay.begin(), {OpKind::wait, low_halves});
      layer.compute.replay[opens][closes] =
          draft.add_block(layer.name + " recompute", in_phase(Phase::recompute, std::move(replay)), "autocast");
    }
  }
  // Autocast caches its copies until the forward pass ends.
  if (layer.cast_weights.empty()) return;
  layer.compute.end_of_forward = draft.add_block(
      "end of autocast", {{OpKind::release, {layer.cast_weights.begin(), layer.cast_weights.end()}}}, "autocast");
}

}  // namespace

void recompute(Draft& draft) {
  const Plan& plan = draft.scenario.plan;
  for (Unit& unit : draft.reference_units)
    unit.passes[0].forward = draft.add_block(unit.name + " forward", unit.forward);
  for (Unit& unit : draft.units) {
    mark_recomputed(draft, unit);
    const bool repeats = unit.role == UnitRole::layer ? plan.recompute == Recompute::full : recomputes_tower(plan);
    if (repeats && unit.per_layer() && !unit.backward.empty()) add_segment_blocks(draft, unit);
    for (const unsigned savers : unit.role == UnitRole::layer ? sets_of_savers(draft.scenario) : std::set{0U}) {
      const std::set<TensorId> recomputed = with_recomputed(unit, savers, draft.recomputed);
      const auto expanded = [&](const Ops& ops) { return RecomputeWriter(draft, unit, recomputed).expand(ops); };
      unit.passes[savers] = {draft.add_block(unit.name + " forward", unit.forward),
                             draft.add_block(unit.name + " backward", expanded(unit.backward)),
                             draft.add_block(unit.name + " weight gradients", expanded(unit.weight_gradient))};
    }
  }
}

}  // namespace shardlab
