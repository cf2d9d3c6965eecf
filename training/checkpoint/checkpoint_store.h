// Checkpoints on disk. docs/reference/checkpoint-format.md describes the files. Every process makes the same calls, and
// all get the same answer or the same error.
#pragma once

#include <functional>

#include "collectives/transport/processes.h"
#include "training/checkpoint/manifest.h"
#include "training/checkpoint/run_folder.h"

namespace shardlab {

struct LoadedCheckpoint {
  WholeState state;
  std::optional<MiniatureSize> miniature;  ///< that was trained in place of the scenario's model
};

/// Rank 0 alone changes names in the directory. Every process writes its own cards' files, and reads all.
class CheckpointStore {
 public:
  /// For `scenario.checkpoint.dir`, which is not empty. Without `resume`, refuses a directory that holds a run. With
  /// it, refuses one of another model or run. The scenario must outlive the store.
  CheckpointStore(const Scenario& scenario, Processes& processes, bool resume);

  /// The newest sound checkpoint. Nothing, with a note, if the run wrote none. Each damaged one adds a note.
  std::optional<LoadedCheckpoint> load_latest(std::vector<std::string>& notes);

  /// Writes atomically, in place of any checkpoint of that step or a later one.
  void save(const Snapshot& snapshot, const std::optional<MiniatureSize>& miniature);

  /// Removes all but the last `checkpoint.keep`, if a save has added one. Where that key is unset, the checkpoint that
  /// was loaded decides, and if it does not say, all stay.
  void prune();

 private:
  void on_rank_zero(const std::string& context, const std::function<void()>& work);
  void open(bool resume);
  std::filesystem::path begin_draft(const std::string& context);
  void require_shared_folder();
  LoadedCheckpoint load(int step, std::vector<std::string>& notes);
  void take_saved_keep(const checkpoint::Manifest& manifest, std::vector<std::string>& notes);

  const Scenario& scenario_;
  Processes& processes_;
  std::filesystem::path dir_;
  std::string shown_dir_;
  nlohmann::json identity_;
  nlohmann::json keys_;
  bool has_saved_since_pruning_ = false;
  std::optional<checkpoint::RunFolder> folder_;               ///< in rank 0
  std::optional<std::optional<checkpoint::BaseModel>> base_;  ///< in rank 0, from the first save on
};

}  // namespace shardlab
