#pragma once

#include "training/execute/executor.h"
#include "training/predict/time/timeline.h"

namespace shardlab {

/// A card's own time for a step's kernels, beside that of the others on its stage.
struct CardTime {
  int card = 0;
  double own_s = 0;
  double peers_s = 0;

  [[nodiscard]] double slowdown() const { return own_s / peers_s; }
  [[nodiscard]] bool is_straggler() const { return slowdown() > 1.02; }
};

struct TimedStep {
  StepTime time;
  StepTime healthy;             ///< the same step with no fault
  std::vector<CardTime> cards;  ///< those that differ from their peers
};

/// The outcome of one try at a step, or at the set-up.
struct Attempt {
  int step = 0;  ///< 0 is the set-up
  StepRequest request;
  StepReport report;  ///< with the full-size job's memory and time
  TimedStep timed;

  [[nodiscard]] bool has_finished() const { return !report.failed_allocation && !report.is_stalled; }
};

}  // namespace shardlab
