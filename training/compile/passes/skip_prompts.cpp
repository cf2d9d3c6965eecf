// Transformers' logits_to_keep: the head drops the rows that carry no loss before it makes the logits.
#include <algorithm>

#include "training/compile/batch_bindings.h"
#include "training/compile/passes.h"

namespace shardlab {

void skip_prompts(Draft& draft) {
  if (!skips_prompt_logits(draft.scenario)) return;
  Ops& head = draft.head().forward;
  const auto logits = std::ranges::find(head, OpKind::linear, &Op::kind);
  const TensorId all = logits->inputs[0];
  const Extent scored{1, Symbol::scored};
  const TensorId taken = draft.add_reshaped(all, " of scored tokens", scored, draft.tensor(all).cols);
  logits->inputs[0] = taken;
  for (auto op = logits; op != head.end(); ++op) {
    // Every tensor rank's statistics are gathered.
    const int copies = op->kind == OpKind::all_gather ? draft.scenario.plan.tp : 1;
    for (const TensorId output : op->outputs) draft.tensor(output).rows = scored.times(copies);
  }
  head.insert(logits, beside(*logits, {OpKind::take_scored, {all}, {taken}}));
}

}  // namespace shardlab
