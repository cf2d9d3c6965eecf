#include "app/report/json/json_parts.h"

namespace shardlab::report {
namespace {

using namespace calibrate;

Json scores_json(const Evaluation& evaluation) {
  return {{"suites", evaluation.scores.suites}, {"mean_of_suites", evaluation.scores.mean_of_suites}};
}

Json figure_json(const Figure& figure) {
  return {{"owner", figure.owner},
          {"name", figure.kind->name},
          {"status", figure.held ? "held" : (figure.determined ? "fitted" : "not_determined")},
          {"before", figure.before},
          {"start", figure.start},
          {"after", figure.after},
          {"range", {figure.kind->lower, figure.kind->upper}},
          {"range_source", figure.kind->range_source},
          {"at_bound", figure.is_at_bound()}};
}

Json row_json(const Calibration& calibration, std::size_t index) {
  const Measurement& row = calibration.measurements.rows[index];
  const Prediction& predicted = (calibration.after ? *calibration.after : calibration.before).predictions[index];
  Json json = {{"id", row.id},
               {"suite", row.suite},
               {"card", row.machine.cluster.card.name},
               {"measured_s", or_null(row.seconds)},
               {"before_s", calibration.before.predictions[index].seconds},
               {"predicted_s", predicted.seconds}};
  const TrainingRun* run = row.run();
  if (run == nullptr) return json;
  json["held_out_s"] = calibration.held_out ? Json(calibration.held_out->predictions[index].seconds) : Json();
  json["suite_left_out_s"] =
      calibration.suite_left_out ? Json(calibration.suite_left_out->predictions[index].seconds) : Json();
  json["name"] = row.model;
  json["framework"] = row.machine.framework.name;
  json["fits"] = {{"measured", !run->out_of_memory}, {"predicted", predicted.fits}};
  json["time_s"] = predicted.parts;
  for (std::size_t kind = 0; kind < kMemoryMeasures.size(); ++kind) {
    const std::optional<double>& measured = run->memory_bytes[kind];
    json["memory_bytes"][kMemoryMeasures[kind]] = {{"measured", or_null(measured)},
                                                   {"predicted", predicted.memory_bytes[kind]}};
  }
  return json;
}

}  // namespace

std::string calibration_json(const Calibration& calibration, const Names& files, bool with_rows) {
  Json json = {{"measurements", calibration.measurements.rows.size()},
               {"notes", calibration.measurements.notes},
               {"figures", mapped(calibration.figures, figure_json)},
               {"before", scores_json(calibration.before)},
               {"after", or_null(calibration.after, scores_json)},
               {"held_out", or_null(calibration.held_out, scores_json)},
               {"suite_left_out", or_null(calibration.suite_left_out, scores_json)},
               {"failed", calibration.has_failed()},
               {"written", files}};
  for (std::size_t index = 0; with_rows && index < calibration.measurements.rows.size(); ++index) {
    json["rows"].push_back(row_json(calibration, index));
  }
  return printed(json);
}

}  // namespace shardlab::report
