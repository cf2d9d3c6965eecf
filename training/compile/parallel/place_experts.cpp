// Expert parallelism, and the dispatchers that take tokens to their experts.
//
//   direct     The cards tell each other how many tokens they route to each expert, which sizes an all-to-all.
//   alltoall   The same, but a tensor rank sends only its columns, and the routed tokens are then gathered over tp.
//   allgather  Every card routes all the group's tokens, runs its own experts' share, and the results are summed.
//   deepep     As direct, and timed as if each token went once to each node and card.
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
    parameter.sharing.is_expert = ranks > 1 || draft.expert_tensor_group() != Group::tensor;
  }
}

class ExpertPlacer {
 public:
  ExpertPlacer(Draft& draft, Unit& unit)
      : draft_(draft),
        plan_(draft.scenario.plan),
        placed_(unit.forward),
        gathers_tokens_(plan_.dispatcher == Dispatcher::allgather && plan_.ep > 1),
        tensor_group_(draft.expert_tensor_group()),
        tensor_ranks_(draft.program.mesh.size(tensor_group_)),
        splits_columns_(plan_.dispatcher == Dispatcher::alltoall && tensor_ranks_ > 1 && plan_.sp &&
                        draft.scenario.model.hidden % tensor_ranks_ == 0),
        has_capacity_(plan_.expert_capacity > 0),
        rows_vary_(plan_.ep > 1 || has_capacity_) {}

