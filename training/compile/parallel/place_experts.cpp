// Expert parallelism. The cards of a group first tell each other how many tokens they route to each expert, which
// fixes the size of every message. No token is dropped.
#include <cmath>
#include <utility>

#include "core/errors.h"
#include "training/compile/passes.h"

namespace shardlab {
namespace {

void deal_experts(Draft& draft) {
  const int ranks = draft.scenario.plan.ep;
  int64_t& local_experts = draft.program.local_experts;
  for (Parameter& parameter : draft.program.parameters) {
    if (parameter.experts == 0) continue;
    ensure(local_experts == 0 || local_experts * ranks == parameter.experts,
           "the layers differ in their number of experts");
    local_experts = parameter.experts / ranks;
    draft.tensor(parameter.weight).rows.factor /= ranks;
    parameter.sharing.is_expert = ranks > 1;
  }
}

class ExpertPlacer {
 public:
  ExpertPlacer(Draft& draft, Unit& unit) : draft_(draft), placed_(unit.forward) {}

  void place() {
    for (Op& op : std::exchange(placed_, {})) {
      if (op.counts != kNoTensor) op.counts = all_counts_;
      if (op.kind == OpKind::route) {
        gather_counts(op);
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
  void gather_counts(const Op& route) {
    const TensorId counts = route.outputs[3];
    all_counts_ = draft_.add_reshaped(counts, " of all ranks", {draft_.scenario.plan.ep}, draft_.tensor(counts).cols);
    placed_.push_back(route);
    placed_.push_back(beside(route, collective(OpKind::all_gather, Group::expert, counts, all_counts_)));
  }

  void send_out(Op dispatch) {
    const TensorId arrived = dispatch.outputs[0];
    Bindings& typical = draft_.program.typical;
    const auto balanced_rows = static_cast<double>(draft_.tensor(arrived).rows.value(typical));
    typical.routed = std::llround(balanced_rows * draft_.scenario.plan.expert_skew);
    sorted_ = dispatch.outputs[0] = draft_.add_like(arrived, "");
    mark_routed({arrived});
    placed_.push_back(dispatch);
    exchange(dispatch, sorted_, arrived, false);
  }

  void bring_back(Op combine) {
    const TensorId returned = draft_.add_like(std::exchange(sorted_, kNoTensor), " returned");
    exchange(combine, std::exchange(combine.inputs[0], returned), returned, true);
    placed_.push_back(std::move(combine));
  }

  void exchange(const Op& origin, TensorId from, TensorId to, bool inverse) {
    Op& op = placed_.emplace_back(beside(origin, collective(OpKind::all_to_all, Group::expert, from, to)));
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
  deal_experts(draft);
  if (draft.scenario.plan.ep == 1) return;
  for (Unit& unit : draft.units) ExpertPlacer(draft, unit).place();
}

}  // namespace shardlab
