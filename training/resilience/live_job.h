#pragma once

#include <deque>
#include <utility>

#include "training/checkpoint/checkpoint_store.h"
#include "training/resilience/full_size_memory.h"
#include "training/resilience/host_memory.h"
#include "training/resilience/step_timer.h"
#include "training/resilience/trainer.h"

namespace shardlab {

/// How one attempt at a step, or at the set-up, went.
struct Attempt {
  int step = 0;
  Strikes strikes;
  StepReport report;  ///< with the full-size job's memory and time
  TimedStep timed;
  StepOrders orders;
};

/// A job as it runs, and the moves that recoveries are made of. The trainer gives the numbers. The full-size program
/// gives the clock, and is replayed beside a miniature so that an OOM strikes where it would on the cards.
class LiveJob {
 public:
  /// The scenario must outlive it. `notes` gets what there is to say of a resumed run's checkpoints.
  LiveJob(const Scenario& scenario, Processes& processes, bool resume, std::vector<std::string>& notes);

  /// The set-up if one is due, and otherwise the next step.
  Attempt attempt(bool applies_non_finite);
  [[nodiscard]] bool is_set_up() const { return is_set_up_; }
  /// Counts the step that was last attempted as done.
  void accept_step();
  /// Whether the state is unsaved, and the run is at its end or at one of every few steps, or has put a checkpoint off.
  [[nodiscard]] bool is_checkpoint_due(bool at_end) const;
  /// Returns the emulated time that it took.
  double checkpoint();
  /// False if it was put off already.
  bool put_off_checkpoint() { return !std::exchange(owes_checkpoint_, true); }
  /// Lets the older checkpoints on disk go. Only a later step shows that the newest is fit to take their place.
  void trust_checkpoint() {
    if (store_) store_->prune();
  }

  /// Returns to the state before the last attempt.
  void undo_attempt();
  /// As undo_attempt(), under another plan. A restart saves and loads the state, and ends any leak.
  void change(Scenario scenario, bool restarts);
  /// Returns to a checkpoint, 0 being the newest. False if there is none that old.
  bool roll_back(std::size_t age, std::optional<Scenario> restart_as = std::nullopt);
  void empty_caches() { memory_->empty_caches(); }
  void wait(double seconds);

  [[nodiscard]] const Compiled& full() const { return *full_; }
  [[nodiscard]] std::shared_ptr<const Compiled> shared_full() const { return full_; }
  [[nodiscard]] bool has_updated() const { return progress_.updates > 0; }
  [[nodiscard]] bool has_memory_faults() const {
    return !faults_.cards_with_memory_faults(full_->scenario.cluster.cards).empty();
  }
  /// Null where the executor's own allocators are the full-size job's.
  [[nodiscard]] const FullSizeMemory* replayed_memory() const {
    return miniature_ || has_memory_faults() ? memory_.get() : nullptr;
  }
  /// Until this invocation's first finite gradient, unless the detectors are switched off.
  [[nodiscard]] bool inspects_next_step() const { return original_.recovery.detect.value_or(true) && !has_inspected_; }
  /// Whether the last attempt began from the initial weights.
  [[nodiscard]] bool is_as_initialised() const { return progress_.updates == 0 && updates_saved_ == 0; }
  /// Adam's count in the state that the cards were last made from.
  [[nodiscard]] int64_t updates_saved() const { return updates_saved_; }
  [[nodiscard]] double elapsed_s() const { return clock_.total_s; }
  [[nodiscard]] int64_t leaked_bytes() const;
  Trainer& trainer() { return *trainer_; }
  Progress& progress() { return progress_; }
  [[nodiscard]] RunClock clock() const;

 private:
  void resume_from_store(std::vector<std::string>& notes);
  void use(Scenario scenario);
  /// As use(), once the run is under way. Throws InputError if the hosts have no room for it.
  void switch_to(Scenario scenario);
  /// Makes the cards anew from a snapshot, or from where the run began. The next attempt sets them up.
  void reload(const std::optional<Snapshot>& snapshot, bool from_storage = false);
  Attempt set_up();
  [[nodiscard]] StepOrders orders_for(int step) const;
  Snapshot snapshot() { return {progress_, trainer_->executor().state_shards()}; }
  [[nodiscard]] double storage_seconds() const;
  [[nodiscard]] double restart_seconds() const;

  const Scenario& original_;
  Processes& processes_;
  HostRoom host_room_;
  FaultSchedule faults_;
  std::unique_ptr<CheckpointStore> store_;
  std::optional<MiniatureSize> miniature_;
  std::optional<WholeState> resumed_;
  Progress progress_;

  std::shared_ptr<const Compiled> full_;
  std::unique_ptr<Trainer> trainer_;
  std::unique_ptr<StepTimer> timer_;
  std::unique_ptr<FullSizeMemory> memory_;  ///< null until the next set-up if the allocators start afresh
  FullSizeMemory::Leaks leaks_;             ///< that outlive a change of plan
  bool is_set_up_ = false;

  std::optional<Snapshot> before_attempt_;
  std::unique_ptr<FullSizeMemory> memory_before_attempt_;
  std::deque<Snapshot> checkpoints_;  ///< oldest first
  int saved_step_ = 0;
  bool owes_checkpoint_ = false;

  RunClock clock_;
  double healthy_step_s_ = 0;
  double batch_work_ = 1;               ///< of the last attempt, over that of a typical batch; 0 if it was dead
  std::map<int, double> work_by_step_;  ///< likewise, of the updates since the run began that are still kept
  int64_t updates_saved_ = 0;
  bool has_inspected_ = false;
};

}  // namespace shardlab
