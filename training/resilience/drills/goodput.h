// The expected length of a long job whose cards fail at random, for each checkpoint interval.
//
// Failures come at the constant rate 1/M, in training, saving and recovery alike. After each, the job stands dead for
// the time-out D, in which nothing more can go wrong, and then needs R without a failure to restart and load. A
// stretch T of steps and their save is done once it has run through unbroken, which takes on average
//
//   (M + D) exp(R / M) (exp(T / M) - 1).
//
// That is exact, where Young's interval sqrt(2 M save) is a first-order approximation of its optimum.
#pragma once

#include <cstdint>
#include <vector>

#include "scenario/scenario.h"
#include "shardlab/results.h"

namespace shardlab {

/// Emulated, at the full model's size.
struct FailureCosts {
  double step_s = 0;
  double save_s = 0;
  double timeout_s = 0;
  double restart_s = 0;
  double load_s = 0;
};

struct LongJob {
  int64_t steps = 1;
  double mtbf_s = 0;  ///< the mean time between failures of the whole job
  FailureCosts costs;
};

/// Expected times. The last four sum to the first, which is infinite for a job that would never end.
struct IntervalOutcome {
  int64_t every = 1;  ///< steps between checkpoints
  double failures = 0;
  double total_s = 0;
  double useful_s = 0;
  double checkpoint_s = 0;
  double recovery_s = 0;
  double redone_s = 0;

  [[nodiscard]] double goodput() const { return useful_s / total_s; }
};

FailureCosts failure_costs(const Scenario& scenario, const Recovery& recovery, const Estimate& estimate);

IntervalOutcome expected_outcome(const LongJob& job, int64_t every);

/// The interval with the least expected time, to a part in a thousand.
IntervalOutcome best_interval(const LongJob& job);

/// Young's estimate of the best time between checkpoints.
double young_interval_s(const LongJob& job);

struct Projection {
  LongJob job;
  IntervalOutcome best;
  IntervalOutcome as_set;              ///< at `checkpoint.every`
  std::vector<IntervalOutcome> curve;  ///< those two and round intervals on either side of the best, shortest first
  /// By name, each that restarts on a spare, at its own interval, time-out and restart time.
  std::vector<std::pair<std::string, IntervalOutcome>> strategies;
};

Projection project_goodput(const Scenario& scenario, const Estimate& estimate, int64_t steps, double mtbf_s);

}  // namespace shardlab
