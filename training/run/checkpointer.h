#pragma once

#include <deque>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <utility>

#include "io/document.h"
#include "training/compile/miniature.h"
#include "training/execute/state/training_state.h"

namespace shardlab {

class CheckpointStore;

/// The emulated time to write or read the fp32 weights and both Adam moments of the trainable parameters.
inline double checkpoint_seconds(const Checkpointing& checkpoint, int64_t parameters) {
  constexpr double kBytesPerParameter = 12;
  return kBytesPerParameter * static_cast<double>(parameters) / checkpoint.storage_bytes_per_s;
}

/// A checkpoint has no frozen weights, so a restart loads them from the base model again.
inline double frozen_load_seconds(const Scenario& scenario, int64_t parameters, int64_t trainable) {
  const int64_t frozen = scenario.train.lora ? parameters : parameters - trainable;
  return static_cast<double>(frozen * element_bytes(scenario.precision.dtype)) / scenario.load.storage_bytes_per_s;
}

/// When a run saves, and where: in `checkpoint.dir` if it has one, and in memory if it may have to roll back.
class Checkpointer {
 public:
  explicit Checkpointer(const Checkpointing& settings);
  ~Checkpointer();

  /// `saved_step` is the step that the run resumes from, or 0, and `rollback_steps` are those of its checkpoint.
  void use_store(std::unique_ptr<CheckpointStore> store, int saved_step, std::vector<int> rollback_steps = {});
  /// Null if the run has no directory.
  CheckpointStore* store() { return store_.get(); }
  /// From now on checkpoints are kept in memory too. `start` is the state that the run began or resumed with.
  void keep_in_memory(Snapshot start);
  [[nodiscard]] bool keeps_in_memory() const { return keeps_in_memory_; }

  /// Whether `step` is unsaved, and is the run's last, or a multiple of `checkpoint.every`, or a save was postponed.
  [[nodiscard]] bool is_due(int step, bool at_end) const;
  /// False if it was postponed already.
  bool postpone() { return !std::exchange(is_postponed_, true); }
  /// No rollback returns to a checkpoint that was taken only `at_end`, since a run that went on would not have it.
  void save(Snapshot snapshot, const ShardsByCard& copies, const std::optional<MiniatureSize>& miniature,
            const nlohmann::json& history, bool at_end);
  /// Removes older checkpoints from the disk. Call it once a later step has shown the newest to be sound.
  void prune();

  /// Drops the `count` newest checkpoints, and returns the one before them. Null if there is none that old. One that is
  /// found damaged on the disk is passed over, with a note.
  const Snapshot* rewind(std::size_t count, Names& notes);

 private:
  struct RollbackPoint {
    int step = 0;
    std::optional<Snapshot> snapshot;  ///< none while it is only on the disk
  };

  const Checkpointing& settings_;
  std::unique_ptr<CheckpointStore> store_;
  std::deque<RollbackPoint> points_;  ///< oldest first
  std::vector<int> resumed_rollback_steps_;
  bool keeps_in_memory_ = false;
  int saved_step_ = 0;
  bool is_postponed_ = false;
};

}  // namespace shardlab
