#include "app/report/json/sweep_json.h"

#include <boost/algorithm/string.hpp>

#include "app/report/json/json_parts.h"

namespace shardlab::report {
namespace {

/// A number or a switch as itself, and anything else as text.
Json swept_value(const std::string& setting) {
  const Json parsed = Json::parse(setting, nullptr, false);
  return parsed.is_number() || parsed.is_boolean() ? parsed : Json(unquoted(setting));
}

Json row_json(const SweepReport& report, const SweepRow& row) {
  Json json = Json::object();
  for (std::size_t key = 0; key < report.keys.size(); ++key) json[report.keys[key]] = swept_value(row.values[key]);
  const Estimate estimate = row.estimate.value_or(Estimate{});
  const auto known = [&](const auto& figure) { return row.estimate ? Json(figure) : Json(); };
  json["fits"] = row.fits;
  json["too_close_to_call"] = estimate.too_close_to_call;
  json["fits_up_to_tokens"] = or_null(estimate.fits_up_to_tokens);
  json["step_s"] = known(estimate.step_s);
  json["tokens_per_s_per_card"] = known(estimate.tokens_per_s_per_card);
  json["mfu"] = known(estimate.mfu);
  json["training_days"] = known(estimate.days_to_train(static_cast<double>(report.tokens)));
  json["peak_allocated_bytes"] = known(estimate.memory.peak_allocated);
  json["peak_reserved_bytes"] = known(estimate.memory.peak_reserved);
  json["budget_bytes"] = known(estimate.memory.budget);
  json["device_bytes"] = known(estimate.memory.device);
  json["likely_step_error"] = or_null(estimate.likely_error, &LikelyError::step_mean);
  json["framework"] = or_null(estimate.framework);
  json["bottleneck"] = or_null(estimate.bottleneck_name);
  json["launch_fault"] = or_null(estimate.launch_fault);
  if (report.is_search) json["plan"] = row.plan;
  json["unmodelled"] = row.unmodelled;
  json["notes"] = row.notes;
  json["error"] = or_null(row.error);
  return json;
}

std::string csv_text(std::string text) {
  if (!text.empty() && boost::is_any_of("=+-@\t\r")(text.front())) text.insert(0, "'");
  if (text.find_first_of(",;\"\r\n") == std::string::npos) return text;
  return '"' + boost::replace_all_copy(text, "\"", "\"\"") + '"';
}

std::string csv_cell(const Json& value) {
  if (value.is_string()) return csv_text(value.get<std::string>());
  if (value.is_array()) return csv_text(boost::join(value.get<Names>(), "; "));
  return value.is_null() ? "" : value.dump();
}

}  // namespace

std::string sweep_json(const SweepReport& report) {
  return printed({{"keys", report.keys},
                  {"rows", mapped(report.rows, [&](const SweepRow& row) { return row_json(report, row); })}});
}

std::string sweep_csv(const SweepReport& report) {
  Names titles;
  const Json first = row_json(report, report.rows.front());
  for (const auto& column : first.items()) titles.push_back(csv_text(column.key()));
  std::string text = boost::join(titles, ",") + "\n";
  for (const SweepRow& row : report.rows) text += boost::join(mapped(row_json(report, row), csv_cell), ",") + "\n";
  return text;
}

}  // namespace shardlab::report
