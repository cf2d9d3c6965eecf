#include "training/run/trainer.h"

#include <functional>
#include <utility>

#include "training/pitfalls/op_wrappers.h"

namespace shardlab {
namespace {

/// The card with the same coordinates, wrapped round where an axis is shorter.
int same_coordinates(const Mesh& from, int card, const Mesh& to) {
  int found = 0;
  for (const Axis axis : kTensorFirst) found = to.moved(found, axis, from.coordinate(axis, card) % to.size(axis));
  return found;
}

OpHooks hooks_of(const Workload& workload, std::function<void(const OpContext&)> after_op) {
  OpHooks hooks = hooks_for_pitfalls(workload);
  hooks.after = std::move(after_op);
  return hooks;
}

}  // namespace

std::shared_ptr<const CompiledJob> job_to_train(const std::shared_ptr<const CompiledJob>& full,
                                                const std::optional<MiniatureSize>& miniature) {
  return miniature ? std::make_shared<const CompiledJob>(miniature_of(full->scenario, *miniature)) : full;
}

Trainer::Trainer(std::shared_ptr<const CompiledJob> full, const std::optional<MiniatureSize>& miniature,
                 std::optional<WholeState> state, Processes& processes, std::function<void(const OpContext&)> after_op)
    : full_(std::move(full)),
      trained_(job_to_train(full_, miniature)),
      state_(std::move(state)),
      tokens_(open_tokens(token_request(full_->scenario, trained_->scenario.model.vocab))),
      workload_{trained_->scenario, trained_->program, trained_->links, *tokens_, state_ ? &*state_ : nullptr},
      executor_(workload_, processes, miniature ? MemoryTracker::Limit::none : MemoryTracker::Limit::budget,
                hooks_of(workload_, std::move(after_op))) {}

StepReport Trainer::set_up() {
  const StepReport report = executor_.run_step(0);
  if (!state_) return report;
  // The cards have copied the state. Moments that the first update has yet to allocate start from zeros.
  state_->parameters.clear();
  const ShardsByCard copies = std::exchange(state_->copies, {});
  if (!report.failed_allocation) executor_.restore_copies(copies);
  return report;
}

int Trainer::trained_card(int full_size_card) const {
  return same_coordinates(full_->program.mesh, full_size_card, trained_->program.mesh);
}

int Trainer::full_size_card(int trained_card) const {
  return same_coordinates(trained_->program.mesh, trained_card, full_->program.mesh);
}

std::optional<Miniature> Trainer::miniature() const {
  if (trained_ == full_) return std::nullopt;
  const Scenario& small = trained_->scenario;
  return Miniature{.parameters = trained_->program.model_parameters,
                   .layers = small.model.layers,
                   .hidden = small.model.hidden,
                   .ffn = small.model.ffn,
                   .heads = small.model.heads,
                   .kv_heads = small.model.kv_heads,
                   .vocab = small.model.vocab,
                   .seq = small.train.seq,
                   .global_batch = small.train.global_batch,
                   .micro_batch = small.plan.micro_batch,
                   .cards = small.cluster.cards,
                   .tp = small.plan.tp,
                   .cp = small.plan.cp,
                   .pp = small.plan.pp,
                   .vpp = small.plan.vpp,
                   .ep = small.plan.ep,
                   .experts = small.model.experts,
                   .top_k = small.model.top_k,
                   .vision_layers = small.model.vision ? small.model.vision->layers : 0,
                   .vision_hidden = small.model.vision ? small.model.vision->hidden : 0};
}

}  // namespace shardlab
