#include "app/report/text/sweep_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/units.h"
#include "io/document.h"

namespace shardlab::report {
namespace {

std::string fit_word(const SweepRow& row) {
  if (!row.estimate) return "refused";
  if (!row.estimate->launch_fault.empty()) return "cannot launch";
  const std::optional<int64_t>& tokens = row.estimate->fits_up_to_tokens;
  const std::string word = tokens ? fmt::format("up to {} tokens", *tokens) : row.fits ? "yes" : "no";
  return row.estimate->too_close_to_call ? word + " (close)" : word;
}

Names remarks_on(const SweepRow& row) {
  if (!row.estimate) return {row.error};
  Names remarks;
  if (!row.plan.empty()) remarks.push_back(fmt::to_string(fmt::join(mapped(row.plan, set_option), " ")));
  for (const std::string& sentence : row.unmodelled) remarks.push_back("not modelled: " + sentence);
  return chained(remarks, row.notes);
}

}  // namespace

SweepReport::SweepReport(const SweepRequest& request, int64_t training_tokens)
    : keys(mapped(request.keys, &SweptKey::key)),
      rows(sweep(request)),
      is_search(request.search.has_value()),
      tokens(training_tokens) {}

bool would_run(const SweepRow& row) { return row.fits && row.estimate->launch_fault.empty(); }

std::string unquoted(const std::string& setting) {
  if (!setting.starts_with('\'') && !setting.starts_with('"')) return setting;
  try {
    return parse_document(setting, "--set").scalar;
  } catch (const InputError&) {
    return setting;  // its row has the error
  }
}

std::string row_label(const SweepReport& report, const SweepRow& row) {
  Names settings;
  for (std::size_t key = 0; key < report.keys.size(); ++key)
    settings.push_back(printable(report.keys[key]) + "=" + printable(unquoted(row.values[key])));
  return settings.empty() ? "the job" : fmt::to_string(fmt::join(settings, ", "));
}

std::string sweep_verdict(const SweepReport& report) {
  const auto rate = [](const SweepRow& row) { return would_run(row) ? row.estimate->tokens_per_s_per_card : -1; };
  const auto running = std::ranges::count_if(report.rows, would_run);
  if (running == 0) return fmt::format("None of {} fits.", counted(std::ssize(report.rows), "job"));
  return fmt::format("{} of {} fit{}. A card trains the most tokens a second with {}.", running,
                     counted(std::ssize(report.rows), "job"), running == 1 ? "s" : "",
                     row_label(report, *std::ranges::max_element(report.rows, {}, rate)));
}

std::pair<std::vector<Row>, std::string> sweep_table(const SweepReport& report) {
  const auto shown = [](const std::string& text) { return printable(unquoted(text)); };
  std::vector<Row> rows = {chained(chained({""}, mapped(report.keys, shown)),
                                   {"fits", "step", "tok/s/card", "MFU", "GiB", "of", "limit", "framework"})};
  for (const SweepRow& row : report.rows) {
    Row cells = chained(chained({std::to_string(rows.size())}, mapped(row.values, shown)), {fit_word(row)});
    if (const std::optional<Estimate>& estimate = row.estimate) {
      cells = chained(cells, {format_seconds(estimate->step_s), fmt::format("{:.0f}", estimate->tokens_per_s_per_card),
                              percent(estimate->mfu), fmt::format("{:.1f}", in_gib(estimate->memory.peak_reserved)),
                              fmt::format("{:.1f}", in_gib(estimate->memory.budget)), estimate->bottleneck_name,
                              printable(estimate->framework)});
    }
    rows.push_back(cells);
  }
  return {rows, std::string(1 + report.keys.size(), 'r') + "lrrrrrll"};
}

Names sweep_remarks(const SweepReport& report) {
  Names in_order;
  std::map<std::string, std::vector<std::size_t>> rows_with;
  for (std::size_t row = 0; row < report.rows.size(); ++row) {
    for (const std::string& remark : remarks_on(report.rows[row])) {
      if (!rows_with.contains(remark)) in_order.push_back(remark);
      rows_with[remark].push_back(row + 1);
    }
  }
  return mapped(in_order, [&](const std::string& remark) {
    const std::vector<std::size_t>& rows = rows_with.at(remark);
    if (rows.size() == report.rows.size()) return "all: " + remark;
    return fmt::format("{}: {}", fmt::join(rows, ", "), remark);
  });
}

std::string sweep_text(const SweepReport& report) {
  const auto [rows, alignment] = sweep_table(report);
  std::string text =
      paragraph(sweep_verdict(report) +
                (report.is_search ? " Emulated figures, of the best plan for each:" : " Emulated figures:")) +
      table(rows, alignment);
  const Names remarks = sweep_remarks(report);
  if (!remarks.empty()) text += "\nBy row:\n";
  for (const std::string& remark : remarks) {
    // A plan stays on one line, to be copied.
    text += remark.find(": --set ") == remark.find(": ") && report.is_search ? "  " + remark + "\n"
                                                                             : paragraph(remark, "  ");
  }
  return text;
}

}  // namespace shardlab::report
