#include <algorithm>

#include "training/compile/passes.h"

namespace shardlab {
namespace {

/// Each rule may fold the second of two neighbouring ops into the first, and says whether it did. The models use the
/// intermediate results of these patterns nowhere else.
using Rule = bool (*)(Draft&, Op& first, const Op& second);

bool feeds(const Op& first, OpKind first_kind, const Op& second, OpKind second_kind) {
  return first.kind == first_kind && second.kind == second_kind && second.inputs[0] == first.outputs[0];
}

bool affine_into_norm(Draft& /*draft*/, Op& first, const Op& second) {
  const bool gain = feeds(first, OpKind::norm, second, OpKind::multiply_row);
  if (!gain && !feeds(first, OpKind::norm, second, OpKind::add_row)) return false;
  first.inputs[gain ? 1 : 2] = second.inputs[1];
  first.outputs[0] = second.outputs[0];
  return true;
}

bool epilogue_into_linear(Draft& /*draft*/, Op& first, const Op& second) {
  if (feeds(first, OpKind::linear, second, OpKind::add_row)) {
    first.inputs[2] = second.inputs[1];
    first.outputs[0] = second.outputs[0];
    return true;
  }
  if (!feeds(first, OpKind::linear, second, OpKind::activation)) return false;
  first.nonlinearity = second.nonlinearity;
  first.outputs = {second.outputs[0], first.outputs[0]};
  return true;
}

bool linears_side_by_side(Draft& /*draft*/, Op& first, const Op& second) {
  if (first.kind != OpKind::linear || second.kind != OpKind::linear || first.inputs[0] != second.inputs[0] ||
      second.in_adapter)
    return false;
  first.inputs.insert(first.inputs.end(), second.inputs.begin() + 1, second.inputs.end());
  first.outputs.push_back(second.outputs[0]);
  return true;
}

bool gate_into_swiglu(Draft& /*draft*/, Op& first, const Op& second) {
  if (!feeds(first, OpKind::activation, second, OpKind::multiply)) return false;
  first = {OpKind::swiglu, {first.inputs[0], second.inputs[1]}, second.outputs};
  return true;
}

bool scores_into_flash(Draft& draft, Op& first, const Op& second) {
  if (feeds(first, OpKind::head_scores, second, OpKind::softmax)) {
    first.outputs = second.outputs;
    return true;
  }
  if (!feeds(first, OpKind::head_scores, second, OpKind::head_mix)) return false;
  Tensor lse = draft.tensor(second.outputs[0]);
  lse.name = "attention log-sum-exp";
  lse.cols = lse.cols.over(draft.program.head_dim_of(first));
  lse.dtype = DType::fp32;
  lse.is_unchecked = true;
  first = {.kind = OpKind::attention,
           .inputs = {first.inputs[0], first.inputs[1], second.inputs[1]},
           .outputs = {second.outputs[0], draft.add_tensor(std::move(lse))},
           .runs = first.runs};
  return true;
}

void apply(Draft& draft, Rule rule) {
  for (Unit& unit : draft.units) {
    Ops fused;
    for (Op& op : unit.forward) {
      if (fused.empty() || !rule(draft, fused.back(), op)) fused.push_back(std::move(op));
    }
    unit.forward = std::move(fused);
  }
}

/// The loss then reads the 16-bit logits, and its gradient overwrites them.
void drop_logits_copy(Ops& head) {
  const auto cast = std::ranges::find(head, OpKind::cast, &Op::kind);
  if (cast == head.end()) return;
  std::ranges::find(head, OpKind::logit_stats, &Op::kind)->inputs[0] = cast->inputs[0];
  head.erase(cast);
}

}  // namespace

void fuse(Draft& draft) {
  const Plan& plan = draft.scenario.plan;
  if (plan.fuse) {
    for (const Rule rule : {affine_into_norm, epilogue_into_linear, linears_side_by_side, gate_into_swiglu}) {
      apply(draft, rule);
    }
  }
  if (plan.flash) apply(draft, scores_into_flash);
  if (plan.fuse_loss) drop_logits_copy(draft.head().forward);
}

}  // namespace shardlab
