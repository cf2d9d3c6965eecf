// One scenario and its faults under several strategies and seeds, each beside the fault-free run of the same seed.
#pragma once

#include <functional>

#include "scenario/scenario.h"
#include "shardlab/job.h"

namespace shardlab {

struct DrillRun {
  std::uint64_t seed = 0;
  RunResult result;
  double final_loss = 0;       ///< of the last step that was not skipped; NaN if there is none
  double loss_difference = 0;  ///< less the fault-free run's; NaN unless both survived
  bool same_weights = false;   ///< both survived, with one digest

  /// A job that trains on to the end with poisoned weights has completed, and not survived.
  [[nodiscard]] bool survived() const { return result.status == RunStatus::completed && std::isfinite(final_loss); }
  [[nodiscard]] double lost_s() const { return result.clock.total_s - result.clock.useful_s; }
};

/// Means over the runs that survived, and NaN if none did.
struct DrillScore {
  int survived = 0;
  int same_weights = 0;
  double total_s = 0;
  double lost_s = 0;
  double goodput = 0;  ///< of their summed times
  double final_loss = 0;
  double loss_difference = 0;
};

struct DrillRow {
  std::string name;
  std::vector<DrillRun> runs;  ///< one for each seed

  [[nodiscard]] DrillScore score() const;
};

struct Drill {
  DrillRow fault_free;  ///< with no policy either, so that it pays for no checkpoint
  std::vector<DrillRow> strategies;
};

/// The scenario's strategies, or else its own `recovery` as the only one.
std::vector<Strategy> strategies_of(const Scenario& scenario);

/// Every process calls it. The seeds count up from `train.seed`. It leaves `checkpoint.dir` alone: checkpoints are kept
/// in memory.
Drill run_drill(const Scenario& scenario, Processes& processes, int seeds,
                const std::function<void(const std::string& name, const DrillRun& run)>& on_run);

}  // namespace shardlab
