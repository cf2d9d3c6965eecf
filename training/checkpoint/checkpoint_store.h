// Checkpoints on disk. docs/reference/checkpoint-format.md describes the files. Every process makes the same calls, and
// all get the same answer or the same error.
#pragma once

#include <functional>

#include "collectives/transport/processes.h"
#include "training/checkpoint/card_files.h"
#include "training/checkpoint/run_folder.h"

namespace shardlab {

/// What a checkpoint holds beside the training state. The manifest has the same members.
struct SavedCourse {
  std::optional<MiniatureSize> miniature;  ///< that was trained in place of the scenario's model
  std::vector<int> rollback_steps;
  nlohmann::json history;
};

struct LoadedCheckpoint {
  WholeState state;
  SavedCourse course;
};

/// What one process reads of a checkpoint.
struct ReadRequest {
  checkpoint::NeedOfShard need = checkpoint::needs_everything;
  std::vector<int> copies_of_cards;  ///< ascending
};

/// Asked of each checkpoint that is tried. It may throw Damaged or InputError, and must not wait for another process.
using ChooseReads = std::function<ReadRequest(const checkpoint::Manifest&)>;

/// Rank 0 alone changes names in the directory. Every process writes its own cards' files, and reads what it asks for.
class CheckpointStore {
 public:
  /// For `scenario.checkpoint.dir`, which is not empty. Without `resume`, refuses a directory that holds a run. With
  /// it, refuses one of another model or run. The scenario must outlive the store.
  CheckpointStore(const Scenario& scenario, Processes& processes, bool resume);

  /// The newest checkpoint in which no process finds damage. Nothing, with a note, if the run wrote none. Each damaged
  /// one adds a note. With no `choose`, all of it is read.
  std::optional<LoadedCheckpoint> load_latest(Names& notes, const ChooseReads& choose = {});

  /// The one that load_latest() gave, for other cards. Throws InputError if it has been damaged since.
  WholeState load_again(int step, const ChooseReads& choose);

  /// Each process gets a part. Nothing, with a note, if that checkpoint is damaged.
  std::optional<Snapshot> load_snapshot(int step, Names& notes);

  /// Newest first.
  std::vector<int> steps();

  /// Writes atomically, in place of any checkpoint of that step or a later one.
  void save(const Snapshot& snapshot, const SavedCourse& course, const ShardsByCard& copies = {});

  /// Removes all but the last `checkpoint.keep`, and those that the last may roll back to, if a save has added one.
  /// Where that key is unset, the checkpoint that was loaded decides, and if it does not say, all stay.
  void prune();

  /// Keeps the faults that had struck when the run failed, until the next save.
  void save_failure(const nlohmann::json& faults);
  /// Null if there are none, and with a note if their file is damaged.
  nlohmann::json load_failure(Names& notes);

 private:
  void on_rank_zero(const std::string& context, const std::function<void()>& work);
  void open(bool resume);
  std::filesystem::path begin_draft(const std::string& context);
  void require_shared_folder();
  checkpoint::Manifest open_step(int step);
  WholeState read(const checkpoint::Manifest& manifest, const ChooseReads& choose);
  LoadedCheckpoint load(int step, Names& notes, const ChooseReads& choose);
  std::vector<checkpoint::CardFile> write_files(const std::string& context, const std::filesystem::path& folder,
                                                const ShardsByCard& cards, const Names& slots);
  std::string answer_of_rank_zero(const std::string& context, const std::function<std::string()>& work);
  void take_saved_keep(const checkpoint::Manifest& manifest, std::vector<std::string>& notes);

  const Scenario& scenario_;
  Processes& processes_;
  std::filesystem::path dir_;
  std::string shown_dir_;
  nlohmann::json identity_;
  nlohmann::json keys_;
  std::string first_weights_;
  bool has_saved_since_pruning_ = false;
  std::vector<int> rollback_steps_;                           ///< of the last save
  std::optional<checkpoint::RunFolder> folder_;               ///< in rank 0
  std::optional<std::optional<checkpoint::BaseModel>> base_;  ///< in rank 0, from the first save on
};

}  // namespace shardlab
