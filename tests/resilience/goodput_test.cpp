#include "training/resilience/drills/goodput.h"

#include <gtest/gtest.h>

#include "core/random.h"

namespace shardlab {
namespace {

constexpr double kHour = 3600;

/// Plays the job through once, failure by failure.
IntervalOutcome play(const LongJob& job, int64_t every, std::uint64_t seed) {
  const RandomStream random(seed, "failures");
  std::uint64_t draws = 0;
  IntervalOutcome played;
  const auto gets_through = [&](double length_s, double& spent_s) {
    const double until_failure_s = -job.mtbf_s * std::log(1 - random.uniform(draws++));
    spent_s += std::min(length_s, until_failure_s);
    if (until_failure_s >= length_s) return true;
    ++played.failures;
    played.recovery_s += job.costs.timeout_s;
    return false;
  };
  double training_s = 0;
  for (int64_t done = 0; done < job.steps;) {
    const int64_t steps = std::min(every, job.steps - done);
    if (gets_through(static_cast<double>(steps) * job.costs.step_s + job.costs.save_s, training_s)) {
      done += steps;
      continue;
    }
    while (!gets_through(job.costs.restart_s + job.costs.load_s, played.recovery_s)) continue;
  }
  played.total_s = training_s + played.recovery_s;
  return played;
}

TEST(Goodput, IsTheMeanOfJobsPlayedThrough) {
  // Failures are so frequent that many fall in a save or a recovery, and the last stretch is short.
  const LongJob job{1000, kHour, {.step_s = 10, .save_s = 200, .timeout_s = 600, .restart_s = 900, .load_s = 200}};
  constexpr int kJobs = 40'000;  // a job's failures have a spread near their mean, so the mean's is under 0.5%
  for (const int64_t every : {7, 120, 700}) {
    IntervalOutcome mean;
    for (int seed = 0; seed < kJobs; ++seed) {
      const IntervalOutcome played = play(job, every, seed);
      mean.total_s += played.total_s / kJobs;
      mean.recovery_s += played.recovery_s / kJobs;
      mean.failures += played.failures / kJobs;
    }
    const IntervalOutcome expected = expected_outcome(job, every);
    EXPECT_NEAR(mean.total_s / expected.total_s, 1, 0.015) << every;
    EXPECT_NEAR(mean.recovery_s / expected.recovery_s, 1, 0.015) << every;
    EXPECT_NEAR(mean.failures / expected.failures, 1, 0.015) << every;
    EXPECT_NEAR(
        (expected.useful_s + expected.checkpoint_s + expected.recovery_s + expected.redone_s) / expected.total_s, 1,
        1e-12);
  }
}

TEST(Goodput, PeaksAtTheYoungDalyInterval) {
  for (const double mtbf_s : {2 * kHour, 8 * kHour, 100 * kHour}) {
    for (const double save_s : {5.0, 60.0, 600.0}) {
      const LongJob job{1'000'000'000, mtbf_s, {1, save_s, 600, 300, save_s}};
      const auto best_s = static_cast<double>(best_interval(job).every);
      const double young_s = std::sqrt(2 * mtbf_s * save_s);
      const double ratio = save_s / (2 * mtbf_s);
      const double daly_s = young_s * (1 + std::sqrt(ratio) / 3 + ratio / 9) - save_s;
      EXPECT_NEAR(best_s, daly_s, 1 + 0.002 * daly_s) << mtbf_s << " " << save_s;
      // Young's first order is too long by about two thirds of a save.
      EXPECT_NEAR(best_s, young_s, save_s) << mtbf_s << " " << save_s;
    }
  }
}

TEST(Goodput, AJobThatHardlyFailsSavesOnlyAtItsEnd) {
  const IntervalOutcome best = best_interval({100, 1e15, {.step_s = 2, .save_s = 50}});
  EXPECT_EQ(best.every, 100);
  EXPECT_NEAR(best.goodput(), 0.8, 1e-9);
}

TEST(Goodput, AJobThatCannotRecoverInTimeHasNone) {
  EXPECT_EQ(best_interval({100, 1, {.step_s = 2, .save_s = 50, .restart_s = 3000}}).goodput(), 0);
}

}  // namespace
}  // namespace shardlab
