#include "training/resilience/drills/goodput.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "training/run/checkpointer.h"

namespace shardlab {
namespace {

/// 1, 2, 5, 10, 20, ..., within a factor of 30 of `middle`.
std::set<int64_t> round_intervals(int64_t middle, int64_t most) {
  constexpr int64_t kSpan = 30;
  std::set<int64_t> intervals;
  for (int64_t decade = 1; decade <= most; decade *= 10) {
    for (const int64_t every : {decade, 2 * decade, 5 * decade}) {
      if (every <= most && every * kSpan >= middle && every <= middle * kSpan) intervals.insert(every);
    }
  }
  return intervals;
}

}  // namespace

FailureCosts failure_costs(const Scenario& scenario, const Recovery& recovery, const Estimate& estimate) {
  const double transfer_s = checkpoint_seconds(scenario.checkpoint, estimate.trainable_parameters);
  const double frozen_s = frozen_load_seconds(scenario, estimate.parameters, estimate.trainable_parameters);
  return {estimate.step_s, transfer_s, recovery.timeout_s, recovery.restart_s, transfer_s + frozen_s};
}

IntervalOutcome expected_outcome(const LongJob& job, int64_t every) {
  const FailureCosts& costs = job.costs;
  IntervalOutcome outcome{.every = every, .useful_s = static_cast<double>(job.steps) * costs.step_s};
  double breaks = 0;  // failures during training or saving, rather than during a recovery
  for (const auto& [stretches, steps] : {std::pair{job.steps / every, every}, {1, job.steps % every}}) {
    if (stretches == 0 || steps == 0) continue;
    const double stretch_s = static_cast<double>(steps) * costs.step_s + costs.save_s;
    breaks += static_cast<double>(stretches) * std::expm1(stretch_s / job.mtbf_s);
    outcome.checkpoint_s += static_cast<double>(stretches) * costs.save_s;
  }
  const double tries = std::exp((costs.restart_s + costs.load_s) / job.mtbf_s);  // of one recovery
  outcome.failures = breaks * tries;
  outcome.total_s = outcome.failures * (job.mtbf_s + costs.timeout_s);
  outcome.redone_s = std::max(0.0, breaks * job.mtbf_s - outcome.useful_s - outcome.checkpoint_s);
  outcome.recovery_s = breaks * (tries * costs.timeout_s + (tries - 1) * job.mtbf_s);
  return outcome;
}

IntervalOutcome best_interval(const LongJob& job) {
  IntervalOutcome best = expected_outcome(job, 1);
  // A short last stretch makes the curve jagged, so it is scanned and not bisected.
  for (int64_t every = 1; every < job.steps;) {
    every = std::min(job.steps, every + 1 + every / 1000);
    if (const IntervalOutcome outcome = expected_outcome(job, every); outcome.total_s < best.total_s) best = outcome;
  }
  return best;
}

double young_interval_s(const LongJob& job) { return std::sqrt(2 * job.mtbf_s * job.costs.save_s); }

Projection project_goodput(const Scenario& scenario, const Estimate& estimate, int64_t steps, double mtbf_s) {
  const LongJob job{steps, mtbf_s, failure_costs(scenario, scenario.recovery, estimate)};
  Projection projection{job, best_interval(job), expected_outcome(job, scenario.checkpoint.every)};
  std::set<int64_t> intervals = round_intervals(projection.best.every, steps);
  intervals.insert({projection.best.every, projection.as_set.every});
  for (const int64_t every : intervals) projection.curve.push_back(expected_outcome(job, every));
  for (const Strategy& strategy : scenario.strategies) {
    const std::vector<Policy>& policies = strategy.recovery.on_card_loss;
    if (policies.empty() || policies.front() != Policy::restart) continue;
    const LongJob own{steps, mtbf_s, failure_costs(scenario, strategy.recovery, estimate)};
    projection.strategies.emplace_back(
        strategy.name, expected_outcome(own, strategy.checkpoint_every.value_or(scenario.checkpoint.every)));
  }
  return projection;
}

}  // namespace shardlab
