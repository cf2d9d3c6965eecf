#pragma once

#include "training/predict/memory/memory_replay.h"
#include "training/run/compiled_job.h"

namespace shardlab {

/// The full-size job's allocators, replayed step by step beside the cards that really train. It can be copied.
class FullSizeMemory {
 public:
  /// `separate_cards` get an allocator of their own, where otherwise one card stands for its stage.
  FullSizeMemory(const CompiledJob& job, const std::vector<int>& separate_cards);

  std::optional<FailedAllocation> run_step(int step, int64_t batch, StepOutcome outcome, double length_factor);
  [[nodiscard]] MemoryBytes summary() const;

  MemoryReplay& replay() { return replay_; }

 private:
  const CompiledJob& job_;
  MemoryReplay replay_;
};

}  // namespace shardlab
