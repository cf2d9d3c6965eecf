#pragma once

#include "training/predict/memory/memory_replay.h"
#include "training/resilience/compiled.h"
#include "training/resilience/fault_schedule.h"

namespace shardlab {

/// The full-size job's allocators, step by step, with what faults hold in them. It can be copied.
class FullSizeMemory {
 public:
  /// Bytes by card.
  using Leaks = std::map<int, int64_t>;

  FullSizeMemory(const Compiled& job, const std::vector<int>& faulty_cards);

  /// `leaks` are those of a process that changes its plan without a restart.
  std::optional<FailedAllocation> set_up(bool has_moments, const Leaks& leaks);
  std::optional<FailedAllocation> run_step(int step, int64_t batch, StepOutcome outcome, const Strikes& strikes);
  void empty_caches() { replay_.empty_caches(); }

  [[nodiscard]] MemoryBytes summary() const;
  [[nodiscard]] const std::map<int, Ledger>& ledgers() const { return replay_.ledgers(); }
  [[nodiscard]] const Leaks& leaks() const { return leaks_; }

 private:
  struct Pressure {
    int card = 0;
    Allocator::Handle block = 0;
  };

  std::optional<FailedAllocation> hold(int card, int64_t bytes, Allocator::Handle* block = nullptr);
  std::optional<FailedAllocation> apply(const Strike& strike);

  const Compiled& job_;
  MemoryReplay replay_;
  Leaks leaks_;
  std::map<const Fault*, Pressure> pressures_;
};

}  // namespace shardlab
