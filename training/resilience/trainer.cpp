#include "training/resilience/trainer.h"

#include <functional>

#include "training/pitfalls/swaps.h"

namespace shardlab {
namespace {

/// The card with the same coordinates, wrapped round where an axis is shorter.
int same_place(const Mesh& from, int card, const Mesh& to) {
  int found = 0;
  for (const Axis axis : kTensorFirst) found = to.moved(found, axis, from.coordinate(axis, card) % to.size(axis));
  return found;
}

OpHooks hooks_of(const Workload& workload, Corruption& corruption) {
  OpHooks hooks = hooks_for_pitfalls(workload);
  hooks.after = std::bind_front(&Corruption::after_op, &corruption);
  return hooks;
}

}  // namespace

std::shared_ptr<const Compiled> job_to_train(const std::shared_ptr<const Compiled>& full,
                                             const std::optional<MiniatureSize>& miniature) {
  return miniature ? std::make_shared<const Compiled>(miniature_of(full->scenario, *miniature)) : full;
}

Trainer::Trainer(std::shared_ptr<const Compiled> full, const std::optional<MiniatureSize>& miniature,
                 std::optional<WholeState> state, Processes& processes)
    : full_(std::move(full)),
      trained_(job_to_train(full_, miniature)),
      state_(std::move(state)),
      tokens_(open_tokens(full_->scenario.train, full_->scenario.model.vocab, trained_->scenario.model.vocab)),
      workload_{trained_->scenario, trained_->program, trained_->links, *tokens_, state_ ? &*state_ : nullptr},
      executor_(workload_, processes, miniature ? Ledger::Limit::none : Ledger::Limit::budget,
                hooks_of(workload_, corruption_)) {}

StepReport Trainer::set_up() {
  const StepReport report = executor_.run_step(0);
  // A first update that is still to come starts from zeros, and needs nothing of the state.
  if (state_) state_->parameters.clear();
  return report;
}

StepReport Trainer::run_step(StepOrders orders, const Strikes& strikes) {
  corruption_.clear();
  for (const Strike& strike : strikes) {
    const int card = counterpart(strike.card);
    switch (strike.fault->kind) {
      case FaultKind::nan_gradient:
      case FaultKind::inf_activation: corruption_.aim(strike.fault->kind, card); break;
      case FaultKind::bit_flip: executor_.flip_weight_bit(card, strike.fault->bit); break;
      case FaultKind::bad_batch: corruption_.spoil_batch(); break;
      case FaultKind::lr_spike: orders.lr_factor *= strike.fault->factor; break;
      case FaultKind::card_loss:
      case FaultKind::hang: orders.halted_cards.push_back(card); break;
      default: break;
    }
  }
  return executor_.run_step(orders);
}

int Trainer::counterpart(int card) const { return same_place(full_->program.mesh, card, trained_->program.mesh); }

int Trainer::original(int trained_card, const Strikes& strikes) const {
  for (const Strike& strike : strikes) {
    if (strike.is_new && counterpart(strike.card) == trained_card) return strike.card;
  }
  return same_place(trained_->program.mesh, trained_card, full_->program.mesh);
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
