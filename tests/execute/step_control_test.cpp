#include "training/execute/step_control.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "tests/support/runs.h"

namespace shardlab::testing {
namespace {

using ::testing::ElementsAre;

/// The scale after each step, where X is an overflow. It ends early if the scaler gives up.
std::vector<double> trace(const std::string& loss_scale, int zero, std::string_view steps) {
  LossScaler scaler(tiny_job({"precision.dtype=fp16", "precision.loss_scale=" + loss_scale}).precision.loss_scale,
                    zero);
  std::vector<double> scales;
  for (const char step : steps) {
    scaler.record_step(step == 'X');
    if (scaler.gave_up()) break;
    scales.push_back(scaler.scale());
  }
  return scales;
}

// The expected traces come from running PyTorch 2.14, DeepSpeed 0.19.6 and Megatron-Core 0.20.
TEST(LossScaler, FollowsEachFrameworkThroughOverflowsAndGrowth) {
  constexpr std::string_view kSteps = "X.X.XX....XX";
  EXPECT_THAT(trace("{rule: pytorch, initial: 64, window: 3}", 0, kSteps),
              ElementsAre(32, 32, 16, 16, 8, 4, 4, 4, 8, 8, 4, 2));
  EXPECT_THAT(trace("{rule: deepspeed, initial: 64, window: 3}", 0, kSteps),
              ElementsAre(32, 32, 16, 16, 8, 4, 4, 4, 4, 8, 4, 2));
  EXPECT_THAT(trace("{rule: deepspeed, initial: 64, window: 3}", 2, kSteps),
              ElementsAre(64, 64, 32, 32, 16, 8, 8, 8, 8, 16, 16, 8));
  EXPECT_THAT(trace("{rule: deepspeed, initial: 64, window: 3, consecutive_hysteresis: true}", 2, kSteps),
              ElementsAre(64, 64, 64, 64, 64, 32, 32, 32, 32, 64, 64, 32));
  EXPECT_THAT(trace("{rule: megatron, initial: 64, window: 3}", 0, kSteps),
              ElementsAre(64, 64, 32, 32, 16, 8, 8, 8, 16, 16, 16, 8));
}

TEST(LossScaler, FollowsEachFrameworkAtTheFloor) {
  EXPECT_THAT(trace("{rule: pytorch, initial: 4}", 0, "XXXXX"), ElementsAre(2, 1, 0.5, 0.25, 0.125));
  EXPECT_THAT(trace("{rule: deepspeed, initial: 4}", 0, "XXXXX"), ElementsAre(2, 1, 1, 1, 1));
  EXPECT_THAT(trace("{rule: deepspeed, initial: 4}", 3, "XXXXX"), ElementsAre(4, 2, 1));
  EXPECT_THAT(trace("{rule: megatron, initial: 4}", 0, "XXXXX"), ElementsAre(4, 2, 1, 1, 1));
}

TEST(LossScaler, ByDefaultDoublesEvery2000StepsAndStaysWithinItsBounds) {
  const std::vector<double> clean = trace("dynamic", 0, std::string(20000, '.'));
  EXPECT_EQ(clean[1998], 65536);
  EXPECT_EQ(clean[1999], 131072);
  EXPECT_EQ(clean.back(), 1 << 24);
  const std::vector<double> broken = trace("dynamic", 0, std::string(20, 'X'));
  EXPECT_EQ(broken.front(), 32768);
  EXPECT_EQ(broken.back(), 1);
  EXPECT_THAT(trace("128", 0, "X.X"), ElementsAre(128, 128, 128));
}

TEST(LearningRate, WarmsUpAndThenDecays) {
  Train train{.steps = 6, .lr = 1, .warmup_steps = 2, .lr_schedule = LrSchedule::linear};
  std::vector<double> rates;
  for (int update = 1; update <= 6; ++update) rates.push_back(learning_rate(train, update));
  EXPECT_THAT(rates, ElementsAre(0.5, 1, 1, 0.75, 0.5, 0.25));
  train.lr_schedule = LrSchedule::cosine;
  EXPECT_DOUBLE_EQ(learning_rate(train, 4), (1 + std::sqrt(0.5)) / 2);
}

TEST(MixedPrecision, ARealOverflowSkipsTheStepAndHoldsTheWeightsAndTheSchedule) {
  const Settings job = {"precision.dtype=fp16", "plan.zero=2", "train.warmup_steps=2",
                        "precision.loss_scale={rule: pytorch, initial: 67108864}"};
  const RunResult result = run(tiny_job(job + Settings{"train.steps=16"}));
  EXPECT_EQ(result.status, RunStatus::completed);
  EXPECT_TRUE(result.steps[0].skipped && result.steps[1].skipped);
  EXPECT_EQ(result.steps[1].loss_scale, 1 << 24);
  EXPECT_EQ(result.steps[2].lr, 0.005);
  EXPECT_GT(std::ranges::count(result.steps, false, &StepRecord::skipped), 4);
  EXPECT_EQ(run(tiny_job(job + Settings{"train.steps=2"})).weights_digest,
            run(tiny_job({"train.steps=1", "train.lr=0"})).weights_digest);
}

TEST(MixedPrecision, Fp16GradientsReallyUnderflowUnlessTheyAreScaled) {
  const auto norm = [](const Settings& precision) { return run(tiny_job(precision)).steps[0].grad_norm; };
  EXPECT_EQ(norm({"precision.dtype=fp16", "precision.loss_scale=1e-6"}), 0);
  EXPECT_NEAR(norm({"precision.dtype=fp16", "precision.loss_scale=1024"}) / norm({}), 1, 0.01);
}

TEST(MixedPrecision, ANonFiniteGradientWithNoScalerEndsTheRun) {
  const RunResult result = run(tiny_job({"precision.dtype=bf16", "train.lr=1e30"}));
  EXPECT_EQ(result.status, RunStatus::diverged);
  EXPECT_FALSE(std::isfinite(result.steps.back().grad_norm));
}

}  // namespace
}  // namespace shardlab::testing
