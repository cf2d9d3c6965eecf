#pragma once

#include "training/resilience/faults/memory_faults.h"
#include "training/run/training_job.h"

namespace shardlab {

/// Takes a job back to an earlier state, under the same plan or another: the moves that policies are made of.
class Restorer {
 public:
  Restorer(TrainingJob& job, MemoryFaults& memory_faults) : job_(job), memory_faults_(memory_faults) {}

  /// Before each step that may have to be undone.
  void remember_state();
  void undo_attempt();
  /// As undo_attempt(), under another plan. A restart saves and loads the state, and ends any leak.
  void switch_plan(Scenario scenario, bool restarts);
  /// Returns to a checkpoint, 0 being the newest. False if there is none that old.
  bool roll_back(std::size_t age, std::optional<Scenario> restart_as = std::nullopt);

 private:
  void restore_memory();
  [[nodiscard]] double restart_seconds() const;

  TrainingJob& job_;
  MemoryFaults& memory_faults_;
  // As they were before the last attempt
  std::optional<Snapshot> state_before_;  ///< none until the first step
  std::unique_ptr<FullSizeMemory> memory_before_;
  MemoryFaults memory_faults_before_;
};

}  // namespace shardlab
