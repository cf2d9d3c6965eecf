#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/join.hpp>
#include <set>

#include "app/report/text/sections.h"
#include "core/units.h"
#include "scenario/keys/resilience_keys.h"

namespace shardlab::report {
namespace {

std::string ending_of(const DrillRun& run) {
  if (run.result.status == RunStatus::completed) return run.survived() ? "completed" : "completed with no finite loss";
  const int step = run.result.events.empty() ? 0 : run.result.events.back().step;
  return fmt::format("{} {}", name_of(run.result.status), step > 0 ? fmt::format("at step {}", step) : "in the set-up");
}

/// The policies that were applied, and how the runs that did not survive ended.
std::string what_happened(const DrillRow& row) {
  std::vector<Event> applied;
  Names endings;
  for (const DrillRun& run : row.runs) {
    std::ranges::copy_if(run.result.events, std::back_inserter(applied),
                         [](const Event& event) { return std::ranges::count(kPolicyNames, event.kind) > 0; });
    if (run.survived()) continue;
    const bool is_many = row.runs.size() > 1 && run.result.status != RunStatus::completed;
    const std::string ending = is_many ? std::string(name_of(run.result.status)) : ending_of(run);
    if (std::ranges::count(endings, ending) == 0) endings.push_back(ending);
  }
  const std::string policies = boost::join(event_counts(applied), ", ");
  return policies + (policies.empty() || endings.empty() ? "" : "; ") + boost::join(endings, ", ");
}

Row score_row(const DrillRow& row, bool is_fault_free) {
  const DrillScore score = row.score();
  const auto share = [&](int count) {
    if (row.runs.size() > 1) return fmt::format("{} of {}", count, row.runs.size());
    return std::string(count > 0 ? "yes" : "no");
  };
  if (score.survived == 0) return {printable(row.name), share(0), "-", "-", "-", "-", "-", what_happened(row)};
  const bool compares = !is_fault_free && std::isfinite(score.loss_difference);
  return {printable(row.name),
          share(score.survived),
          long_duration(score.lost_s),
          percent(score.goodput),
          fmt::format("{:.4f}", score.final_loss),
          compares ? fmt::format("{:+.4f}", score.loss_difference) : "-",
          compares ? share(score.same_weights) : "-",
          what_happened(row)};
}

Row interval_row(const IntervalOutcome& outcome, double step_s, const std::string& remark) {
  const auto part = [&](double seconds) {
    return std::isfinite(outcome.total_s) ? percent(seconds / outcome.total_s) : "-";
  };
  constexpr double kMostShown = 1e9;
  return {counted(outcome.every, "step"),
          long_duration(static_cast<double>(outcome.every) * step_s),
          percent(outcome.goodput()),
          long_duration(outcome.total_s),
          outcome.failures < kMostShown ? fmt::format("{:.1f}", outcome.failures) : "-",
          part(outcome.checkpoint_s),
          part(outcome.redone_s),
          part(outcome.recovery_s),
          remark};
}

}  // namespace

std::vector<AssumedDefault> defaults_behind_drill(const Scenario& scenario, bool runs, bool projects) {
  std::vector<AssumedDefault> defaults = runs ? scenario.defaults : defaults_behind_estimate(scenario);
  const std::set<std::string> costs = {"checkpoint.every", "checkpoint.storage", "recovery.restart",
                                       "recovery.timeout"};
  for (const Key& key : resilience_keys()) {
    const bool is_set = std::ranges::count(scenario.written, key.path, &WrittenKey::key) > 0;
    const bool is_listed = std::ranges::count(defaults, key.path, &AssumedDefault::key) > 0;
    if (projects && costs.contains(key.path) && !is_set && !is_listed) {
      defaults.push_back({key.path, key.field.show(scenario)});
    }
  }
  return defaults;
}

std::string drill_header(const Scenario& scenario, const Estimate& estimate, bool runs, bool projects,
                         Verbosity verbosity) {
  std::string text = "Emulated at full size: " + scenario_text(scenario, estimate);
  if (runs) {
    text += labelled("run",
                     {fmt::format("{} of {}", counted(scenario.train.steps, "step"), format_seconds(estimate.step_s))});
    text += fault_lines(scenario);
    std::vector<Row> rows;
    for (const Strategy& strategy : strategies_of(scenario)) {
      Names items = policy_items(strategy.recovery);
      if (strategy.checkpoint_every)
        items.push_back("a checkpoint every " + counted(*strategy.checkpoint_every, "step"));
      const Recovery& own = strategy.recovery;
      if (own.timeout_s != scenario.recovery.timeout_s) items.push_back("timeout " + long_duration(own.timeout_s));
      if (own.restart_s != scenario.recovery.restart_s) items.push_back("restart " + long_duration(own.restart_s));
      rows.push_back({printable(strategy.name), boost::join(items, ", ")});
    }
    text += "Strategies:\n" + table(rows, "ll");
  }
  return text + defaults_text(defaults_behind_drill(scenario, runs, projects), verbosity);
}

std::string drill_run_line(const std::string& name, const DrillRun& run) {
  return fmt::format("{}, seed {}: {}\n", printable(name), run.seed, ending_of(run));
}

std::vector<Row> drill_rows(const Drill& drill) {
  std::vector<Row> rows = {
      {"strategy", "survived", "time lost", "goodput", "final loss", "difference", "same weights", "what happened"},
      score_row(drill.fault_free, true)};
  for (const DrillRow& row : drill.strategies) rows.push_back(score_row(row, false));
  return rows;
}

std::string drill_text(const Drill& drill) {
  return "\n" + table(drill_rows(drill), kDrillAlignment) + "\n" + drill_footnote(drill);
}

std::string drill_footnote(const Drill& drill) {
  const std::vector<DrillRun>& runs = drill.fault_free.runs;
  std::string text =
      fmt::format("Times are emulated at full size. Losses and weights are {}, against the fault-free run.\n",
                  runs.front().result.miniature ? "a miniature's, really trained" : "really trained");
  if (runs.size() > 1) {
    text += fmt::format("Figures are means over the survivors among seeds {} to {}; policies are counted over all.\n",
                        runs.front().seed, runs.back().seed);
  }
  return text;
}

std::string projection_text(const Projection& projection, const Estimate& estimate) {
  const LongJob& job = projection.job;
  const FailureCosts& costs = job.costs;
  std::string text = "\nProjected from emulated costs, with failures at random and a spare for each:\n";
  if (!estimate.fits) text += labelled("note", {"the job DOES NOT FIT; `shardlab estimate` says what would"});
  text += labelled("job", {counted(job.steps, "step"), long_duration(projection.best.useful_s) + " with no failure",
                           "one failure in " + long_duration(job.mtbf_s)});
  text += labelled("costs", {"step " + long_duration(costs.step_s), "save " + long_duration(costs.save_s),
                             "time-out " + long_duration(costs.timeout_s), "restart " + long_duration(costs.restart_s),
                             "load " + long_duration(costs.load_s)});
  const Row titles = {"save every", "which is", "goodput", "job takes", "failures", "saving", "redoing", "recovering"};
  std::vector<Row> rows = {titles};
  for (const IntervalOutcome& outcome : projection.curve) {
    Names remarks;
    if (outcome.every == projection.best.every) remarks.emplace_back("best");
    if (outcome.every == projection.as_set.every) remarks.emplace_back("checkpoint.every");
    rows.push_back(interval_row(outcome, costs.step_s, boost::join(remarks, ", ")));
  }
  if (!projection.strategies.empty()) rows.emplace_back();
  for (const auto& [name, outcome] : projection.strategies) {
    rows.push_back(interval_row(outcome, costs.step_s, "strategy " + printable(name)));
  }
  text += "\n" + table(rows, "rrrrrrrrl");
  constexpr double kHopeless = 0.0005;
  if (projection.best.goodput() < kHopeless)
    return text + "\nNo interval helps: the job fails faster than it can recover.\n";
  return text + fmt::format("\nBest: --set checkpoint.every={}, for a goodput of {}. Young's rule of thumb gives {}.\n",
                            projection.best.every, percent(projection.best.goodput()),
                            long_duration(young_interval_s(job)));
}

}  // namespace shardlab::report
