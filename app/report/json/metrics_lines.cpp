#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/join.hpp>

#include "app/report/json/json_parts.h"
#include "training/resilience/detectors/card_readings.h"

namespace shardlab::report {
namespace {

Json figures_of(int step, const StepRecord* record, double tokens_per_card, double clock_s, bool is_miniature) {
  const StepRecord known = record == nullptr ? StepRecord{} : *record;
  const auto value = [&](auto figure) { return record == nullptr ? Json() : Json(figure); };
  return {{"step", step},
          {"miniature", is_miniature},
          {"loss", value(known.loss)},
          {"grad_norm", value(known.grad_norm)},
          {"lr", value(known.lr)},
          {"loss_scale", value(known.loss_scale)},
          {"skipped", value(known.skipped)},
          {"emulated_step_s", value(known.step_s)},
          {"emulated_tokens_per_s_per_card", value(tokens_per_card / known.step_s)},
          {"emulated_peak_reserved_bytes", value(known.peak_reserved_bytes)},
          {"emulated_clock_s", clock_s}};
}

std::string cell_of(const Json& value) {
  if (value.is_number_float()) return fmt::format("{}", value.get<double>());
  return value.is_null() ? "" : value.dump();
}

}  // namespace

std::string metrics_header(MetricsFormat format) {
  if (format == MetricsFormat::json_lines) return "";
  std::string header;
  const Json figures = figures_of(0, nullptr, 0, 0, false);
  for (const auto& column : figures.items()) header += column.key() + ",";
  return header + "events\n";
}

bool is_whole_metrics_line(MetricsFormat format, std::string_view line) {
  if (format == MetricsFormat::json_lines) return Json::accept(line);
  const std::string header = metrics_header(format);
  if (header.starts_with(line)) return line.size() + 1 == header.size();
  return std::ranges::count(line, ',') >= std::ranges::count(header, ',');
}

std::string metrics_line(MetricsFormat format, const ObservedAttempt& attempt, bool is_miniature) {
  if (attempt.record == nullptr && attempt.events.empty()) return "";
  const CompiledJob& job = *attempt.cards.job;
  Json figures = figures_of(attempt.record != nullptr ? attempt.step : attempt.events.back().step, attempt.record,
                            job.program.tokens_per_step / job.scenario.cluster.cards, attempt.clock_s, is_miniature);
  if (format == MetricsFormat::json_lines) {
    figures["events"] = std::vector(attempt.events.begin(), attempt.events.end());
    return json_text(figures) + "\n";
  }
  // Only the kinds, which are our own words: a message may quote a user's, which a spreadsheet might run.
  const Names kinds = mapped(attempt.events, &Event::kind);
  std::string line;
  for (const Json& value : figures) line += cell_of(value) + ",";
  return line + boost::join(kinds, " ") + "\n";
}

}  // namespace shardlab::report
