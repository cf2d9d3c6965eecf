#include <fmt/core.h>

#include <algorithm>

#include "app/report/html/sections.h"
#include "core/units.h"
#include "frameworks/scenario_file.h"

namespace shardlab::report {
namespace {

struct Entry {
  std::string label;
  std::string group;
  const PlannedJob* planned = nullptr;
};

std::string cards_of(const PlannedJob& planned) {
  const Cluster& cluster = planned.job.scenario().cluster;
  return fmt::format("{} × {}", cluster.cards, cluster.card.name);
}

std::vector<Entry> entries_of(const PlanResult& report) {
  std::vector<Entry> entries;
  int ranked = 0;
  char letter = 'a';
  for (const SearchResult& search : report.searches) {
    for (const PlannedJob& planned : search.plans) {
      entries.push_back({std::to_string(++ranked),
                         report.searches.size() > 1 ? planned.job.scenario().cluster.card.name : "the fastest",
                         &planned});
    }
    for (const PlannedJob& planned : search.front) {
      const auto is_same = [&](const PlannedJob& other) {
        return other.estimate.step_s == planned.estimate.step_s && other.estimate.memory == planned.estimate.memory;
      };
      if (std::ranges::none_of(search.plans, is_same))
        entries.push_back({std::string(1, letter++), "slower and smaller", &planned});
    }
    if (search.baseline) entries.push_back({"as is", "the imported plan", &*search.baseline});
    if (search.nearest_miss) entries.push_back({"miss", "the nearest miss", &*search.nearest_miss});
  }
  if (report.today) entries.push_back({"today", "on today's card", &*report.today});
  return entries;
}

void add_comparison(Page& page, const PlanResult& report) {
  const std::vector<Entry> entries = entries_of(report);
  const TimeUnit unit(report.best().estimate.step_s);
  Plot plot{"Time against memory: lower and further left is better",
            {"peak reserved on the fullest card (GiB, emulated)"},
            {unit.axis("step time")}};
  plot.height_px = 360;
  std::vector<Row> rows = {{"", "cards", "step", "tokens/s a card", "MFU", "peak HBM", "plan"}};
  for (const auto& [label, group, planned] : entries) {
    const Estimate& estimate = planned->estimate;
    const auto found = std::ranges::find(plot.series, group, &Series::name);
    Series& series = found != plot.series.end()
                         ? *found
                         : plot.series.emplace_back(Series{group, nth_colour(plot.series.size()), Stroke::dots});
    series.points.push_back({in_gib(estimate.memory.peak_reserved), estimate.step_s / unit.seconds, label});
    rows.push_back({label, cards_of(*planned), format_seconds(estimate.step_s),
                    fmt::format("{:.0f}", estimate.tokens_per_s_per_card), percent(estimate.mfu),
                    format_bytes(estimate.memory.peak_reserved),
                    (estimate.fits ? "" : misfit_text(*planned) + ": ") + plan_summary(planned->job.scenario())});
  }
  if (report.searches.size() == 1) plot.marks = {{in_gib(report.best().estimate.memory.budget), "budget"}};
  page.section("The plans", Origin::emulated);
  page.chart(plot);
  page.table(rows, "rrrrrrl");
  const SearchResult& first = report.searches.front();
  if (first.plans.size() > 1) {
    page.paragraph(fmt::format(
        "The runner-up. {} Plans within {} of the winner tie with it, since an estimate is no more exact than that.",
        why_slower(first.plans[0].estimate, first.plans[1].estimate), percent(first.tie_share())));
  }
  for (const std::string& remark : ranking_remarks(first)) page.paragraph(remark);
  page.chart(parts_chart("Each plan's step", mapped(entries, &Entry::label),
                         mapped(entries, [](const Entry& entry) { return entry.planned->estimate.time; })));
}

}  // namespace

std::string plan_page(const PlanResult& report, const StepPicture& picture) {
  const PlannedJob& best = report.best();
  const Scenario& scenario = best.job.scenario();
  const bool has_winner = report.has_winner();
  Page page("shardlab plan", report.searches.size() > 1 ? scenario.model.name : subject_of(scenario));
  page.verdict(has_winner ? Tone::good : Tone::bad,
               has_winner
                   ? fmt::format("The fastest plan takes {} a step on {}, under {}.",
                                 format_seconds(best.estimate.step_s), cards_of(best), plan_summary(scenario))
                   : fmt::format("No plan fits with its margin. The nearest miss is under {}.", plan_summary(scenario)),
               bottleneck_of(best.estimate));
  page.headlines(estimate_headlines(best.estimate));
  add_unmodelled(page, scenario);
  add_comparison(page, report);
  page.paragraph(has_winner ? "The rest of this page is on the fastest plan."
                            : "The rest of this page is on the nearest miss.");
  add_step_and_scenario(page, scenario, picture, notes_on_estimate(scenario), "estimate job.yaml",
                        emitting::planned_yaml(scenario));
  return page.html();
}

}  // namespace shardlab::report
