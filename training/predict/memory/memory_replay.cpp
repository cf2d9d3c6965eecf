#include "training/predict/memory/memory_replay.h"

#include "core/watched_work.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace shardlab {
namespace {

/// How many whole times the actions from `earlier` to `now` recur from `now` on, on later micro-batches.
int recurrences(const std::vector<Action>& actions, std::size_t earlier, std::size_t now) {
  const std::size_t period = now - earlier;
  const int shift = actions[now].micro_batch - actions[earlier].micro_batch;
  std::size_t next = now;
  const auto repeats = [&](const Action& later, const Action& first) {
    return later.routine == first.routine && later.micro_batch == first.micro_batch + shift &&
           (!first.partner || later.partner == *first.partner + shift);
  };
  while (next < actions.size() && repeats(actions[next], actions[next - period])) ++next;
  return static_cast<int>((next - now) / period);
}

}  // namespace

MemoryReplay::MemoryReplay(const Program& program, const Cluster& cluster, MemoryTracker::Limit limit,
                           Skipping skipping)
    : program_(program), limit_(limit), skipping_(skipping) {
  for (const int stage : stages_to_replay(program)) add_tracker(program.mesh.moved(0, Axis::pipeline, stage), cluster);
  if (skipping == Skipping::never) follow_every_stage(cluster);
}

void MemoryReplay::follow_every_stage(const Cluster& cluster) {
  for (int stage = 0; stage < std::ssize(program_.stages); ++stage)
    add_tracker(program_.mesh.moved(0, Axis::pipeline, stage), cluster);
}

void MemoryReplay::watch_step(Watcher& watcher) {
  watcher_ = &watcher;
  run_step(2, {});
  watcher_ = nullptr;
}

void MemoryReplay::add_tracker(int card, const Cluster& cluster) {
  trackers_.try_emplace(card, program_, cluster, program_.mesh.coordinate(Axis::pipeline, card), limit_);
}

void MemoryReplay::empty_caches() {
  for (auto& [card, tracker] : trackers_) tracker.empty_cache();
}

std::optional<FailedAllocation> MemoryReplay::set_up(bool has_moments) {
  return run_stages(has_moments ? &Stage::resume : &Stage::setup, 0, {}, 1, {});
}

std::optional<FailedAllocation> MemoryReplay::run_step(int step, StepOutcome outcome, double length_factor,
                                                       const Lengths& lengths) {
  return run_stages(&Stage::step, step, outcome, length_factor, lengths);
}

std::optional<FailedAllocation> MemoryReplay::reach_steady_state() {
  if (auto failure = set_up()) return failure;
  if (auto failure = run_step(1, {.first_applied = true})) return failure;
  return run_step(2, {});
}

MemoryBytes MemoryReplay::summary() const {
  MemoryBytes fullest = trackers_.at(0).summary();
  for (const auto& [card, tracker] : trackers_) fullest = fuller(fullest, tracker.summary());
  return fullest;
}

int64_t MemoryReplay::most_reserved_bytes() const {
  int64_t most = 0;
  for (const auto& [card, tracker] : trackers_) most = std::max(most, tracker.summary().peak_reserved);
  return most;
}

std::optional<FailedAllocation> MemoryReplay::run_stages(std::vector<Action> Stage::*actions, int step,
                                                         StepOutcome outcome, double length_factor,
                                                         const Lengths& lengths) {
  for (auto& [card, tracker] : trackers_) {
    if (auto failure = run(program_.stage_of(card).*actions, outcome, length_factor, lengths, card)) {
      failure->card = card;
      failure->step = step;
      return failure;
    }
    tracker.end_step();
  }
  return std::nullopt;
}

std::optional<FailedAllocation> MemoryReplay::run(const std::vector<Action>& actions, StepOutcome outcome,
                                                  double length_factor, const Lengths& lengths, int card) {
  MemoryTracker& tracker = trackers_.at(card);
  std::unordered_map<std::uint64_t, std::size_t> seen;
  for (std::size_t now = 0; now < actions.size(); ++now) {
    if (skipping_ == Skipping::when_state_repeats && !lengths && actions[now].kind == ActionKind::forward) {
      const auto [entry, is_new] = seen.try_emplace(tracker.state_hash(actions[now].micro_batch), now);
      const std::size_t earlier = std::exchange(entry->second, now);
      if (const int times = is_new ? 0 : recurrences(actions, earlier, now); times > 0) {
        tracker.renumber(times * (actions[now].micro_batch - actions[earlier].micro_batch));
        if (watcher_ != nullptr)
          watcher_->on_skip(program_.mesh.coordinate(Axis::pipeline, card), now, times * (now - earlier),
                            now - earlier);
        now += times * (now - earlier);
      }
    }
    if (!outcome.admits(actions[now].guard)) continue;
    poll_watch();
    const auto bindings_of = [&](int micro_batch) {
      return (lengths ? lengths(card, micro_batch) : program_.largest).lengthened(length_factor);
    };
    const Bindings own = bindings_of(actions[now].micro_batch);
    const std::optional<int> partner = actions[now].partner;
    if (auto failure = run(actions, now, {own, partner ? bindings_of(*partner) : own}, card)) return failure;
  }
  return std::nullopt;
}

std::optional<FailedAllocation> MemoryReplay::run(const std::vector<Action>& actions, std::size_t action,
                                                  const std::array<Bindings, 2>& bindings, int card) {
  MemoryTracker& tracker = trackers_.at(card);
  const int stage = program_.mesh.coordinate(Axis::pipeline, card);
  const Routine& calls = program_.routines[actions[action].routine];
  for (std::size_t call = 0; call < calls.size(); ++call) {
    const Site site{calls[call].layer, actions[action].micro_batch_of(calls[call])};
    for (const Op& op : program_.blocks[calls[call].block].ops) {
      if (watcher_ != nullptr) watcher_->before_allocating(stage, calls[call], op, tracker);
      if (auto failure = tracker.enter(op, site, bindings[calls[call].for_partner ? 1 : 0])) {
        failure->call = calls[call];
        return failure;
      }
      if (watcher_ != nullptr) watcher_->after_allocating(stage, action, call, tracker);
      tracker.leave(op, site);
    }
  }
  if (watcher_ != nullptr) watcher_->after_action(stage, action, tracker);
  if (most_reserved_allowed_ && tracker.summary().peak_reserved > *most_reserved_allowed_) return FailedAllocation{};
  return std::nullopt;
}

}  // namespace shardlab
