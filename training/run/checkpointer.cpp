#include "training/run/checkpointer.h"

#include "training/checkpoint/checkpoint_store.h"

namespace shardlab {

Checkpointer::Checkpointer(const Checkpointing& settings) : settings_(settings) {}
Checkpointer::~Checkpointer() = default;

void Checkpointer::use_store(std::unique_ptr<CheckpointStore> store, int saved_step) {
  store_ = std::move(store);
  saved_step_ = saved_step;
}

bool Checkpointer::is_due(int step, bool at_end) const {
  if (saved_step_ == step || (!store_ && (at_end || !keeps_in_memory()))) return false;
  return at_end || is_postponed_ || step % settings_.every == 0;
}

void Checkpointer::save(Snapshot snapshot, const std::optional<MiniatureSize>& miniature) {
  is_postponed_ = false;
  if (store_) store_->save(snapshot, miniature);
  saved_step_ = snapshot.progress.step;
  if (keeps_in_memory()) in_memory_.push_back(std::move(snapshot));
  if (std::ssize(in_memory_) > settings_.keep) in_memory_.pop_front();
}

void Checkpointer::prune() {
  if (store_) store_->prune();
}

const Snapshot* Checkpointer::rewind(std::size_t count) {
  if (count >= in_memory_.size()) return nullptr;
  in_memory_.resize(in_memory_.size() - count);
  saved_step_ = in_memory_.back().progress.step;
  is_postponed_ = false;
  return &in_memory_.back();
}

}  // namespace shardlab
