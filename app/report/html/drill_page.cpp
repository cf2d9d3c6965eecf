#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "app/report/html/sections.h"
#include "frameworks/scenario_file.h"

namespace shardlab::report {
namespace {

void add_drill_verdict(Page& page, const DrillReport& report) {
  const std::string bottleneck = bottleneck_of(report.estimate, "a healthy step");
  if (!report.drill) {
    const IntervalOutcome& best = report.projection->best;
    return page.verdict(report.estimate.fits ? Tone::good : Tone::bad,
                        report.estimate.fits ? fmt::format("Save every {}, for a goodput of {}.",
                                                           counted(best.every, "step"), percent(best.goodput()))
                                             : "The job does not fit.",
                        bottleneck);
  }
  const std::vector<DrillRow>& rows = report.drill->strategies;
  const auto survivors = std::ranges::count_if(rows, [](const DrillRow& row) { return row.score().survived > 0; });
  if (survivors == 0) return page.verdict(Tone::bad, "No strategy gets the job to its end.", bottleneck);
  const DrillRow& best = *std::ranges::max_element(
      rows, {}, [](const DrillRow& row) { return std::pair(row.score().survived, -row.score().lost_s); });
  page.verdict(
      Tone::good,
      fmt::format("{} of {} get the job to its end. “{}” does so at the least cost, {}, and {} the fault-free weights.",
                  survivors, counted(std::ssize(rows), "strategy", "strategies"), best.name,
                  long_duration(best.score().lost_s),
                  best.score().same_weights == best.score().survived ? "ends on" : "does not end on"),
      bottleneck);
}

void add_strategies(Page& page, const Drill& drill) {
  std::vector<const DrillRow*> rows = {&drill.fault_free};
  for (const DrillRow& row : drill.strategies) rows.push_back(&row);
  double longest_s = 0;
  for (const DrillRow* row : rows) longest_s = std::max(longest_s, row->runs[0].result.clock.total_s);
  const TimeUnit unit(longest_s);
  const RunResult& reference = drill.fault_free.runs[0].result;
  Plot loss{fmt::format("Loss against the clock, with seed {}. A dot marks where a run failed",
                        drill.fault_free.runs[0].seed),
            {unit.axis("time"), Scale::from_zero},
            {trained_axis(reference, "loss", "nats")}};
  loss.height_px = 380;
  Series failures{"failed", Colour::black, Stroke::dots};
  Bars clock{"The clock, with that seed",
             unit.axis("time"),
             {},
             {{"useful", Colour::blue},
              {"saving", Colour::green},
              {"recovering", Colour::vermilion},
              {"failed, skipped, undone or slower steps", Colour::orange}}};
  for (const DrillRow* row : rows) {
    const RunResult& result = row->runs[0].result;
    const std::size_t index = loss.series.size();
    Series& series = loss.series.emplace_back(
        index == 0 ? Series{row->name, Colour::black, Stroke::dotted}
                   : Series{row->name, nth_colour(index - 1), index > 6 ? Stroke::dashed : Stroke::line});
    Point last{0, NAN};
    for (const StepRecord& record : result.steps) {
      series.points.push_back({record.ended_s / unit.seconds, record.loss});
      if (std::isfinite(record.loss)) last = series.points.back();
    }
    if (!row->runs[0].survived()) failures.points.push_back(last);
    clock.rows.push_back(row->name + (row->runs[0].survived() ? "" : " (failed)"));
    const std::array times_s = {result.clock.useful_s, result.clock.checkpoint_s, result.clock.recovery_s,
                                result.clock.wasted_s};
    for (std::size_t part = 0; part < times_s.size(); ++part)
      clock.parts[part].values.push_back(times_s[part] / unit.seconds);
  }
  if (!failures.points.empty()) loss.series.push_back(failures);
  page.section("The strategies");
  page.table(drill_rows(drill), kDrillAlignment);
  page.paragraph(drill_footnote(drill));
  page.chart(clock);
  page.section("Training under each", origin_of(reference));
  page.chart(loss);
}

void add_projection(Page& page, const Projection& projection) {
  page.section("The checkpoint interval", Origin::emulated);
  page.paragraph(fmt::format("For a job of {} that fails once in {}, with a spare card for each failure.",
                             long_duration(projection.best.useful_s), long_duration(projection.job.mtbf_s)));
  Series curve{"goodput"};
  for (const IntervalOutcome& outcome : projection.curve)
    curve.points.push_back({static_cast<double>(outcome.every), 100 * outcome.goodput()});
  page.chart(Plot{"Goodput",
                  {"steps between checkpoints", Scale::logarithmic},
                  {"goodput (%, emulated)"},
                  {curve},
                  {{static_cast<double>(projection.best.every), "best", Colour::green},
                   {static_cast<double>(projection.as_set.every), "checkpoint.every", Colour::grey}}});
}

}  // namespace

std::string drill_page(const Scenario& scenario, const DrillReport& report, const StepPicture& picture,
                       const std::string& options) {
  Page page("shardlab drill", subject_of(scenario));
  add_drill_verdict(page, report);
  page.headlines(estimate_headlines(report.estimate));
  if (report.drill && !scenario.faults.empty()) page.verbatim(fault_lines(scenario));
  if (report.drill) add_strategies(page, *report.drill);
  if (report.projection) add_projection(page, *report.projection);
  page.paragraph("The sections below show a step with no fault, under the plan that the job begins with.");
  add_step_and_scenario(page, scenario, picture, scenario.notes, "drill job.yaml" + options,
                        emitting::written_yaml(scenario));
  return page.html();
}

}  // namespace shardlab::report
