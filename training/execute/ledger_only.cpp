#include "training/execute/ledger_only.h"

namespace shardlab {

std::vector<bool> ledger_only_tensors(const Program& program) {
  std::vector<bool> untouched(program.tensors.size(), true);
  const auto touch = [&](TensorId id) { untouched[id] = untouched[program.root_of(id)] = false; };
  for (const Block& block : program.blocks) {
    for (const Op& op : block.ops) {
      const bool only_keeps_books = op.kind == OpKind::reserve || op.kind == OpKind::release ||
                                    op.kind == OpKind::wait || op.kind == OpKind::overhead;
      // Memory that passes from one tensor to another must suit both.
      if (only_keeps_books && !op.reuses_input) continue;
      for_each_use(op, touch);
      for_each_write(op, touch);
    }
  }
  // A view is an address inside its base.
  for (const Tensor& tensor : program.tensors) {
    if (tensor.view) untouched[tensor.view->base] = false;
  }
  return untouched;
}

}  // namespace shardlab
