// What a person who watched the full-size job's cards would see after an attempt at a step. Every figure is emulated.
#pragma once

#include "training/predict/time/core_use.h"
#include "training/resilience/live_job.h"

namespace shardlab {

/// npu-smi's grades.
enum class Health : std::uint8_t { ok, warning, alarm, critical };

struct CardReading {
  int card = 0;
  int stage = 0;
  Health health = Health::ok;
  std::string finding;  ///< the kind of the event behind it
  // Shares of the step.
  double core_share = 0;
  double matrix_share = 0;
  double vector_share = 0;
  double hbm_bandwidth_share = 0;
  double clock_share = 1;  ///< of the nominal clock
  Occupancy between_steps;
  MemoryBytes memory;
};

struct ClusterReading {
  std::shared_ptr<const Compiled> job;
  std::vector<CardReading> stages;
  std::map<int, CardReading> apart;  ///< cards that differ from their stage

  [[nodiscard]] CardReading of(int card) const;
  /// Marks the card that a detector's event names.
  void grade(const Event& event);
};

/// Follows every stage's memory beside the run, on which it has no effect.
class CardReader {
 public:
  /// Before any policy answers the attempt.
  ClusterReading read(const LiveJob& job, const Attempt& attempt);

 private:
  std::shared_ptr<const Compiled> job_;
  std::vector<CoreUse> use_;
  std::optional<MemoryReplay> healthy_;
};

}  // namespace shardlab
