#include <algorithm>

#include "app/report/json/json_parts.h"
#include "app/report/text/sections.h"
#include "frameworks/scenario_file.h"

namespace shardlab::report {
namespace {

Json entry_of(const PlannedJob& planned) {
  const Scenario& scenario = planned.job.scenario();
  const Json estimate = estimate_document(scenario, planned.estimate);
  return {{"card", scenario.cluster.card.name},
          {"cards", scenario.cluster.cards},
          {"framework", scenario.framework.name},
          {"plan", estimate["plan"]},
          {"estimate", estimate}};
}

/// The scenario of the winner, or else of the nearest miss.
Json job_of(const SearchResult& result) {
  const std::optional<PlannedJob> best = result.plans.empty() ? result.nearest_miss : result.plans.front();
  return best ? Json::parse(emitting::planned_json(best->job.scenario())) : Json();
}

Json search_of(const SearchResult& result) {
  const Scenario& request = result.request.scenario();
  Json json = {{"card", request.cluster.card.name},
               {"cards", request.cluster.cards},
               {"frameworks", result.frameworks},
               {"considered", result.considered},
               {"evaluated", result.evaluated},
               {"held", result.held},
               {"margin", result.margin},
               {"tie_share", result.tie_share()},
               {"plans", Json::array()},
               {"front", mapped(result.front, entry_of)}};
  for (const PlannedJob& planned : result.plans) {
    json["plans"].emplace_back(entry_of(planned))["ties"] = result.ties(planned);
  }
  json["runner_up"] =
      result.plans.size() < 2 ? Json() : Json(why_slower(result.plans[0].estimate, result.plans[1].estimate));
  json["baseline"] = or_null(result.baseline, entry_of);
  json["packed"] = or_null(result.packed, entry_of);
  json["nearest_miss"] = or_null(result.nearest_miss, entry_of);
  json["obstacle"] = or_null(result.obstacle);
  json["job"] = job_of(result);
  json["unmodelled"] = request.unmodelled;
  json["notes"] = notes_on_estimate(request);
  return json;
}

/// Its `plans` are the winners of the searches.
Json comparison_of(const std::vector<SearchResult>& searches) {
  int64_t considered = 0;
  int64_t evaluated = 0;
  std::vector<PlannedJob> winners;
  for (const SearchResult& result : searches) {
    considered += result.considered;
    evaluated += result.evaluated;
    if (!result.plans.empty()) winners.push_back(result.plans.front());
  }
  std::ranges::stable_sort(winners, {}, [](const PlannedJob& each) { return each.estimate.step_s; });
  Json json = {{"considered", considered}, {"evaluated", evaluated}, {"plans", mapped(winners, entry_of)}};
  json["searches"] = mapped(searches, search_of);
  json["job"] = winners.empty() ? json["searches"][0]["job"] : json["plans"][0]["estimate"]["job"];
  json["unmodelled"] = json["searches"][0]["unmodelled"];
  return json;
}

}  // namespace

std::string plan_json(const PlanResult& report) {
  Json json = report.searches.size() == 1 ? search_of(report.searches[0]) : comparison_of(report.searches);
  json["today"] = or_null(report.today, entry_of);
  json["emitted"] = or_null(report.emitted, &JobFile::text);
  json["emitted_difference"] = or_null(report.emitted, &JobFile::difference);
  json["emitted_file"] = or_null(report.emitted, &JobFile::original_file);
  json["emitted_others"] = Json::object();
  for (const NamedFileEdit& other : report.emitted ? report.emitted->other_files : std::vector<NamedFileEdit>())
    json["emitted_others"][other.file] = other.text;
  json["emitted_notes"] = report.emitted ? report.emitted->launch_notes : std::vector<std::string>();
  return printed(json);
}

}  // namespace shardlab::report