  void place() {
    for (Op& op : std::exchange(placed_, {})) {
      module_ = op.module;
      if (op.counts != kNoTensor) op.counts = all_counts_;
      if (op.kind == OpKind::route) {
        route(std::move(op));
      } else if (op.kind == OpKind::count_loads) {
        sum_loads(std::move(op));
      } else if (op.kind == OpKind::sort_shares) {
        sort_shares(std::move(op));
      } else if (op.kind == OpKind::dispatch) {
        send_out(std::move(op));
      } else if (op.kind == OpKind::combine) {
        bring_back(std::move(op));
      } else if (splits_columns_ && op.is_in("combine")) {
        trade_columns_for_tokens(op.inputs[0], op.outputs[0]);
      } else {
        if (sorted_ != kNoTensor && rows_vary_) mark_routed(op.outputs);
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
    return append({OpKind::transpose,
                   {x},
                   {reshaped(x, " by rank", tensor_ranks_, tensor_ranks_)},
                   {},
                   attr::Transpose{0, tensor_ranks_}});
  }

  void join_columns(TensorId by_rank, TensorId whole) {
    append({OpKind::transpose, {by_rank}, {whole}, {}, attr::Transpose{tensor_ranks_, 0}});
  }

  void trade_columns_for_tokens(TensorId x, TensorId own_tokens) {
    join_columns(append(collective(OpKind::all_to_all, tensor_group_, x, draft_.add_like(x, ""))), own_tokens);
  }

  /// The router takes the rank's own tokens, in place of the gather of them all that comes just before it.
  void route_own_tokens() {
    auto op =
        std::find_if(placed_.rbegin(), placed_.rend(), [](const Op& each) { return !each.is_in("router"); }).base() - 1;
    ensure(op->kind == OpKind::all_gather, "the router does not follow a gather");
    own_tokens_ = op[1].inputs[0] = op->inputs[0];
    const TensorId logits = placed_.back().outputs[0];
    const TensorId own = placed_.back().outputs[0] = draft_.add_like(logits, "");
    for (op = placed_.erase(op); op != placed_.end(); ++op)
      draft_.tensor(op->outputs[0]).rows = draft_.tensor(own_tokens_).rows;
    append(collective(OpKind::all_gather, tensor_group_, own, logits));
  }

  /// Over the ranks that have other parts of each sequence.
  void sum_loads(Op count) {
    placed_.push_back(std::move(count));
    for (const Group group : {Group::tensor, Group::context}) {
      if (draft_.program.mesh.size(group) == 1) continue;
      const TensorId sum = placed_.back().outputs[0];
      const TensorId part = placed_.back().outputs[0] = draft_.add_like(sum, "");
      append(collective(OpKind::all_reduce, group, part, sum));
    }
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
      const int64_t choices = balanced.value(bindings);
      const int64_t wanted = std::llround(static_cast<double>(choices) * expert_skew_of(draft_.scenario, layers));
      if (!has_capacity_) return wanted;
      const int64_t most = draft_.scenario.model.experts * expert_capacity_of(draft_.scenario, choices);
      return plan_.pad_to_capacity ? most : std::min(wanted, most);
    };
    const bool holds_one_layer = plan_.recompute == Recompute::full && !plan_.recompute_layers;
    program.typical.routed = rows(program.typical, 1);
    program.largest.routed =
        rows(program.largest, holds_one_layer ? 1 : std::max<int64_t>(1, draft_.scenario.model.layers / plan_.pp));
  }

  /// A card sends as many rows as it gets.
  [[nodiscard]] bool sends_evenly() const { return has_capacity_ && (plan_.pad_to_capacity || plan_.ep == 1); }

  void sort_shares(Op sort) {
    const TensorId arrived = sort.outputs[0];
    if (plan_.ep > 1 && !gathers_tokens_) {
      sort.outputs[0] = draft_.add_like(arrived, "");
      if (sends_evenly()) mark_routed(sort.outputs);
      waiting_shares_ = {sort.outputs[0], arrived};
    }
    if (rows_vary_) mark_routed({arrived});
    if (has_capacity_ || gathers_tokens_) sort.counts = all_counts_;
    placed_.push_back(std::move(sort));
  }

  /// The shares follow their tokens at once, so that one wait serves both in either pass.
  void exchange_out(TensorId from, TensorId to) {
    exchange(from, to, false);
    if (const auto shares = std::exchange(waiting_shares_, std::nullopt))
      exchange(shares->first, shares->second, false);
  }

  void send_out(Op dispatch) {
    const TensorId arrived = dispatch.outputs[0];
    sorted_ = reshaped(arrived, "", 1, splits_columns_ ? tensor_ranks_ : 1);
    if (rows_vary_) {
      bind_routed(draft_.tensor(arrived).rows);
      mark_routed({arrived});
    }
    if (has_capacity_) dispatch.counts = all_counts_;
    if (sends_evenly()) mark_routed({sorted_});
    if (plan_.ep == 1 && !splits_columns_) return placed_.push_back(std::move(dispatch));
    if (gathers_tokens_) {
      dispatch.inputs[0] = gather(Group::expert, dispatch.inputs[0]);
      dispatch.counts = all_counts_;
      return placed_.push_back(std::move(dispatch));
    }
    if (splits_columns_) {
      const TensorId by_rank = split_columns(own_tokens_);
      dispatch.inputs[0] = append(collective(OpKind::all_to_all, tensor_group_, by_rank, draft_.add_like(by_rank, "")));
    }
    dispatch.outputs[0] = sorted_;
    placed_.push_back(std::move(dispatch));
    if (!splits_columns_) return exchange_out(sorted_, arrived);
    const TensorId part = plan_.ep > 1 ? reshaped(arrived, "", 1, tensor_ranks_) : sorted_;
    if (plan_.ep > 1) exchange_out(sorted_, part);
    join_columns(gather(tensor_group_, part), arrived);
  }

  void bring_back(Op combine) {
    const TensorId sorted = std::exchange(sorted_, kNoTensor);
    TensorId& results = combine.inputs[0];
    const TensorId y = combine.outputs[0];
    if (has_capacity_) combine.counts = all_counts_;
    if (gathers_tokens_) {
      combine.outputs[0] = reshaped(y, " of all ranks", plan_.ep);
      combine.counts = all_counts_;
      append(collective(OpKind::reduce_scatter, Group::expert, append(std::move(combine)), y));
      return;
    }
    if (splits_columns_) {
      const TensorId summed = reshaped(results, " summed", 1, tensor_ranks_);
      results = append(collective(OpKind::reduce_scatter, tensor_group_, split_columns(results), summed));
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
    if (plan_.dispatcher == Dispatcher::deepep) op.tuning.merged_rows = static_cast<int>(draft_.scenario.model.top_k);
    append(std::move(op));
  }

  void mark_routed(const TensorIds& tensors) {
    for (const TensorId id : tensors) draft_.tensor(id).rows = {1, Symbol::routed};
  }

  Draft& draft_;
  const Plan& plan_;
  Ops& placed_;
  bool gathers_tokens_;
  Group tensor_group_;  ///< that splits each expert
  int tensor_ranks_;
  bool splits_columns_;
  bool has_capacity_;
  bool rows_vary_;      ///< that reach this card's experts
  std::string module_;  ///< of the op that is being placed
  TensorId own_tokens_ = kNoTensor;
  TensorId all_counts_ = kNoTensor;
  TensorId sorted_ = kNoTensor;  ///< set while the tokens are away on their experts' cards
  std::optional<std::pair<TensorId, TensorId>> waiting_shares_;  ///< as they leave, and as they arrive
};

/// The shared expert's first GEMM runs beside the all-to-all that takes the tokens out, and its second beside the one
/// that brings them back.
void hide_exchanges_behind_shared_experts(Ops& ops) {
  const auto is_shared = [](const Op& op) { return op.is_in("shared"); };
  const auto after_last_exchange = [&](Ops::iterator end, const char* module) {
    const auto is_it = [&](const Op& op) { return op.group == Group::expert && op.is_in(module); };
    return std::find_if(std::reverse_iterator(end), ops.rend(), is_it).base();
  };
  for (auto first = std::ranges::find_if(ops, is_shared); first != ops.end();) {
    const auto last = std::find_if_not(first, ops.end(), is_shared);
    const auto down = std::find_if(first, last, [](const Op& op) { return op.is_in("shared_down"); });
    std::rotate(after_last_exchange(first, "dispatch"), first, down);
    std::rotate(after_last_exchange(down, "combine"), down, last);
    first = std::find_if(last, ops.end(), is_shared);
  }
}

}  // namespace

void place_experts(Draft& draft) {
  deal_experts(draft);
  const Plan& plan = draft.scenario.plan;
  for (Unit& unit : draft.units) {
    ExpertPlacer(draft, unit).place();
    if (plan.overlap_ep && plan.ep > 1) hide_exchanges_behind_shared_experts(unit.forward);
  }
}

}  // namespace shardlab
