#include "app/report/json/json.h"
#include "app/report/json/json_parts.h"
#include "app/report/lesson.h"
#include "app/report/status.h"

namespace shardlab::report {
namespace {

using Json = nlohmann::ordered_json;

Json summary_of(const Lesson& lesson) {
  return {{"name", lesson.name},
          {"topic", lesson.topic},
          {"title", lesson.title},
          {"symptom", lesson.symptom},
          {"findings", lesson.findings}};
}

}  // namespace

std::string lessons_json(const std::vector<Lesson>& lessons) {
  Json json = {{"schema", 1}};
  for (const Lesson& lesson : lessons) json["lessons"].push_back(summary_of(lesson));
  return written(json);
}

std::string lesson_json(const Taught& taught) {
  const Lesson& lesson = taught.lesson;
  Json json = {{"schema", 1}};
  json.update(summary_of(lesson));
  json.update({{"cause", lesson.cause},
               {"fix", lesson.fix},
               {"links", lesson.links},
               {"expect", lesson.expectations},
               {"jobs", Json::array()},
               {"estimated", Json::array()}});
  const std::vector<FigureRow> figures = figures_of(taught);
  for (const TaughtJob& job : taught.jobs) {
    Json entry = {{"name", job.name},
                  {"status", name_of(job.run().status)},
                  {"changes", Json::object()},
                  {"evidence", job.evidence()}};
    for (const KeyChange& change : job.changes) entry["changes"][change.key] = {change.before, change.after};
    for (const FigureRow& figure : figures) entry["figures"][figure.name] = figure.values[json["jobs"].size()];
    entry["estimate"] = Json::parse(estimate_json(job.scenario, job.estimate));
    entry["run"] = Json::parse(run_json(job.scenario, job.run()));
    json["jobs"].push_back(std::move(entry));
  }
  for (const SizedJob& sized : taught.sized) {
    json["estimated"].push_back({{"card", sized.scenario.cluster.card.name},
                                 {"cards", sized.scenario.cluster.cards},
                                 {"fewest_cards", sized.fewest_cards},
                                 {"estimate", Json::parse(estimate_json(sized.scenario, sized.estimate))}});
  }
  return written(json);
}

}  // namespace shardlab::report
