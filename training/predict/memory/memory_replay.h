#pragma once

#include <functional>
#include <map>

#include "training/predict/memory/memory_tracker.h"

namespace shardlab {

/// Runs a program's allocations and frees, with no tensors, on one card of each stage that can be the fullest.
class MemoryReplay {
 public:
  enum class Skipping { when_state_repeats, never };  ///< never also replays every stage
  /// The token counts of a card's micro-batch, for ragged batches.
  using Lengths = std::function<Bindings(int card, int micro_batch)>;

  /// Sees a step's allocations. An action is an index into its stage's step, and a call into the action's routine.
  class Watcher {
   public:
    virtual ~Watcher() = default;
    virtual void before_allocating(int /*stage*/, const Call& /*call*/, const Op& /*op*/,
                                   const MemoryTracker& /*tracker*/) {}
    virtual void after_allocating(int /*stage*/, std::size_t /*action*/, std::size_t /*call*/,
                                  const MemoryTracker& /*tracker*/) {}
    virtual void after_action(int /*stage*/, std::size_t /*action*/, const MemoryTracker& /*tracker*/) {}
    /// `count` actions from `first` on would each repeat the one that is `period` earlier.
    virtual void on_skip(int /*stage*/, std::size_t /*first*/, std::size_t /*count*/, std::size_t /*period*/) {}
  };

  MemoryReplay(const Program& program, const Cluster& cluster,
               MemoryTracker::Limit limit = MemoryTracker::Limit::budget,
               Skipping skipping = Skipping::when_state_repeats);
  /// Of these stages alone. Stages share no memory, so each fares as it does beside the others.
  MemoryReplay(const Program& program, const Cluster& cluster, std::span<const int> stages, MemoryTracker::Limit limit);

  /// Gives a card an allocator of its own, before the set-up, so that it can fare differently from its stage.
  void set_apart(int card, const Cluster& cluster) { add_tracker(card, cluster); }
  void follow_every_stage(const Cluster& cluster);
  [[nodiscard]] const std::map<int, MemoryTracker>& trackers() const { return trackers_; }
  MemoryTracker& tracker_of(int card) { return trackers_.at(card); }
  void empty_caches();
  /// From now on, an action that leaves a card with more than this reserved fails.
  void stop_above(int64_t reserved_bytes) { most_reserved_allowed_ = reserved_bytes; }

  /// After a failure, only summary() may be called.
  std::optional<FailedAllocation> set_up(bool has_moments = false);
  /// The samples are `length_factor` times as long as `lengths` says, or with none, as the longest.
  std::optional<FailedAllocation> run_step(int step, StepOutcome outcome, double length_factor = 1,
                                           const Lengths& lengths = {});
  /// From now on; null for none.
  void watch(Watcher* watcher) { watcher_ = watcher; }
  /// An applied step after the first.
  void watch_step(Watcher& watcher);
  /// The set-up and two applied steps, after which the moments exist and every pass has run beside them.
  std::optional<FailedAllocation> reach_steady_state();

  /// The figures of the fullest card.
  [[nodiscard]] MemoryBytes summary() const;
  [[nodiscard]] int64_t most_reserved_bytes() const;

 private:
  void add_tracker(int card, const Cluster& cluster);
  std::optional<FailedAllocation> run_stages(std::vector<Action> Stage::*actions, int step, StepOutcome outcome,
                                             double length_factor, const Lengths& lengths);
  std::optional<FailedAllocation> run(const std::vector<Action>& actions, StepOutcome outcome, double length_factor,
                                      const Lengths& lengths, int card);
  /// `bindings` are of the action's micro-batch, and of its partner.
  std::optional<FailedAllocation> run(const std::vector<Action>& actions, std::size_t action,
                                      const std::array<Bindings, 2>& bindings, MemoryTracker& tracker, int stage);

  const Program& program_;
  MemoryTracker::Limit limit_;
  Skipping skipping_ = Skipping::when_state_repeats;
  std::optional<int64_t> most_reserved_allowed_;
  Watcher* watcher_ = nullptr;
  std::map<int, MemoryTracker> trackers_;  ///< by card
};

/// What the first two steps come to. The figures of a job that fails are those that it would have with no limit.
struct SteadyState {
  MemoryBytes memory;
  std::optional<FailedAllocation> failure;
};
SteadyState replay_steady_state(const Program& program, const Cluster& cluster);

}  // namespace shardlab
