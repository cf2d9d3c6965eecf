#include "training/run/checkpointer.h"

#include <algorithm>

#include "core/lists.h"
#include "training/checkpoint/checkpoint_store.h"

namespace shardlab {

Checkpointer::Checkpointer(const Checkpointing& settings) : settings_(settings) {}
Checkpointer::~Checkpointer() = default;

void Checkpointer::use_store(std::unique_ptr<CheckpointStore> store, int saved_step, std::vector<int> rollback_steps) {
  store_ = std::move(store);
  saved_step_ = saved_step;
  resumed_rollback_steps_ = std::move(rollback_steps);
}

void Checkpointer::keep_in_memory(Snapshot start) {
  keeps_in_memory_ = true;
  const std::vector<int>& earlier = resumed_rollback_steps_;
  const std::vector<int> on_disk = earlier.empty() ? std::vector<int>() : store_->steps();
  for (const int step : earlier) {
    if (step == 0) {
      points_.push_back({0, Snapshot()});
    } else if (step < start.progress.step && std::ranges::count(on_disk, step) > 0) {
      points_.push_back({step});
    }
  }
  const bool has_newest = !points_.empty() && points_.back().step == earlier.back();
  if (!has_newest) points_.push_back({start.progress.step, std::move(start)});
}

bool Checkpointer::is_due(int step, bool at_end) const {
  if (saved_step_ == step || (!store_ && (at_end || !keeps_in_memory()))) return false;
  return at_end || is_postponed_ || step % settings_.every == 0;
}

void Checkpointer::save(Snapshot snapshot, const ShardsByCard& copies, const std::optional<MiniatureSize>& miniature,
                        const nlohmann::json& history, bool at_end) {
  is_postponed_ = false;
  saved_step_ = snapshot.progress.step;
  const bool is_kept = keeps_in_memory_ && !at_end;
  if (is_kept) points_.push_back({saved_step_});
  while (std::ssize(points_) > settings_.keep) points_.pop_front();
  if (store_) store_->save(snapshot, {miniature, mapped(points_, &RollbackPoint::step), history}, copies);
  if (is_kept) points_.back().snapshot = std::move(snapshot);
}

void Checkpointer::prune() {
  if (store_) store_->prune();
}

const Snapshot* Checkpointer::rewind(std::size_t count, Names& notes) {
  while (count < points_.size()) {
    const auto point = points_.end() - 1 - static_cast<std::ptrdiff_t>(count);
    if (!point->snapshot) point->snapshot = store_->load_snapshot(point->step, notes);
    if (!point->snapshot) {
      points_.erase(point);
      continue;
    }
    points_.resize(points_.size() - count);
    saved_step_ = points_.back().step;
    is_postponed_ = false;
    return &*points_.back().snapshot;
  }
  return nullptr;
}

}  // namespace shardlab
