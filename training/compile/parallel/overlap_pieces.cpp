// What Ascend's MC2 kernels do: a GEMM works on one piece of the tokens while the collective beside it moves another.
#include <algorithm>
#include <utility>

#include "training/compile/passes.h"

namespace shardlab {
namespace {

constexpr int kPieces = 4;

bool is_gemm(const Op& op) {
  return (op.kind == OpKind::linear || op.kind == OpKind::linear_input_gradient) && op.counts == kNoTensor;
}

bool feeds(const Op& first, const Op& second) { return second.inputs[0] == first.outputs[0]; }

bool gathers_for_gemm(const Op& first, const Op& second) {
  return first.kind == OpKind::all_gather && first.group == Group::tensor && is_gemm(second) && feeds(first, second);
}

bool sums_after_gemm(const Op& first, const Op& second) {
  const bool sums = second.kind == OpKind::all_reduce || second.kind == OpKind::reduce_scatter;
  return is_gemm(first) && sums && second.group == Group::tensor && feeds(first, second);
}

/// A bias gradient may stand between a gather and its GEMM, and can as well come after both.
void bring_gemm_forward(Ops& ops, std::size_t gather) {
  const auto next = ops.begin() + static_cast<int>(gather) + 1;
  const auto gemm = std::find_if(next, ops.end(), [](const Op& op) { return op.phase != Phase::weight_gradient; });
  if (gemm != ops.end() && gathers_for_gemm(ops[gather], *gemm)) std::rotate(next, gemm, gemm + 1);
}

void append_pieces(const Draft& draft, const Op& first, const Op& second, Ops& ops) {
  const Program& program = draft.program;
  const bool in_tower = program.tensors[first.outputs[0]].rows.symbol == Symbol::images;
  const int segments = draft.scenario.plan.sp && !in_tower ? draft.scenario.plan.tp : 1;
  const int64_t segment_rows = program.tensors[first.outputs[0]].rows.value(program.typical) / segments;
  const std::optional<int>& separate = draft.scenario.plan.overlap_pieces;
  const auto count = static_cast<int>(std::min<int64_t>(separate.value_or(kPieces), segment_rows));
  const auto append = [&](const Op& op, int index) {
    Op& piece = ops.emplace_back(op);
    piece.piece = {index, count, segments};
    if (index > 0 && !separate) piece.eager.calls = 0;
  };
  for (int index = 0; index < count; ++index) {
    append(first, index);
    if (is_gemm(first)) append(second, index);
  }
  for (int index = 0; index < count && !is_gemm(first); ++index) append(second, index);
}

}  // namespace

void overlap_pieces(Draft& draft) {
  if (!draft.scenario.plan.overlap_tp) return;
  for (Block& block : draft.program.blocks) {
    Ops whole = std::exchange(block.ops, {});
    for (std::size_t i = 0; i < whole.size(); ++i) {
      bring_gemm_forward(whole, i);
      const bool has_next = i + 1 < whole.size();
      // A sum that a weight gradient follows is hidden already.
      const bool hidden = i + 2 < whole.size() && whole[i + 2].kind == OpKind::linear_weight_gradient;
      if (has_next &&
          (gathers_for_gemm(whole[i], whole[i + 1]) || (!hidden && sums_after_gemm(whole[i], whole[i + 1])))) {
        append_pieces(draft, whole[i], whole[i + 1], block.ops);
        ++i;
      } else {
        block.ops.push_back(whole[i]);
      }
    }
  }
}

}  // namespace shardlab
