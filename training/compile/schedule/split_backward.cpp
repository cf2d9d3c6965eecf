// A schedule that puts off only some weight gradients needs each backward pass in two forms. The whole one frees a
// layer's gradients at once, and hides its collectives behind the weight gradients. The split one can do neither.
#include <deque>
#include <ranges>

#include "training/compile/passes.h"
#include "training/compile/schedule/routines.h"

namespace shardlab {
namespace {

/// The gradients of vectors do not wait, unless ZeRO needs all of a unit's gradients at one time. What is recomputed
/// for the weight gradients alone waits with them.
bool can_wait(const Plan& plan, const Op& op, const std::set<TensorId>& needed_at_once) {
  if (op.phase == Phase::weight_gradient) return has_flag(op.kind, kMatrixGradient | kNoValues) || plan.zero >= 2;
  return op.phase == Phase::recompute && !op.outputs.empty() && op.updates.empty() &&
         std::ranges::none_of(op.outputs, [&](TensorId id) { return needed_at_once.contains(id); });
}

/// A chunked loss takes its weight's gradient together with its input's, so ZeRO leaves nothing of its unit to put off.
bool can_split(const Draft& draft, const PassBlocks& whole) {
  if (whole.backward < 0) return false;
  return draft.scenario.plan.zero < 2 ||
         std::ranges::count(draft.program.blocks[whole.backward].ops, OpKind::chunked_loss, &Op::kind) == 0;
}

PassBlocks split_form(Draft& draft, const Unit& unit, const PassBlocks& whole) {
  std::deque<Op> at_once;
  std::deque<Op> later;
  std::set<TensorId> needed_at_once;
  for (const Op& op : std::views::reverse(draft.program.blocks[whole.backward].ops)) {
    const bool waits = can_wait(draft.scenario.plan, op, needed_at_once);
    (waits ? later : at_once).push_front(op);
    if (!waits) for_each_use(op, [&](TensorId id) { needed_at_once.insert(id); });
  }
  // Both forms need the same tensors, so either may follow the whole form's forward pass.
  return {draft.add_block(unit.name + " forward", draft.program.blocks[whole.forward].ops),
          draft.add_block(unit.name + " input gradients", {at_once.begin(), at_once.end()}),
          draft.add_block(unit.name + " weight gradients", {later.begin(), later.end()})};
}

}  // namespace

void split_backward(Draft& draft) {
  if (!draft.recipe.schedule.splits_some_passes) return;
  for (Unit& unit : draft.units) {
    for (const auto& [savers, whole] : std::map(unit.passes)) {
      if (can_split(draft, whole)) unit.passes[savers | kSplitForm] = split_form(draft, unit, whole);
    }
  }
}

}  // namespace shardlab
