// Expert parallelism, and the dispatchers that take tokens to their experts. No token is dropped.
//
//   direct     The cards tell each other how many tokens they route to each expert, which sizes an all-to-all.
//   alltoall   The same, but a tensor rank sends only its columns, and the routed tokens are then gathered over tp.
//   allgather  Every card routes all the group's tokens, runs its own experts' share, and the results are summed.
#include <cmath>
#include <utility>

#include "core/errors.h"
#include "scenario/plan_options.h"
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
  ExpertPlacer(Draft& draft, Unit& unit)
      : draft_(draft),
        plan_(draft.scenario.plan),
        placed_(unit.forward),
        gathers_tokens_(plan_.dispatcher == Dispatcher::allgather && plan_.ep > 1),
        splits_columns_(plan_.dispatcher == Dispatcher::alltoall && plan_.tp > 1 && plan_.sp &&
                        draft.scenario.model.hidden % plan_.tp == 0) {}

  void place() {
    if (plan_.ep == 1 && !splits_columns_) return;
    for (Op& op : std::exchange(placed_, {})) {
      module_ = op.module;
      if (op.counts != kNoTensor) op.counts = all_counts_;
      if (op.kind == OpKind::route) {
        route(std::move(op));
      } else if (op.kind == OpKind::dispatch) {
        send_out(std::move(op));
      } else if (op.kind == OpKind::combine) {
        bring_back(std::move(op));
      } else if (splits_columns_ && op.is_in("combine")) {
        trade_columns_for_tokens(op.inputs[0], op.outputs[0]);
      } else {
        if (sorted_ != kNoTensor && plan_.ep > 1) mark_routed(op.outputs);
        placed_.push_back(std::move(op));
      }
    }
  }

 private:
  TensorId append(Op op) {
    op.module = module_;
    return placed_.emplace_back(std::move(op)).outputs[0];
  }

  TensorId reshaped(TensorId x, std::string_view suffix, int more_rows, int fewer_cols = 1) {
    const Tensor shape = draft_.tensor(x);
    return draft_.add_reshaped(x, suffix, shape.rows.times(more_rows), {shape.cols.factor / fewer_cols});
  }

  TensorId gather(Group group, TensorId x) {
    const TensorId all = reshaped(x, " of all ranks", draft_.program.mesh.size(group));
    return append(collective(OpKind::all_gather, group, x, all));
  }

  /// Each tensor rank's columns, one block of rows after another.
  TensorId split_columns(TensorId x) {
    return append(
        {OpKind::transpose, {x}, {reshaped(x, " by rank", plan_.tp, plan_.tp)}, {}, attr::Transpose{0, plan_.tp}});
  }

  void join_columns(TensorId by_rank, TensorId whole) {
    append({OpKind::transpose, {by_rank}, {whole}, {}, attr::Transpose{plan_.tp, 0}});
  }

  void trade_columns_for_tokens(TensorId x, TensorId own_tokens) {
    join_columns(append(collective(OpKind::all_to_all, Group::tensor, x, draft_.add_like(x, ""))), own_tokens);
  }

  /// The router takes the rank's own tokens, in place of the gather of them all that comes just before it.
  void route_own_tokens() {
    const auto gathered = placed_.end() - 2;
    ensure(gathered->kind == OpKind::all_gather, "the router does not follow a gather");
    own_tokens_ = placed_.back().inputs[0] = gathered->inputs[0];
    placed_.erase(gathered);
    const TensorId logits = placed_.back().outputs[0];
    const TensorId own = placed_.back().outputs[0] = draft_.add_like(logits, "");
    draft_.tensor(own).rows = draft_.tensor(own_tokens_).rows;
    append(collective(OpKind::all_gather, Group::tensor, own, logits));
  }

  void route(Op op) {
    if (splits_columns_) route_own_tokens();
    all_counts_ = op.outputs[3];
    if (gathers_tokens_) {
      op.inputs[0] = gather(Group::expert, op.inputs[0]);
      for (const int i : {0, 1, 2}) draft_.tensor(op.outputs[i]).rows = draft_.tensor(op.inputs[0]).rows;
    }
    placed_.push_back(std::move(op));
    if (!gathers_tokens_ && plan_.ep > 1) all_counts_ = gather(Group::expert, all_counts_);
  }

  /// A step waits for each layer's busiest card, but a card's memory holds all its layers' tokens.
  void bind_routed(Extent balanced) {
    Program& program = draft_.program;
    const auto rows = [&](const Bindings& bindings, int64_t layers) {
      return std::llround(static_cast<double>(balanced.value(bindings)) * expert_skew_of(draft_.scenario, layers));
    };
    const bool holds_one_layer = plan_.recompute == Recompute::full && !plan_.recompute_layers;
    program.typical.routed = rows(program.typical, 1);
    program.largest.routed = rows(program.largest, holds_one_layer ? 1 : draft_.scenario.model.layers / plan_.pp);
  }

  void send_out(Op dispatch) {
    const TensorId arrived = dispatch.outputs[0];
    sorted_ = reshaped(arrived, "", 1, splits_columns_ ? plan_.tp : 1);
    if (plan_.ep > 1) {
      bind_routed(draft_.tensor(arrived).rows);
      mark_routed({arrived});
    }
    if (gathers_tokens_) {
      dispatch.inputs[0] = gather(Group::expert, dispatch.inputs[0]);
      dispatch.counts = all_counts_;
      return placed_.push_back(std::move(dispatch));
    }
    if (splits_columns_) {
      const TensorId by_rank = split_columns(own_tokens_);
      dispatch.inputs[0] = append(collective(OpKind::all_to_all, Group::tensor, by_rank, draft_.add_like(by_rank, "")));
    }
    dispatch.outputs[0] = sorted_;
    placed_.push_back(std::move(dispatch));
    if (!splits_columns_) return exchange(sorted_, arrived, false);
    const TensorId part = plan_.ep > 1 ? reshaped(arrived, "", 1, plan_.tp) : sorted_;
    if (plan_.ep > 1) exchange(sorted_, part, false);
    join_columns(gather(Group::tensor, part), arrived);
  }

  void bring_back(Op combine) {
    const TensorId sorted = std::exchange(sorted_, kNoTensor);
    TensorId& results = combine.inputs[0];
    const TensorId y = combine.outputs[0];
    if (gathers_tokens_) {
      combine.outputs[0] = reshaped(y, " of all ranks", plan_.ep);
      combine.counts = all_counts_;
      append(collective(OpKind::reduce_scatter, Group::expert, append(std::move(combine)), y));
      return;
    }
    if (splits_columns_) {
      const TensorId summed = reshaped(results, " summed", 1, plan_.tp);
      results = append(collective(OpKind::reduce_scatter, Group::tensor, split_columns(results), summed));
      draft_.tensor(y).cols = draft_.tensor(sorted).cols;
    }
    if (plan_.ep > 1) {
      const TensorId returned = draft_.add_like(sorted, " returned");
      exchange(std::exchange(results, returned), returned, true);
    }
    placed_.push_back(std::move(combine));
  }

  void exchange(TensorId from, TensorId to, bool inverse) {
    Op op = collective(OpKind::all_to_all, Group::expert, from, to);
    op.counts = all_counts_;
    op.inverse = inverse;
    append(std::move(op));
  }

  void mark_routed(const std::vector<TensorId>& tensors) {
    for (const TensorId id : tensors) draft_.tensor(id).rows = {1, Symbol::routed};
  }

  Draft& draft_;
  const Plan& plan_;
  Ops& placed_;
  bool gathers_tokens_;
  bool splits_columns_;
  std::string module_;  ///< of the op that is being placed
  TensorId own_tokens_ = kNoTensor;
  TensorId all_counts_ = kNoTensor;
  TensorId sorted_ = kNoTensor;  ///< set while the tokens are away on their experts' cards
};

}  // namespace

void place_experts(Draft& draft) {
  deal_experts(draft);
  for (Unit& unit : draft.units) ExpertPlacer(draft, unit).place();
}

}  // namespace shardlab
