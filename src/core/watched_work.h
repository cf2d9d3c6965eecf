// How long work answers to a ProgressWatch. Each of these does nothing where there is none.
#pragma once

#include "shardlab/progress.h"

namespace shardlab {

/// Names what a call is doing, unless it is part of a call that has already done so.
class ProgressStage {
 public:
  explicit ProgressStage(std::string_view name, std::optional<std::int64_t> total = std::nullopt);
  ProgressStage(const ProgressStage&) = delete;
  ProgressStage& operator=(const ProgressStage&) = delete;
  ~ProgressStage();

 private:
  WatchState* named_ = nullptr;
};

/// Reports progress if that is due, and throws Stopped if the watch has asked for it. Cheap enough for a loop.
void poll_watch();

/// Counts work if `stage` is the one that is named, and polls.
void advance_progress(std::string_view stage, std::int64_t amount);

/// Null if this thread's work is not watched.
WatchState* current_watch();

/// Puts a worker's task under the watch of the thread that posted it.
class SharedWatch {
 public:
  explicit SharedWatch(WatchState* watch);
  SharedWatch(const SharedWatch&) = delete;
  SharedWatch& operator=(const SharedWatch&) = delete;
  ~SharedWatch();

 private:
  WatchState* outer_;
};

}  // namespace shardlab
