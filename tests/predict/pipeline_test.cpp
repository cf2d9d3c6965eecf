// Holds the schedules to the formulas of Narayanan et al. (2021), Qi et al. (2023) and DeepSeek's DualPipe.
#include <gtest/gtest.h>

#include <algorithm>

#include "tests/support/runs.h"
#include "training/predict/memory/least_memory.h"
#include "training/predict/memory/memory_replay.h"
#include "training/predict/time/card_clock.h"
#include "training/predict/time/timeline.h"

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

/// Of the second stage's first such action, alone on a card.
double seconds_of(const Scenario& scenario, const std::function<bool(const Action&)>& is_wanted) {
  const Program program = compile(scenario);
  const Links links(program, scenario.cluster);
  OpCosts costs(program, links);
  CardClock clock(program);
  clock.run(std::ranges::find_if(program.stages[1].step, is_wanted)->routine, costs);
  return clock.now_s();
}

double seconds_of(const Scenario& scenario, ActionKind kind) {
  return seconds_of(scenario, [=](const Action& action) { return action.kind == kind; });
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

/// The times are of one chunk's passes, and the backward pass includes its weight gradients.
TEST(Bubble, UnderDualPipeVIsOfTheBackwardPassesLessWhatTheWeightGradientsFill) {
  const Scenario whole = even_pipeline({"plan.schedule=dualpipev"});
  const Scenario split = even_pipeline({"plan.schedule=dualpipev", "plan.defer_weight_gradients=true"});
  const double forward_s = seconds_of(whole, ActionKind::forward);
  const double backward_s = seconds_of(whole, ActionKind::backward);
  const double weights_s = seconds_of(split, ActionKind::weight_gradient);
  EXPECT_NEAR(estimate(whole).time.bubble_s / ((kStages - 1) * 2 * backward_s - forward_s), 1, 0.03);
  EXPECT_NEAR(estimate(split).time.bubble_s / ((kStages - 1) * (forward_s + backward_s - 2 * weights_s)), 1, 0.03);
}

TEST(InFlight, MatchesEachSchedulesFormula) {
  const Program gpipe = compile(even_pipeline({"plan.schedule=gpipe"}));
  const Program plain = compile(even_pipeline({}));
  const Program interleaved = compile(even_pipeline({"plan.vpp=2"}));
  const Program zero_bubble = compile(even_pipeline({"plan.schedule=zero-bubble"}));
  const Program dualpipev = compile(even_pipeline({"plan.schedule=dualpipev"}));
  for (int stage = 0; stage < kStages; ++stage) {
    EXPECT_EQ(most_in_flight(dualpipev.stages[stage], ActionKind::backward), 2 * kStages + 1);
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
  EXPECT_NEAR(bytes({"plan.schedule=dualpipev"}) / whole_model, 1 + 1.0 / (kStages * 2), 0.01);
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
  EXPECT_EQ(sizes({"model.layers=31", "plan.schedule=dualpipev"}), (std::vector<std::size_t>{7, 8, 8, 8}));
  EXPECT_EQ(compile(even_pipeline({"model.layers=16", "plan.schedule=dualpipev"})).stages[1].layers,
            (std::vector{2, 3, 12, 13}));
}

TEST(MemoryReplay, SkipsStagesAndMicroBatchesAndGivesTheSameAnswerUnderEverySchedule) {
  for (const char* schedule :
       {"plan.schedule=1f1b", "plan.schedule=zero-bubble", "plan.vpp=2", "plan.schedule=dualpipev"}) {
    const Scenario scenario =
        even_pipeline({schedule, "model.layers=26", "cluster.cards=8", "plan.pp=8", "train.global_batch=64"});
    const Program program = compile(scenario);
    MemoryReplay skipping(program, scenario.cluster, MemoryTracker::Limit::none);
    MemoryReplay full(program, scenario.cluster, MemoryTracker::Limit::none, MemoryReplay::Skipping::never);
    skipping.reach_steady_state();
    full.reach_steady_state();
    EXPECT_EQ(skipping.summary(), full.summary()) << schedule;
    const int64_t least_bytes = least_peaks(program).front().bytes;
    EXPECT_LE(least_bytes, full.summary().peak_allocated);
    EXPECT_GT(least_bytes, full.summary().peak_allocated * 99 / 100);
  }
}

/// Each stage holds one more pass of its second chunk than the stage before, and one fewer of its first.
TEST(MemoryReplay, FollowsALaterStageOfTheSameLayersIfItsLongerChunkHoldsMore) {
  const Scenario scenario =
      even_pipeline({"plan.schedule=dualpipev", "model.layers=16", "plan.stage_layers=[1,1,1,1,1,5,5,1]"});
  const Program program = compile(scenario);
  std::map<int, int64_t> bytes;
  for (const StagePeak peak : least_peaks(program)) bytes[peak.stage] = peak.bytes;
  EXPECT_GT(bytes.at(2), bytes.at(1));
}

Scenario expert_pipeline(const Settings& settings) {
  return parse_scenario(R"(
model: {from: mixtral-8x7b, layers: 16, vocab: 16}
cluster: {card: a100-80g, cards: 32}
plan: {framework: generic, ep: 8, zero: 1, overlap_dp: false}
train: {global_batch: 1024}
)",
                        settings);
}

/// The time for which the compute stream waits in a stage's last action with a forward pass, and its next backward
/// pass if that is an action of its own.
double exposed_seconds_of_last_round(const Scenario& scenario) {
  const Program program = compile(scenario);
  const Links links(program, scenario.cluster);
  OpCosts costs(program, links);
  CardClock clock(program);
  const std::vector<Action>& step = program.stages[0].step;
  const auto forward = std::ranges::find(step.rbegin(), step.rend(), ActionKind::forward, &Action::kind);
  clock.run(forward->routine, costs);
  if (!forward->partner) clock.run(forward.base()->routine, costs);
  return clock.parts().exposed_comm_s;
}

TEST(PairedPasses, HideEveryAllToAllThatIsShorterThanATurnOfTheOtherPass) {
  const Settings job = {"cluster.cards=8"};
  const double alone_s = exposed_seconds_of_last_round(expert_pipeline(job));
  const double paired_s =
      exposed_seconds_of_last_round(expert_pipeline(job + Settings{"plan.overlap_micro_batches=true"}));
  // What is left is the gather of the counts.
  EXPECT_LT(paired_s, alone_s / 10);
}

TEST(PairedPasses, CannotHideMoreThanTheyCompute) {
  const Settings job = {"cluster.cards_per_node=1", "cluster.network_per_node=1Gb/s"};
  const double alone_s = exposed_seconds_of_last_round(expert_pipeline(job));
  const double paired_s =
      exposed_seconds_of_last_round(expert_pipeline(job + Settings{"plan.overlap_micro_batches=true"}));
  EXPECT_LT(paired_s, alone_s);
  EXPECT_GT(paired_s, 0.9 * alone_s);
}

/// The first is the formula of MindSpeed's guide. The second is DeepSeek's, less the same forward pass.
TEST(PairedPasses, LeaveDualPipeVItsPublishedBubble) {
  constexpr int kDeep = 16;
  // Wide experts make the messages, which the formulas take to be free, short beside the passes.
  const Settings job = {"model.layers=128", "model.ffn=131072", "cluster.cards=128", "train.global_batch=256",
                        "plan={pp: 16, schedule: dualpipev}"};
  const Scenario alone = expert_pipeline(job);
  const Scenario paired = expert_pipeline(job + Settings{"plan.overlap_micro_batches=true"});
  const Scenario deferring =
      expert_pipeline(job + Settings{"plan={overlap_micro_batches: true, defer_weight_gradients: true}"});
  const double forward_s = seconds_of(alone, ActionKind::forward);
  const double backward_s = seconds_of(alone, ActionKind::backward);
  const double weights_s = seconds_of(paired, ActionKind::weight_gradient);
  const double pair_s = seconds_of(paired, [](const Action& action) { return action.partner.has_value(); });
  const auto bubble_s = [](const Scenario& scenario) {
    const Program program = compile(scenario);
    return time_step(program, Links(program, scenario.cluster)).stages.back().bubble_s;
  };
  EXPECT_NEAR(bubble_s(paired) / ((kDeep - 1) * (pair_s + backward_s - weights_s) - forward_s), 1, 0.03);
  EXPECT_NEAR(bubble_s(deferring) / ((kDeep - 1) * (pair_s + backward_s - 3 * weights_s) - forward_s), 1, 0.03);
}

TEST(PairedPasses, TakeOneMoreChunkOfWarmUpUnderInterleaving) {
  const Program program = compile(expert_pipeline({"plan={pp: 4, vpp: 2, overlap_micro_batches: true}"}));
  for (int stage = 0; stage < kStages; ++stage) {
    const std::vector<Action>& step = program.stages[stage].step;
    const auto first_pair = std::ranges::find_if(step, [](const Action& action) { return action.partner.has_value(); });
    EXPECT_EQ(std::ranges::count(step.begin(), first_pair, ActionKind::forward, &Action::kind),
              2 * (kStages - stage - 1) + kStages + 1);
  }
}

TEST(PairedPasses, NeverWaitForEachOtherAndReplayAlikeWhenSkipped) {
  for (const int stages : {2, 3, 4, 8}) {
    for (const auto& [schedule, micro_batches] : {std::pair{"vpp: 2", stages},
                                                  {"vpp: 2", 5 * stages},
                                                  {"schedule: dualpipev", 2 * stages - 1},
                                                  {"schedule: dualpipev", 5 * stages}}) {
      const Settings job = {fmt::format("plan={{pp: {}, {}, overlap_micro_batches: true}}", stages, schedule),
                            fmt::format("cluster.cards={}", 8 * stages),
                            fmt::format("train.global_batch={}", 8 * micro_batches)};
      SCOPED_TRACE(describe(job));
      const Scenario scenario = expert_pipeline(job);
      const Program program = compile(scenario);
      EXPECT_NO_THROW(time_step(program, Links(program, scenario.cluster)));
      MemoryReplay skipping(program, scenario.cluster, MemoryTracker::Limit::none);
      MemoryReplay full(program, scenario.cluster, MemoryTracker::Limit::none, MemoryReplay::Skipping::never);
      skipping.reach_steady_state();
      full.reach_steady_state();
      EXPECT_EQ(skipping.summary().peak_allocated, full.summary().peak_allocated);
    }
  }
}

}  // namespace
}  // namespace shardlab::testing
