#include "app/report/json/json_parts.h"
#include "app/report/text/sections.h"

namespace shardlab::report {
namespace {

Json drill_run_json(const DrillRun& run) {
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

Json drill_row_json(const DrillRow& row) {
  const DrillScore score = row.score();
  return {{"name", row.name},
          {"survived", score.survived},
          {"total_s", score.total_s},
          {"time_lost_s", score.lost_s},
          {"goodput", score.goodput},
          {"final_loss", score.final_loss},
          {"loss_difference", score.loss_difference},
          {"same_weights", score.same_weights},
          {"runs", mapped(row.runs, drill_run_json)}};
}

Json interval_json(const IntervalOutcome& outcome) {
  const RunClock clock{outcome.total_s, outcome.useful_s, outcome.checkpoint_s, outcome.recovery_s, outcome.redone_s};
  return {{"every", outcome.every}, {"goodput", outcome.goodput()}, {"failures", outcome.failures}, {"clock_s", clock}};
}

Json projection_json(const Projection& projection) {
  const FailureCosts& costs = projection.job.costs;
  Json json = {{"steps", projection.job.steps},
               {"mtbf_s", projection.job.mtbf_s},
               {"costs_s",
                {{"step", costs.step_s},
                 {"save", costs.save_s},
                 {"timeout", costs.timeout_s},
                 {"restart", costs.restart_s},
                 {"load", costs.load_s}}},
               {"best", interval_json(projection.best)},
               {"as_set", interval_json(projection.as_set)},
               {"young_interval_s", young_interval_s(projection.job)},
               {"strategies", Json::array()},
               {"intervals", mapped(projection.curve, interval_json)}};
  for (const auto& [name, outcome] : projection.strategies)
    json["strategies"].emplace_back(interval_json(outcome))["name"] = name;
  return json;
}

}  // namespace

std::string drill_json(const Scenario& scenario, const DrillReport& report) {
  Json json = {{"fits", report.estimate.fits},
               {"seeds", 0},
               {"miniature", nullptr},
               {"fault_free", nullptr},
               {"strategies", Json::array()}};
  if (report.drill) {
    const std::vector<DrillRun>& runs = report.drill->fault_free.runs;
    json["seeds"] = runs.size();
    json["miniature"] = or_null(runs.front().result.miniature);
    json["fault_free"] = drill_row_json(report.drill->fault_free);
    json["strategies"] = mapped(report.drill->strategies, drill_row_json);
  }
  json["projection"] = or_null(report.projection, projection_json);
  add_assumptions(json, defaults_behind_drill(scenario, report.drill.has_value(), report.projection.has_value()),
                  scenario.notes);
  return printed(json);
}

}  // namespace shardlab::report
