// What a framework saves and rereads in a forward pass beyond the arithmetic. These ops take time and memory and change
// no value. Their outputs are saved for the backward pass, apart from those that are owned as buffers.
#include <span>
#include <utility>

#include "training/compile/passes.h"

namespace shardlab {
namespace {

class OverheadWriter {
 public:
  OverheadWriter(Draft& draft, Unit& unit) : draft_(draft), unit_(unit), quirks_(draft.scenario.framework.memory) {}

  void write() {
    for (const Op& op : std::exchange(unit_.forward, {})) {
      if (op.kind == OpKind::logit_stats) before_loss(op.inputs[0]);
      unit_.forward.push_back(op);
      if (unit_.per_layer()) after_layer_op(op);
      if (op.kind == OpKind::cast && !op.in_adapter && quirks_.keeps_logits)
        unit_.forward.push_back({OpKind::wait, op.inputs});
    }
  }

 private:
  void after_layer_op(const Op& op) {
    if (op.kind == OpKind::softmax && quirks_.attention_dropout) {
      const std::vector<TensorId> saved = {mask_of(op.outputs[0]), draft_.add_like(op.outputs[0], " dropped")};
      unit_.forward.push_back({OpKind::overhead, {op.outputs[0]}, saved});
      if (draft_.scenario.plan.recompute == Recompute::selective) draft_.recomputed.insert(saved.begin(), saved.end());
    } else if (op.kind == OpKind::add && !op.in_adapter) {
      if (quirks_.hidden_dropout && draft_.scenario.model.arch == Arch::gpt) {
        unit_.forward.push_back({OpKind::overhead, {op.outputs[0]}, {mask_of(op.outputs[0])}});
      }
      save_copies(op.outputs[0], quirks_.hidden_copies);
    } else if (op.kind == OpKind::attention || op.kind == OpKind::head_mix) {
      save_copies(op.outputs[0], quirks_.attention_copies);
    } else if (op.kind == OpKind::swiglu && !quirks_.fused_swiglu) {
      save_copies(op.outputs[0], 1);
    }
  }

  void before_loss(TensorId logits) {
    if (draft_.scenario.plan.fuse_loss) return;
    std::vector<TensorId> temporaries;
    for (int i = 0; i < quirks_.loss_temporaries; ++i) {
      draft_.tensor(temporaries.emplace_back(draft_.add_like(logits, " copy"))).owner = Owner::buffers;
    }
    if (!temporaries.empty()) unit_.forward.push_back({OpKind::overhead, {logits}, temporaries});
    for (int i = 0; i < quirks_.loss_passes; ++i) unit_.forward.push_back({OpKind::overhead, {}, {}, {logits}});
  }

  void save_copies(TensorId x, int count) {
    for (int i = 0; i < count; ++i) unit_.forward.push_back({OpKind::overhead, {x}, {draft_.add_like(x, " copy")}});
  }

  TensorId mask_of(TensorId x) {
    const TensorId mask = draft_.add_like(x, " dropout mask");
    draft_.tensor(mask).dtype = DType::uint8;
    return mask;
  }

  Draft& draft_;
  Unit& unit_;
  const FrameworkMemory& quirks_;
};

}  // namespace

void add_overheads(Draft& draft) {
  const std::size_t first_added = draft.program.tensors.size();
  for (Unit& unit : draft.units) OverheadWriter(draft, unit).write();
  for (Tensor& added : std::span(draft.program.tensors).subspan(first_added)) added.is_unchecked = true;
}

}  // namespace shardlab
