// The names in `checkpoint.dir`. Each change is one rename, so a kill at any moment leaves only whole checkpoints.
#pragma once

#include <optional>
#include <vector>

#include "io/durable_file.h"

namespace shardlab::checkpoint {

std::filesystem::path step_folder(const std::filesystem::path& dir, int step);

/// Newest first.
std::vector<int> saved_steps(const std::filesystem::path& dir);

/// Holds the lock on the directory, so that one process of one run changes it at a time. It touches no other files.
class RunFolder {
 public:
  /// Creates and locks it, and cleans up after a killed run. Throws InputError if another run is live in it.
  explicit RunFolder(std::filesystem::path dir);

  [[nodiscard]] const std::filesystem::path& dir() const { return dir_; }

  /// An empty folder to write a checkpoint in.
  [[nodiscard]] std::filesystem::path begin_draft() const;

  /// Makes the draft the checkpoint of `step`. Any of that step or a later one was abandoned by a rollback. Those go
  /// first, newest first, so that the checkpoints on the disk are always of one course of events.
  void commit(const std::filesystem::path& draft, int step) const;

  /// Removes all but the newest `count`, and those of the steps `spared`.
  void keep_last(int64_t count, const std::vector<int>& spared) const;

  /// Renames a damaged checkpoint, which is then neither read, counted nor removed.
  void set_aside(int step) const;

  /// Removes drafts, and puts back a checkpoint that 0.1.0 had moved aside for a replacement that never arrived.
  void clean_up() const;

 private:
  void discard(const std::filesystem::path& folder) const;

  std::filesystem::path dir_;
  std::optional<Descriptor> lock_;
};

}  // namespace shardlab::checkpoint
