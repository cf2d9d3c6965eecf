#include "training/resilience/drills/drill.h"

#include <limits>

#include "training/resilience/supervised_run.h"

namespace shardlab {
namespace {

constexpr double kNone = std::numeric_limits<double>::quiet_NaN();

DrillRun run_once(const Scenario& scenario, Processes& processes) {
  DrillRun run{.seed = scenario.train.seed, .result = run_supervised(scenario, processes), .final_loss = kNone};
  for (const StepRecord& step : run.result.steps) {
    if (!step.skipped) run.final_loss = step.loss;
  }
  return run;
}

DrillRun compared(DrillRun run, const DrillRun& fault_free) {
  const bool both_survived = run.survived() && fault_free.survived();
  run.loss_difference = both_survived ? run.final_loss - fault_free.final_loss : kNone;
  run.same_weights = both_survived && run.result.weights_digest == fault_free.result.weights_digest;
  return run;
}

Scenario without_faults(Scenario scenario) {
  scenario.faults.clear();
  scenario.recovery = {};
  return scenario;
}

Scenario under(const Strategy& strategy, Scenario scenario) {
  scenario.recovery = strategy.recovery;
  scenario.checkpoint.every = strategy.checkpoint_every.value_or(scenario.checkpoint.every);
  return scenario;
}

}  // namespace

DrillScore DrillRow::score() const {
  DrillScore score;
  for (const DrillRun& run : runs) {
    if (!run.survived()) continue;
    ++score.survived;
    score.same_weights += run.same_weights ? 1 : 0;
    score.total_s += run.result.clock.total_s;
    score.lost_s += run.lost_s();
    score.final_loss += run.final_loss;
    score.loss_difference += run.loss_difference;
  }
  for (double* sum : {&score.total_s, &score.lost_s, &score.final_loss, &score.loss_difference}) {
    *sum = score.survived > 0 ? *sum / score.survived : kNone;
  }
  score.goodput = 1 - score.lost_s / score.total_s;
  return score;
}

std::vector<Strategy> strategies_of(const Scenario& scenario) {
  if (!scenario.strategies.empty()) return scenario.strategies;
  return {{scenario.recovery.has_policies() ? "recovery" : "no-policy", scenario.recovery}};
}

Drill run_drill(const Scenario& scenario, Processes& processes, int seeds,
                const std::function<void(const std::string& name, const DrillRun& run)>& on_run) {
  const std::vector<Strategy> strategies = strategies_of(scenario);
  Drill drill{.fault_free = {"fault-free"}};
  for (const Strategy& strategy : strategies) drill.strategies.push_back({strategy.name});
  const auto add = [&](DrillRow& row, DrillRun run) {
    on_run(row.name, run);
    row.runs.push_back(std::move(run));
  };
  Scenario seeded = scenario;
  seeded.checkpoint.dir.clear();
  for (int count = 0; count < seeds; ++count, ++seeded.train.seed) {
    const DrillRun fault_free = run_once(without_faults(seeded), processes);
    add(drill.fault_free, compared(fault_free, fault_free));
    for (std::size_t index = 0; index < strategies.size(); ++index) {
      add(drill.strategies[index], compared(run_once(under(strategies[index], seeded), processes), fault_free));
    }
  }
  return drill;
}

}  // namespace shardlab
