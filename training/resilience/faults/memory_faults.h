#pragma once

#include "training/execute/step_control.h"
#include "training/resilience/faults/fault_schedule.h"
#include "training/run/full_size_memory.h"

namespace shardlab {

/// Steps in a row that asked the same of the allocators.
struct JournalEntry {
  bool empties_caches = false;  ///< before the first of them
  int first_step = 0;
  int64_t first_batch = 0;
  int steps = 0;
  bool applied = false;
  bool first_applied = false;
  std::vector<int> faults;  ///< those that take memory, by their index
};

/// All that the full-size job's allocators have been through since they started. Whether a step fits depends on how
/// they are fragmented, so a resumed run puts new ones through the same.
struct MemoryJournal {
  bool has_moments = false;
  std::map<int, int64_t> leaked_bytes;  ///< by card, before they started
  std::vector<JournalEntry> entries;
};

/// Drives the full-size job's allocators, with what `memory_leak` and `hbm_pressure` hold in them. It can be copied.
class MemoryFaults {
 public:
  /// For new allocators in the same processes, where what has leaked is still lost.
  std::optional<FailedAllocation> set_up(FullSizeMemory& memory, bool has_moments);
  std::optional<FailedAllocation> run_step(FullSizeMemory& memory, const ActiveFaults& faults, int step, int64_t batch,
                                           StepOutcome outcome);
  void empty_caches(FullSizeMemory& memory);
  /// In place of set_up().
  std::optional<FailedAllocation> replay(FullSizeMemory& memory, const MemoryJournal& journal,
                                         const FaultSchedule& schedule, int cards);

  [[nodiscard]] const MemoryJournal& journal() const { return journal_; }
  /// On the card that has leaked most.
  [[nodiscard]] int64_t leaked_bytes() const;

 private:
  struct Pressure {
    int card = 0;
    Allocator::Handle block = 0;
  };

  std::optional<FailedAllocation> apply(const ActiveFaults& faults, MemoryReplay& replay);
  void record(JournalEntry step);

  std::map<int, int64_t> leaked_bytes_;  ///< by card
  std::map<const Fault*, Pressure> pressures_;
  MemoryJournal journal_;
};

}  // namespace shardlab
