#pragma once

#include "training/predict/memory/memory_replay.h"
#include "training/resilience/faults/fault_schedule.h"

namespace shardlab {

/// What `memory_leak` and `hbm_pressure` hold in the full-size job's allocators. It can be copied.
class MemoryFaults {
 public:
  /// For new allocators in the same processes, where what has leaked is still lost.
  std::optional<FailedAllocation> take_leaks_again(MemoryReplay& replay);
  std::optional<FailedAllocation> apply(const ActiveFaults& faults, MemoryReplay& replay);

  /// On the card that has leaked most.
  [[nodiscard]] int64_t leaked_bytes() const;

 private:
  struct Pressure {
    int card = 0;
    Allocator::Handle block = 0;
  };

  std::map<int, int64_t> leaked_bytes_;  ///< by card
  std::map<const Fault*, Pressure> pressures_;
};

}  // namespace shardlab
