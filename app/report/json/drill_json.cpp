#include "app/report/json/json_parts.h"
#include "app/report/text/sections.h"

namespace shardlab::report {
namespace {

Json json_of(const DrillRun& run) {
  const RunResult& result = run.result;
  return {{"seed", run.seed},
          {"status", name_of(result.status)},
          {"survived", run.survived()},
          {"steps_run", result.steps.size()},
          {"time_lost_s", run.lost_s()},
          {"goodput", result.clock.goodput()},
          {"clock_s", result.clock},
          {"final_loss", run.final_loss},
          {"loss_difference", run.loss_difference},
          {"same_weights", run.same_weights},
          {"weights_digest", or_null(result.weights_digest)},
          {"events", result.events}};
}

Json json_of(const DrillRow& row) {
  const DrillScore score = row.score();
  Json json = {{"name", row.name},
               {"survived", score.survived},
               {"total_s", score.total_s},
               {"time_lost_s", score.lost_s},
               {"goodput", score.goodput},
               {"final_loss", score.final_loss},
               {"loss_difference", score.loss_difference},
               {"same_weights", score.same_weights}};
  for (const DrillRun& run : row.runs) json["runs"].push_back(json_of(run));
  return json;
}

Json json_of(const IntervalOutcome& outcome) {
  const RunClock clock{outcome.total_s, outcome.useful_s, outcome.checkpoint_s, outcome.recovery_s, outcome.redone_s};
  return {{"every", outcome.every}, {"goodput", outcome.goodput()}, {"failures", outcome.failures}, {"clock_s", clock}};
}

Json json_of(const Projection& projection) {
  const FailureCosts& costs = projection.job.costs;
  Json json = {{"steps", projection.job.steps},
               {"mtbf_s", projection.job.mtbf_s},
               {"costs_s",
                {{"step", costs.step_s},
                 {"save", costs.save_s},
                 {"timeout", costs.timeout_s},
                 {"restart", costs.restart_s},
                 {"load", costs.load_s}}},
               {"best", json_of(projection.best)},
               {"as_set", json_of(projection.as_set)},
               {"young_interval_s", young_interval_s(projection.job)},
               {"strategies", Json::array()}};
  for (const StrategyOutlook& strategy : projection.strategies) {
    json["strategies"].emplace_back(json_of(strategy.outcome))["name"] = strategy.name;
  }
  for (const IntervalOutcome& outcome : projection.curve) json["intervals"].push_back(json_of(outcome));
  return json;
}

}  // namespace

std::string drill_json(const Scenario& scenario, const DrillReport& report) {
  Json json = {{"fits", report.estimate.fits}, {"seeds", 0},           {"miniature", nullptr}, {"fault_free", nullptr},
               {"strategies", Json::array()},  {"projection", nullptr}};
  if (report.drill) {
    const std::vector<DrillRun>& runs = report.drill->fault_free.runs;
    json["seeds"] = runs.size();
    json["miniature"] = or_null(runs.front().result.miniature);
    json["fault_free"] = json_of(report.drill->fault_free);
    for (const DrillRow& row : report.drill->strategies) json["strategies"].push_back(json_of(row));
  }
  if (report.projection) json["projection"] = json_of(*report.projection);
  add_assumptions(json, defaults_behind_drill(scenario, report.drill.has_value(), report.projection.has_value()),
                  scenario.notes);
  return printed(json);
}

}  // namespace shardlab::report
