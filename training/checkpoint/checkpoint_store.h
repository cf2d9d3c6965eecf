// Checkpoints on disk. docs/checkpoint-format.md describes the files. Every process makes the same calls, and all get
// the same answer or the same error.
#pragma once

#include <memory>

#include "training/compile/miniature.h"
#include "training/execute/state/training_state.h"

namespace shardlab {

struct LoadedCheckpoint {
  WholeState state;
  std::optional<MiniatureSize> miniature;  ///< that was trained in place of the scenario's model
};

class CheckpointStore {
 public:
  /// For `scenario.checkpoint.dir`, which is not empty. Without `resume`, refuses a directory that holds a run. With
  /// it, refuses one of another model or run. The scenario must outlive the store.
  CheckpointStore(const Scenario& scenario, Processes& processes, bool resume);
  ~CheckpointStore();

  /// The newest sound checkpoint. Nothing, with a note, if the run wrote none. Each damaged one adds a note.
  std::optional<LoadedCheckpoint> load_latest(std::vector<std::string>& notes);

  /// Writes atomically, in place of any checkpoint of that step or a later one.
  void save(const Snapshot& snapshot, const std::optional<MiniatureSize>& miniature);

  /// Removes all but the last `checkpoint.keep`, if a save has added one. Where that key is unset, the checkpoint that
  /// was loaded decides, and if it does not say, all stay.
  void prune();

 private:
  class Directory;
  std::unique_ptr<Directory> directory_;
};

}  // namespace shardlab
