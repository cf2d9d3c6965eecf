// Autograd expects a new tensor for each weight's gradient. The sum itself is still made by the GEMM.
#include <utility>

#include "training/compile/passes.h"

namespace shardlab {
namespace {

void add_to_unit(Draft& draft, Unit& unit, WeightGradients how) {
  Ops& ops = unit.weight_gradient.empty() ? unit.backward : unit.weight_gradient;
  std::vector<TensorId> held;
  for (const Op& op : std::exchange(ops, {})) {
    ops.push_back(op);
    if (op.kind != OpKind::linear_weight_gradient && op.kind != OpKind::embed_gradient) continue;
    Op extra{.kind = OpKind::reserve, .phase = op.phase};
    if (how != WeightGradients::placeholders)
      extra = {.kind = OpKind::overhead, .updates = op.updates, .phase = op.phase};
    for (const TensorId gradient : op.updates) {
      Tensor& copy = draft.tensor(extra.outputs.emplace_back(draft.add_like(gradient, " from autograd")));
      copy.dtype = draft.scenario.precision.dtype;
      copy.owner = Owner::buffers;
      copy.per_micro_batch = how != WeightGradients::per_pass;
    }
    if (how == WeightGradients::per_pass) held.insert(held.end(), extra.outputs.begin(), extra.outputs.end());
    ops.push_back(std::move(extra));
  }
  if (!held.empty()) unit.compute.end_of_pass = draft.add_block(unit.name + " backward", {{OpKind::release, held}});
}

}  // namespace

void add_gradient_overheads(Draft& draft) {
  const WeightGradients how = draft.scenario.framework.memory.weight_gradients;
  if (how == WeightGradients::fused) return;
  for (Unit& unit : draft.units) {
    // The layers share one lasting set of placeholders.
    if (how != WeightGradients::placeholders || !unit.per_layer()) add_to_unit(draft, unit, how);
  }
}

}  // namespace shardlab
