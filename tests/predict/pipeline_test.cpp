// Holds the schedules to the formulas of Narayanan et al. (2021) and Qi et al. (2023).
#include <gtest/gtest.h>

#include <algorithm>

#include "tests/support/runs.h"
#include "training/predict/memory/least_memory.h"
#include "training/predict/memory/memory_replay.h"
#include "training/predict/time/card_clock.h"

namespace shardlab::testing {
namespace {

constexpr int kStages = 4;
constexpr int kMicroBatches = 16;

/// The formulas take the stages to be equal and messages to be free, so the vocabulary is tiny and the layers many.
Scenario even_pipeline(const Settings& settings) {
  return llama_7b_job(Settings{"cluster.card=a100-80g", "cluster.cards=4", "plan.pp=4", "model.vocab=16",
                               "model.layers=128", "train.global_batch=16"} +
                      settings);
}

/// Of the stage's first action of this kind, alone on a card.
double seconds_of(const Scenario& scenario, ActionKind kind) {
  const Program program = compile(scenario);
  const Links links(program, scenario.cluster);
  OpCosts costs(program, links);
  CardClock clock(program);
  clock.run(std::ranges::find(program.stages[1].step, kind, &Action::kind)->routine, costs);
  return clock.now_s();
}

int most_in_flight(const Stage& stage, ActionKind ends_flight) {
  int now = 0;
  int most = 0;
  for (const Action& action : stage.step) {
    now += static_cast<int>(action.kind == ActionKind::forward) - static_cast<int>(action.kind == ends_flight);
    most = std::max(most, now);
  }
  return most;
}

TEST(Bubble, IsTheStagesLessOneOverTheMicroBatchesAndChunks) {
  for (const auto& [settings, chunks] : std::vector<std::pair<Settings, int>>{
           {{"plan.schedule=gpipe"}, 1}, {{}, 1}, {{"plan.vpp=2"}, 2}, {{"plan.vpp=4"}, 4}}) {
    const StepParts time = estimate(even_pipeline(settings)).time;
    EXPECT_NEAR(time.bubble_s / time.compute_s / ((kStages - 1.0) / (kMicroBatches * chunks)), 1, 0.03)
        << describe(settings);
  }
}

TEST(Bubble, ShrinksByTwiceTheWeightGradientsUnderZeroBubble) {
  const Scenario scenario = even_pipeline({"plan.schedule=zero-bubble"});
  const double expected_s =
      (kStages - 1) * (seconds_of(scenario, ActionKind::forward) + seconds_of(scenario, ActionKind::backward) -
                       seconds_of(scenario, ActionKind::weight_gradient));
  EXPECT_NEAR(estimate(scenario).time.bubble_s / expected_s, 1, 0.03);
}

TEST(InFlight, MatchesEachSchedulesFormula) {
  const Program gpipe = compile(even_pipeline({"plan.schedule=gpipe"}));
  const Program plain = compile(even_pipeline({}));
  const Program interleaved = compile(even_pipeline({"plan.vpp=2"}));
  const Program zero_bubble = compile(even_pipeline({"plan.schedule=zero-bubble"}));
  for (int stage = 0; stage < kStages; ++stage) {
    EXPECT_EQ(most_in_flight(gpipe.stages[stage], ActionKind::backward), kMicroBatches);
    EXPECT_EQ(most_in_flight(plain.stages[stage], ActionKind::backward), kStages - stage);
    EXPECT_EQ(most_in_flight(interleaved.stages[stage], ActionKind::backward), 2 * (kStages - stage - 1) + kStages + 1);
    EXPECT_EQ(most_in_flight(zero_bubble.stages[stage], ActionKind::weight_gradient), kStages);
  }
}

TEST(InFlight, TakesThatManyMicroBatchesOfMemory) {
  const auto bytes = [](const Settings& settings) {
    return static_cast<double>(estimate(even_pipeline(settings)).memory.activations);
  };
  const double whole_model = bytes({"cluster.cards=1", "plan.pp=1"});
  EXPECT_NEAR(bytes({}) / whole_model, 1, 0.01);
  EXPECT_NEAR(bytes({"plan.schedule=gpipe"}) / whole_model, double{kMicroBatches} / kStages, 0.04);
  EXPECT_NEAR(bytes({"plan.vpp=2"}) / whole_model, 1 + (kStages - 1.0) / (kStages * 2), 0.01);
}

TEST(Stages, SpareLayersGoToTheMiddleUnlessTheyAreListed) {
  const auto sizes = [](const Settings& settings) {
    std::vector<std::size_t> layers;
    for (const Stage& stage : compile(even_pipeline(settings)).stages) layers.push_back(stage.layers.size());
    return layers;
  };
  EXPECT_EQ(sizes({"model.layers=30"}), (std::vector<std::size_t>{7, 8, 8, 7}));
  EXPECT_EQ(sizes({"model.layers=32", "plan.stage_layers=[5,9,10,8]"}), (std::vector<std::size_t>{5, 9, 10, 8}));
  EXPECT_EQ(compile(even_pipeline({"model.layers=16", "plan.vpp=2"})).stages[1].layers, (std::vector{2, 3, 10, 11}));
}

TEST(MemoryReplay, SkipsStagesAndMicroBatchesAndGivesTheSameAnswerUnderEverySchedule) {
  for (const char* schedule : {"plan.schedule=1f1b", "plan.schedule=zero-bubble", "plan.vpp=2"}) {
    const Scenario scenario =
        even_pipeline({schedule, "model.layers=26", "cluster.cards=8", "plan.pp=8", "train.global_batch=64"});
    const Program program = compile(scenario);
    MemoryReplay skipping(program, scenario.cluster, MemoryTracker::Limit::none);
    MemoryReplay full(program, scenario.cluster, MemoryTracker::Limit::none, MemoryReplay::Skipping::never);
    skipping.reach_steady_state();
    full.reach_steady_state();
    EXPECT_EQ(skipping.summary(), full.summary()) << schedule;
    const int64_t least_bytes = std::max(least_peak_bytes(program, 0), least_peak_bytes(program, 1));
    EXPECT_LE(least_bytes, full.summary().peak_allocated);
    EXPECT_GT(least_bytes, full.summary().peak_allocated * 99 / 100);
  }
}

}  // namespace
}  // namespace shardlab::testing
