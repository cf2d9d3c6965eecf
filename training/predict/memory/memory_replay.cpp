#include "training/predict/memory/memory_replay.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "core/watched_work.h"
#include "training/predict/memory/fullest_stages.h"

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

/// Whether a forward pass starts after a micro-batch has begun to come back. GPipe's never does.
bool has_steady_state(const std::vector<Action>& actions) {
  const auto back = std::ranges::find_if(
      actions, [](const Action& action) { return action.kind == ActionKind::backward || action.partner; });
  return std::ranges::find(back, actions.end(), ActionKind::forward, &Action::kind) != actions.end();
}

}  // namespace

MemoryReplay::MemoryReplay(const Program& program, const Cluster& cluster, MemoryTracker::Limit limit,
                           Skipping skipping)
    : MemoryReplay(program, cluster, stages_to_replay(program), limit) {
  skipping_ = skipping;
  if (skipping == Skipping::never) follow_every_stage(cluster);
}

MemoryReplay::MemoryReplay(const Program& program, const Cluster& cluster, std::span<const int> stages,
                           MemoryTracker::Limit limit)
    : program_(program), limit_(limit) {
  for (const int stage : stages) add_tracker(program.mesh.moved(0, Axis::pipeline, stage), cluster);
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
  MemoryBytes fullest = trackers_.begin()->second.summary();
  for (const auto& [card, tracker] : trackers_) fullest = fuller(fullest, tracker.summary());
  return fullest;
}

int64_t MemoryReplay::most_reserved_bytes() const {
  int64_t most = 0;
  for (const auto& [card, tracker] : trackers_) most = std::max(most, tracker.peak_reserved_bytes());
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
  const int stage = program_.mesh.coordinate(Axis::pipeline, card);
  const bool may_skip = skipping_ == Skipping::when_state_repeats && !lengths && has_steady_state(actions);
  const Bindings longest = program_.largest.lengthened(length_factor);
  std::unordered_map<std::uint64_t, std::size_t> seen;
  for (std::size_t now = 0; now < actions.size(); ++now) {
    if (may_skip && actions[now].kind == ActionKind::forward) {
      const auto [entry, is_new] = seen.try_emplace(tracker.state_hash(actions[now].micro_batch), now);
      const std::size_t earlier = std::exchange(entry->second, now);
      if (const int times = is_new ? 0 : recurrences(actions, earlier, now); times > 0) {
        tracker.renumber(times * (actions[now].micro_batch - actions[earlier].micro_batch));
        if (watcher_ != nullptr) watcher_->on_skip(stage, now, times * (now - earlier), now - earlier);
        now += times * (now - earlier);
      }
    }
    if (!outcome.admits(actions[now].guard)) continue;
    poll_watch();
    const auto bindings_of = [&](int micro_batch) {
      return lengths ? lengths(card, micro_batch).lengthened(length_factor) : longest;
    };
    const Bindings own = bindings_of(actions[now].micro_batch);
    const std::optional<int> partner = actions[now].partner;
    if (auto failure = run(actions, now, {own, partner ? bindings_of(*partner) : own}, tracker, stage)) return failure;
  }
  return std::nullopt;
}

std::optional<FailedAllocation> MemoryReplay::run(const std::vector<Action>& actions, std::size_t action,
                                                  const std::array<Bindings, 2>& bindings, MemoryTracker& tracker,
                                                  int stage) {
  const Routine& calls = program_.routines[actions[action].routine];
  for (std::size_t call = 0; call < calls.size(); ++call) {
    const Site site{calls[call].layer, actions[action].micro_batch_of(calls[call])};
    const Bindings& own = bindings[calls[call].for_partner ? 1 : 0];
    const auto run_watched = [&]() -> std::optional<FailedAllocation> {
      for (const Op& op : program_.blocks[calls[call].block].ops) {
        watcher_->before_allocating(stage, calls[call], op, tracker);
        if (auto failure = tracker.enter(op, site, own)) return failure;
        watcher_->after_allocating(stage, action, call, tracker);
        tracker.leave(op, site);
      }
      return std::nullopt;
    };
    if (auto failure = watcher_ == nullptr ? tracker.run(calls[call].block, site, own) : run_watched()) {
      failure->call = calls[call];
      return failure;
    }
  }
  if (watcher_ != nullptr) watcher_->after_action(stage, action, tracker);
  if (most_reserved_allowed_ && tracker.peak_reserved_bytes() > *most_reserved_allowed_) return FailedAllocation{};
  return std::nullopt;
}

/// Only a stage that has run out of room fares differently under the limit, so no other is replayed twice.
SteadyState replay_steady_state(const Program& program, const Cluster& cluster) {
  MemoryReplay unlimited(program, cluster, MemoryTracker::Limit::none);
  unlimited.reach_steady_state();
  std::vector<int> short_of_room;
  for (const auto& [card, tracker] : unlimited.trackers()) {
    if (!tracker.has_had_room()) short_of_room.push_back(program.mesh.coordinate(Axis::pipeline, card));
  }
  MemoryReplay limited(program, cluster, short_of_room, MemoryTracker::Limit::budget);
  if (auto failure = limited.reach_steady_state()) return {unlimited.summary(), failure};
  std::optional<MemoryBytes> fullest;
  for (const auto& [card, tracker] : unlimited.trackers()) {
    const MemoryBytes own = (tracker.has_had_room() ? tracker : limited.tracker_of(card)).summary();
    fullest = fuller(fullest.value_or(own), own);
  }
  return {fullest.value_or(MemoryBytes{})};
}

}  // namespace shardlab
