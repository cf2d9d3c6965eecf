// HBM over the second step: the memory replay's bytes at the timeline's times, on cards with no limit.
#pragma once

#include "training/predict/memory/memory_tracker.h"
#include "training/predict/picture/bins.h"
#include "training/predict/time/stage_log.h"

namespace shardlab {

struct MemoryCurve {
  std::int64_t budget_bytes = 0;
  std::vector<Occupancy> bins;  ///< the fullest moment of the blocks that run in each

  [[nodiscard]] const Occupancy& peak() const {
    return *std::ranges::max_element(bins, {}, &Occupancy::allocated_bytes);
  }
};

struct StepMemory {
  std::vector<MemoryCurve> stages;
  int fullest_stage = 0;
  std::vector<MemoryHolder> holders;  ///< the largest at its peak
};

StepMemory follow_memory(const Program& program, const Cluster& cluster, const std::vector<StageLog>& logs,
                         const Bins& bins);

}  // namespace shardlab
