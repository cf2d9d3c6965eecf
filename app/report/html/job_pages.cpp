// The pages of one job: estimated, or run.
#include <fmt/core.h>

#include "app/report/html/sections.h"
#include "app/report/text/run_text.h"
#include "core/units.h"
#include "frameworks/scenario_file.h"

namespace shardlab::report {
namespace {

/// The plan, and what an estimate or a run found wrong with it.
void add_plan(Page& page, const Scenario& scenario, const auto& outcome, bool has_remedies) {
  page.paragraph(fmt::format("The plan under {}. {}", plan_summary(scenario), framework_remark(scenario)));
  add_unmodelled(page, scenario);
  std::vector<Row> rows = {{"Finding", ""}};
  for (const Finding& finding : outcome.findings) rows.push_back({finding.kind, finding.message});
  if (!outcome.findings.empty()) page.table(rows, "ll");
  if (!outcome.out_of_memory) return;
  page.section("Why it runs out of memory", Origin::emulated);
  page.verbatim((has_remedies ? out_of_memory_text : memory_failure_text)(*outcome.out_of_memory));
}

std::string failure_sentence(const RunResult& result) {
  const int step = result.events.empty() ? 0 : result.events.back().step;
  const std::string when = step > 0 ? fmt::format("in step {}.", step) : "before step 1.";
  switch (result.status) {
    case RunStatus::out_of_memory: return "The job ran out of memory " + when;
    case RunStatus::diverged: return "The job diverged " + when;
    case RunStatus::hung: return "The job hung " + when;
    default: return "The job lost a card " + when;
  }
}

void add_run_verdict(Page& page, const Scenario& scenario, const Estimate& estimate, const RunResult& result,
                     bool is_live) {
  const std::string bottleneck = bottleneck_of(estimate, changes_plan(result) ? "the first plan" : "");
  if (is_live) {
    const int step = result.steps.empty() ? 0 : result.steps.back().step;
    return page.verdict(
        Tone::neutral, fmt::format("Running: {} of {} done.", step, counted(scenario.train.steps, "step")), bottleneck);
  }
  if (!is_failure(result.status)) {
    return page.verdict(Tone::good, outcome_line(scenario, result),
                        (changes_plan(result) ? "A recovery changed the plan. " : "") + bottleneck);
  }
  const auto cause = std::ranges::find_if(result.events.rbegin(), result.events.rend(),
                                          [](const Event& event) { return event.kind != "gave_up"; });
  page.verdict(Tone::bad, failure_sentence(result),
               fmt::format("{}: {}. {}", cause->card ? fmt::format("Card {}", *cause->card) : "The cause",
                           cause->message, bottleneck));
}

}  // namespace

std::string estimate_page(const Scenario& scenario, const Estimate& estimate, const StepPicture& picture) {
  Page page("shardlab estimate", subject_of(scenario));
  const Tone tone = estimate.fits ? Tone::good : estimate.fits_up_to_tokens ? Tone::neutral : Tone::bad;
  page.verdict(estimate.launch_fault.empty() ? tone : Tone::bad,
               fmt::format("{}.{}", verdict_of(scenario, estimate),
                           estimate.fits ? fmt::format(" A step takes {}.", format_seconds(estimate.step_s)) : ""),
               (estimate.fits_up_to_tokens ? fmt::format("The figures are at {} tokens. ", scenario.train.seq) : "") +
                   bottleneck_of(estimate));
  std::vector<Headline> headlines = estimate_headlines(estimate);
  headlines.insert(headlines.end() - 1, {format_bytes(estimate.memory.device), "in use on the device"});
  page.headlines(headlines);
  add_plan(page, scenario, estimate, true);
  add_step_and_scenario(page, scenario, picture, notes_on_estimate(scenario), "estimate job.yaml",
                        emitting::written_yaml(scenario));
  return page.html();
}

std::string run_page(const Scenario& scenario, const Estimate& estimate, const StepPicture& picture,
                     const RunResult& result, bool is_live) {
  Page page("shardlab run", subject_of(scenario));
  add_run_verdict(page, scenario, estimate, result, is_live);
  std::vector<Headline> headlines = estimate_headlines(estimate);
  headlines.pop_back();
  if (!result.steps.empty()) {
    headlines.push_back({fmt::format("{:.3f} → {:.3f}", result.steps.front().loss, result.steps.back().loss),
                         result.miniature ? "the miniature's loss" : "loss"});
  }
  if (result.clock.total_s > 0)
    headlines.push_back({percent(result.clock.goodput()), "goodput over " + long_duration(result.clock.total_s)});
  page.headlines(headlines);
  add_plan(page, scenario, result, result.out_of_memory && tried_remedies(scenario, *result.out_of_memory));
  add_training_sections(page, scenario, result);
  if (!scenario.faults.empty() || changes_plan(result))
    page.paragraph("The sections below show a step with no fault, under the plan that the run began with.");
  add_step_and_scenario(page, scenario, picture, scenario.notes, "run job.yaml", emitting::written_yaml(scenario));
  return page.html(is_live);
}

}  // namespace shardlab::report
