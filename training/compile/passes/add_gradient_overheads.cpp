// Autograd expects a new tensor for each weight's gradient. The sum itself is still made by the GEMM.
#include <utility>

#include "scenario/plan_options.h"
#include "training/compile/passes.h"

namespace shardlab {
namespace {

/// Where a weight has no gradient yet, autograd's tensor becomes it. So a step of one micro-batch makes no other.
bool adopts_gradients(const Draft& draft) {
  const Scenario& scenario = draft.scenario;
  return draft.style.drops_gradients && scenario.plan.zero == 0 && scenario.micro_batches() == 1 &&
         !draft.style.autocast && scenario.precision.grad_dtype == scenario.precision.dtype;
}

void add_to_unit(Draft& draft, Unit& unit, WeightGradients how) {
  Ops& ops = unit.weight_gradient.empty() ? unit.backward : unit.weight_gradient;
  TensorIds held;
  for (const Op& op : std::exchange(ops, {})) {
    ops.push_back(op);
    if (!has_flag(op.kind, kMatrixGradient)) continue;
    Op extra = beside(
        op, how == WeightGradients::placeholders ? Op{OpKind::reserve} : Op{OpKind::overhead, {}, {}, op.updates});
    TensorIds gradients = op.updates;
    const bool is_lookup = op.kind == OpKind::embed_gradient;
    // Where gradients do not last, autograd adds a tied table's two parts into a third tensor.
    const bool is_tied = is_lookup && draft.recipe.model.tied && draft.scenario.plan.pp == 1;
    const bool is_summed = is_tied || (op.counts != kNoTensor && loops_over_experts(draft.scenario));
    if (adopts_gradients(draft) && !is_summed) continue;
    if (is_tied && draft.style.drops_gradients) gradients.push_back(gradients[0]);
    for (const TensorId gradient : gradients) {
      Tensor& copy = draft.tensor(extra.outputs.emplace_back(draft.add_like(gradient, " from autograd")));
      copy.dtype = is_lookup && draft.style.autocast ? DType::fp32 : draft.scenario.precision.dtype;
      copy.owner = Owner::buffers;
      copy.per_micro_batch = how != WeightGradients::per_pass;
    }
    if (how == WeightGradients::per_pass) held.insert(held.end(), extra.outputs.begin(), extra.outputs.end());
    ops.push_back(std::move(extra));
  }
  if (!held.empty())
    unit.compute.end_of_pass = draft.add_block(unit.name + " backward", {{OpKind::release, held}}, "autograd");
}

}  // namespace

void add_gradient_overheads(Draft& draft) {
  const WeightGradients how = weight_gradients_of(draft.scenario);
  if (how == WeightGradients::fused) return;
  for (Unit& unit : draft.units) {
    // The layers share one lasting set of placeholders.
    if (how != WeightGradients::placeholders || !unit.per_layer()) add_to_unit(draft, unit, how);
  }
}

}  // namespace shardlab
