#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "app/report/json/json.h"
#include "app/report/text/run_text.h"
#include "app/report/text/sections.h"
#include "tests/report/examples.h"

namespace shardlab::report {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

TEST(RecoveryText, EventsStandBetweenStepsAndRepeatsAreMarked) {
  const Scenario scenario = example_scenario();
  RunText text(scenario, example_estimate(), std::nullopt);
  EXPECT_THAT(text.step_line({.step = 2}), Not(HasSubstr("again")));
  EXPECT_EQ(text.event_line({2, "non_finite", 3, "a NaN"}), "     2 > non_finite, card 3: a NaN\n");
  EXPECT_THAT(text.step_line({.step = 1}), HasSubstr("18.00 GiB  again\n"));
  EXPECT_THAT(text.step_line({.step = 2}), HasSubstr("again"));
  text.event_line({3, "recompute", std::nullopt, "in full"});
  EXPECT_THAT(text.step_line({.step = 3}), Not(ContainsRegex("again|GiB")));
}

TEST(RecoveryText, TheSummaryCountsEventsAndDividesTheClock) {
  const Scenario scenario = example_scenario();
  const RunResult result{.steps = {{.step = 5}, {.step = 6}, {.step = 5}, {.step = 6}, {.step = 7}},
                         .events = {{4, "resumed"}, {5, "checkpoint"}, {6, "rollback"}, {7, "checkpoint"}},
                         .clock = {1000, 250, 30, 600, 120},
                         .gradients = {{"embedding", 1, 0.5, 0.25}, {"layer 0", 2, 0.25, 0}}};
  const std::string summary = RunText(scenario, example_estimate(), std::nullopt).summary(result, 1, 0);
  for (const char* part :
       {"Completed 3 steps since resuming from step 4, with 2 repeats.", "resumed, 2 x checkpoint, rollback\n",
        "16.7 min in all, goodput 25.0%", "30.00 s saving, 10.0 min recovering,", "2.0 min in failed",
        "norm up to 2 (layer 0)", "values up to 0.5 (embedding)", "25.0% zero or underflowed (embedding)"}) {
    EXPECT_THAT(summary, HasSubstr(part));
  }
  const auto json = nlohmann::json::parse(run_json(scenario, result));
  EXPECT_EQ(json["clock_s"], R"({"total":1000,"useful":250,"checkpoint":30,"recovery":600,"wasted":120})"_json);
  EXPECT_EQ(json["goodput"], 0.25);
  EXPECT_EQ(json["gradients"][0], R"({"unit":"embedding","norm":1,"largest":0.5,"underflowed_share":0.25})"_json);
}

TEST(RecoveryText, AStopIsNoFailureAndAFailureNamesItsPolicy) {
  Scenario scenario = example_scenario();
  const auto summary = [&](RunStatus status) { return RunText(scenario, {}, std::nullopt).summary({status}, 1, 0); };
  EXPECT_THAT(summary(RunStatus::stopped), HasSubstr("Stopped after 0 steps. Nothing was saved"));
  scenario.checkpoint.dir = "ckpt";
  scenario.faults = {{.kind = FaultKind::hang, .step = 1}};
  EXPECT_THAT(summary(RunStatus::stopped), HasSubstr("Add --resume"));
  EXPECT_THAT(summary(RunStatus::hung), ContainsRegex("failed after 0 steps: hung.*recovery.on_hang=restart"));
  scenario.recovery.on_hang = {Policy::shrink};
  EXPECT_THAT(summary(RunStatus::hung), Not(HasSubstr("no policy")));
}

TEST(DrillText, MeansAreOverTheSurvivors) {
  const auto run = [](RunStatus status, double total_s, double loss) {
    return DrillRun{.result = {.status = status, .events = {{3, "skip"}}, .clock = {total_s, 50}},
                    .final_loss = loss,
                    .loss_difference = loss - 4};
  };
  const DrillRun clean{.result = {.clock = {50, 50}}, .final_loss = 4};
  const DrillRow row{
      "mixed", {run(RunStatus::completed, 60, 4.5), run(RunStatus::hung, 900, 9), run(RunStatus::completed, 140, 5)}};
  EXPECT_THAT(drill_text({{"fault-free", {clean, clean, clean}}, {row}}),
              ContainsRegex("mixed +2 of 3 +50.00 s +50.0% +4.7500 +\\+0.7500 +0 of 3 +3 x skip; hung\n"));
}

}  // namespace
}  // namespace shardlab::report
