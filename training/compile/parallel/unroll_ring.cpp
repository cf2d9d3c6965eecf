// Ring attention (Liu et al., 2023). Queries stay put while keys and values go round the context group, each hop
// hidden behind the attention to the block before. In the backward pass a block's gradients follow it round, and come
// home after a full turn. A double ring (Gu et al., 2024) makes a turn of a small ring between two hops of a large
// one, each of which is hidden behind that whole turn.
#include <utility>

#include "scenario/plan_options.h"
#include "training/compile/passes.h"

namespace shardlab {
namespace {

class RingWriter {
 public:
  RingWriter(Draft& draft, const Op& whole, Ops& ops)
      : draft_(draft),
        whole_(whole),
        ops_(ops),
        layout_(draft.program.context),
        steps_(draft.program.mesh.size(layout_.holders)),
        turn_(layout_.window > 1 ? layout_.window : steps_),
        inner_(turn_ < steps_ ? Group::context_inner : layout_.holders),
        inputs_(whole.inputs) {}

  void forward() {
    TensorIds merged = attend(0);
    for (int step = 1; step < steps_; ++step) {
      const TensorIds part = attend(step);
      const TensorIds next = step == steps_ - 1 ? whole_.outputs : like_outputs();
      if (step < steps_ - 1) draft_.tensor(next[0]).dtype = DType::fp32;
      append({OpKind::merge_attention, {merged[0], merged[1], part[0], part[1]}, next});
      merged = next;
    }
  }

  void backward() {
    TensorIds sums;
    for (int step = 0; step < steps_; ++step) {
      const bool last = step == steps_ - 1;
      const TensorIds part = attend(step);
      if (step == 0) sums = part;
      for (std::size_t i = 0; i < sums.size(); ++i) {
        const bool travels = i > 0;
        if (step > 0) {
          const TensorId sum = last && !travels ? whole_.outputs[i] : draft_.add_like(part[i], "");
          append({OpKind::add, {part[i], std::exchange(sums[i], sum)}, {sum}});
        }
        if (!travels) continue;
        const bool hops = turn_ < steps_ && (step + 1) % turn_ == 0;
        if (hops) sums[i] = shift(inner_, sums[i], draft_.add_like(sums[i], ""));
        sums[i] = shift(hops ? Group::context_outer : inner_, sums[i],
                        last ? whole_.outputs[i] : draft_.add_like(sums[i], ""));
      }
    }
  }

 private:
  /// Starts the next hop, and attends to the block at hand.
  TensorIds attend(int step) {
    Op op{whole_.kind, inputs_, like_outputs(), {}, whole_.attributes};
    auto& attention = std::get<attr::Attention>(op.attributes);
    attention.ring_step = step;
    if (op.kind == OpKind::attention && step > 0) op.inputs.resize(3);  // a sink joins the sum once
    attention.is_dense = !layout_.is_balanced;
    for (const int i : {1, 2}) {
      const auto arriving = [&] { return draft_.add_like(whole_.inputs[i], " from the ring"); };
      if (step % turn_ == 0 && step + turn_ < steps_)
        next_turn_[i] = shift(Group::context_outer, inputs_[i], arriving());
      inputs_[i] = (step + 1) % turn_ == 0 ? next_turn_[i] : shift(inner_, inputs_[i], arriving());
    }
    return append(std::move(op)).outputs;
  }

  TensorIds like_outputs() {
    TensorIds parts;
    parts.reserve(whole_.outputs.size());
    for (const TensorId output : whole_.outputs) parts.push_back(draft_.add_like(output, " part"));
    return parts;
  }

  TensorId shift(Group group, TensorId from, TensorId to) {
    Op op = collective(OpKind::shift, group, from, to);
    op.tuning.half_duplex = !draft_.scenario.plan.cp_duplex;
    return append(std::move(op)).outputs[0];
  }

  const Op& append(Op op) { return ops_.emplace_back(beside(whole_, std::move(op))); }

  Draft& draft_;
  const Op& whole_;
  Ops& ops_;
  const ContextLayout& layout_;
  int steps_;
  int turn_;  ///< steps round the small ring, which is the only one unless there is a window
  Group inner_;
  TensorIds inputs_;
  std::array<TensorId, 3> next_turn_{};  ///< the inputs that the large ring is bringing
};

}  // namespace

void unroll_ring(Draft& draft) {
  if (!has_ring(draft.scenario.plan)) return;
  for (Block& block : draft.program.blocks) {
    for (Op& op : std::exchange(block.ops, {})) {
      if (!is_attention(op.kind) || op.get<attr::Attention>().patch_group > 0) {
        block.ops.push_back(std::move(op));
      } else if (op.kind == OpKind::attention) {
        RingWriter(draft, op, block.ops).forward();
      } else {
        RingWriter(draft, op, block.ops).backward();
      }
    }
  }
}

}  // namespace shardlab
