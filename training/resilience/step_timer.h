#pragma once

#include <map>

#include "training/predict/time/timeline.h"
#include "training/resilience/compiled.h"
#include "training/resilience/fault_schedule.h"

namespace shardlab {

/// A card's own time for a step's kernels, beside that of the others on its stage.
struct CardTime {
  int card = 0;
  double own_s = 0;
  double peers_s = 0;

  [[nodiscard]] bool stands_out() const { return own_s / peers_s > 1.02; }
};

struct TimedStep {
  StepTime time;
  StepTime healthy;             ///< of the same step with no fault
  std::vector<CardTime> cards;  ///< of those that differ from their peers
};

/// The full-size job's step times under faults. Each combination is timed once.
class StepTimer {
 public:
  explicit StepTimer(const Compiled& job) : job_(job) {}

  /// With no batch named, of a typical one.
  const TimedStep& time(StepOutcome outcome, const Strikes& strikes, std::optional<int64_t> batch = std::nullopt);

 private:
  [[nodiscard]] TimedStep time_anew(StepOutcome outcome, const Strikes& strikes,
                                    const std::vector<Bindings>& lengths) const;

  const Compiled& job_;
  std::map<std::tuple<bool, bool, std::vector<std::pair<const Fault*, int>>, std::vector<Bindings>>, TimedStep> known_;
};

}  // namespace shardlab
