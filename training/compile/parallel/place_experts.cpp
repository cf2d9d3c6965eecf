// Expert parallelism. The cards of a group first tell each other how many tokens they route to each expert, which
// fixes the size of every message. No token is dropped.
#include <cmath>
#include <utility>

#include "training/compile/passes.h"

namespace shardlab {
namespace {

void deal_experts(Draft& draft) {
  for (Parameter& parameter : draft.program.parameters) {
    if (parameter.experts == 0) continue;
    draft.tensor(parameter.weight).rows.factor /= draft.scenario.plan.ep;
    parameter.sharing.is_expert = true;
  }
}

class ExpertPlacer {
 public:
  ExpertPlacer(Draft& draft, Unit& unit) : draft_(draft), placed_(unit.forward) {}

  void place() {
    for (Op& op : std::exchange(placed_, {})) {
      if (op.counts != kNoTensor) op.counts = all_counts_;
      if (op.kind == OpKind::route) {
        gather_counts(std::move(op));
      } else if (op.kind == OpKind::dispatch) {
        send_out(std::move(op));
      } else if (op.kind == OpKind::combine) {
        bring_back(std::move(op));
      } else {
        if (sorted_ != kNoTensor) mark_routed(op.outputs);
        placed_.push_back(std::move(op));
      }
    }
  }

 private:
  void gather_counts(Op route) {
    const TensorId counts = route.outputs[3];
    all_counts_ = draft_.add_reshaped(counts, " of all ranks", {draft_.scenario.plan.ep}, draft_.tensor(counts).cols);
    placed_.push_back(std::move(route));
    placed_.push_back(collective(OpKind::all_gather, Group::expert, counts, all_counts_));
  }

  void send_out(Op dispatch) {
    const TensorId arrived = dispatch.outputs[0];
    Bindings& typical = draft_.program.typical;
    const auto balanced_rows = static_cast<double>(draft_.tensor(arrived).rows.value(typical));
    typical.routed = std::llround(balanced_rows * draft_.scenario.plan.expert_skew);
    sorted_ = dispatch.outputs[0] = draft_.add_like(arrived, "");
    mark_routed({arrived});
    placed_.push_back(std::move(dispatch));
    exchange(sorted_, arrived, false);
  }

  void bring_back(Op combine) {
    const TensorId returned = draft_.add_like(std::exchange(sorted_, kNoTensor), " returned");
    exchange(std::exchange(combine.inputs[0], returned), returned, true);
    placed_.push_back(std::move(combine));
  }

  void exchange(TensorId from, TensorId to, bool inverse) {
    Op& op = placed_.emplace_back(collective(OpKind::all_to_all, Group::expert, from, to));
    op.counts = all_counts_;
    op.inverse = inverse;
  }

  void mark_routed(const std::vector<TensorId>& tensors) {
    for (const TensorId id : tensors) draft_.tensor(id).rows = {1, Symbol::routed};
  }

  Draft& draft_;
  Ops& placed_;
  TensorId all_counts_ = kNoTensor;
  TensorId sorted_ = kNoTensor;  ///< set while the tokens are away on their experts' cards
};

}  // namespace

void place_experts(Draft& draft) {
  draft.program.local_experts = draft.scenario.model.experts / draft.scenario.plan.ep;
  if (draft.scenario.plan.ep == 1) return;
  deal_experts(draft);
  for (Unit& unit : draft.units) ExpertPlacer(draft, unit).place();
}

}  // namespace shardlab
