// MindSpeed's --loss-compute-mode chunk. The whole logits never exist, since each chunk's gradients are taken at once.
#include <algorithm>

#include "core/errors.h"
#include "training/compile/passes.h"

namespace shardlab {
namespace {

bool is_replaced(const Op& op) {
  // What autograd holds of the weight's gradient stays.
  if (op.phase == Phase::weight_gradient && has_flag(op.kind, kNoValues)) return false;
  return op.is_in("loss") ? op.kind != OpKind::load_targets : op.is_in("logits") && op.kind != OpKind::take_scored;
}

}  // namespace

void chunk_loss(Draft& draft) {
  const Plan& plan = draft.scenario.plan;
  if (plan.loss_chunk == 0) return;
  Unit& head = draft.head();
  ensure(draft.recipe.objective.roots.size() == 1 && head.weight_gradient.empty(), "this loss cannot be chunked");
  const Op product = *std::ranges::find(head.forward, OpKind::linear, &Op::kind);
  const TensorId x = product.inputs[0];
  const TensorId weight = product.inputs[1];
  const TensorId targets = std::ranges::find(head.forward, OpKind::load_targets, &Op::kind)->outputs[0];
  const TensorId dx = std::ranges::find(head.backward, OpKind::linear_input_gradient, &Op::kind)->outputs[0];

  const Tensor whole = draft.tensor(product.outputs[0]);
  const Extent rows{std::min(int64_t{plan.loss_chunk} * plan.micro_batch, whole.rows.value(draft.program.largest))};
  const TensorId logits = draft.add_reshaped(product.outputs[0], " of a chunk", rows, whole.cols);
  // A short micro-batch leaves rows unwritten.
  draft.tensor(logits).is_unchecked = true;
  const TensorId wide = draft.add_like(logits, " in fp32");
  draft.tensor(wide).dtype = DType::fp32;

  std::erase_if(head.forward, is_replaced);
  std::erase_if(head.backward, is_replaced);
  // The passes that follow tell whose weights a unit needs from its forward pass.
  head.forward.push_back(beside(product, {OpKind::wait, {weight}}));
  head.backward.insert(head.backward.begin(), {.kind = OpKind::chunked_loss,
                                               .inputs = {x, weight, targets},
                                               .outputs = {dx, logits, wide},
                                               .updates = {draft.totals, draft.parameter_of(weight)->gradient},
                                               .attributes = draft.recipe.objective.roots.front(),
                                               .module = "head.loss",
                                               .phase = Phase::input_gradient});
}

}  // namespace shardlab
