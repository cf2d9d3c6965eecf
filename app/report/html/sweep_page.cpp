#include "app/report/html/sweep_page.h"

#include <fmt/format.h>

#include <algorithm>

#include "app/report/html/page.h"
#include "io/document.h"

namespace shardlab::report {
namespace {

/// Each dot has the number of its row.
Plot speed_against_memory(const SweepReport& report) {
  constexpr std::size_t kMostLabels = 40;
  Series fitting{"fits", Colour::blue, Stroke::dots};
  Series others{"does not fit", Colour::vermilion, Stroke::dots};
  std::set<int64_t> budgets;
  for (std::size_t index = 0; index < report.rows.size(); ++index) {
    const SweepRow& row = report.rows[index];
    if (!row.estimate) continue;
    budgets.insert(row.estimate->memory.budget);
    (row.fits ? fitting : others)
        .points.push_back({in_gib(row.estimate->memory.peak_reserved), row.estimate->tokens_per_s_per_card,
                           report.rows.size() <= kMostLabels ? std::to_string(index + 1) : ""});
  }
  Plot plot{"Speed against memory",
            {"peak HBM reserved (GiB, emulated)"},
            {"tokens/s a card (emulated)", Scale::from_zero},
            {fitting, others}};
  std::erase_if(plot.series, [](const Series& series) { return series.points.empty(); });
  plot.marks = {{in_gib(*budgets.begin()), budgets.size() == 1 ? "budget" : "smallest budget"}};
  return plot;
}

}  // namespace

std::string sweep_page(const SweepReport& report) {
  Page page(report.is_search ? "shardlab plan" : "shardlab estimate",
            report.keys.empty() ? "one job" : fmt::format("a sweep of {}", fmt::join(report.keys, ", ")));
  page.verdict(std::ranges::any_of(report.rows, &SweepRow::fits) ? Tone::good : Tone::bad, sweep_verdict(report), "");
  page.section("The jobs", Origin::emulated);
  page.chart(speed_against_memory(report));
  const auto [rows, alignment] = sweep_table(report);
  page.table(rows, alignment);
  for (const std::string& remark : sweep_remarks(report)) page.paragraph(remark);
  return page.html();
}

}  // namespace shardlab::report
