#pragma once

#include <algorithm>
#include <map>

#include "shardlab/results.h"

namespace shardlab {

/// The full-size job's time since this invocation began, and what it was spent on.
class EmulatedClock {
 public:
  void add_step(double seconds) { clock_.total_s += seconds; }
  void add_checkpoint(double seconds) {
    clock_.checkpoint_s += seconds;
    clock_.total_s += seconds;
  }
  void add_recovery(double seconds) {
    clock_.recovery_s += seconds;
    clock_.total_s += seconds;
  }

  /// `work` is the size of the step's batch over that of a typical one.
  void count_update(int step, double work) { work_by_step_[step] = work; }
  void discard_updates_after(int step) { work_by_step_.erase(work_by_step_.upper_bound(step), work_by_step_.end()); }

  [[nodiscard]] double now_s() const { return clock_.total_s; }

  /// Each update that was kept counts as useful for the time of a typical step with no fault.
  [[nodiscard]] RunClock totals(double typical_step_s) const {
    RunClock clock = clock_;
    const double stepping_s = std::max(0.0, clock.total_s - clock.checkpoint_s - clock.recovery_s);
    double total_work = 0;
    for (const auto& [step, work] : work_by_step_) total_work += work;
    clock.useful_s = std::min(stepping_s, total_work * typical_step_s);
    clock.wasted_s = stepping_s - clock.useful_s;
    return clock;
  }

 private:
  RunClock clock_;
  std::map<int, double> work_by_step_;
};

}  // namespace shardlab
