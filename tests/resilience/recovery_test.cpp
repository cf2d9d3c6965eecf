#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "shardlab/errors.h"
#include "tests/support/runs.h"

namespace shardlab::testing {
namespace {

using ::testing::HasSubstr;

const Settings kTiny = {"train.steps=8", "precision.dtype=bf16", "plan.zero=1", "checkpoint.every=3"};
const Settings kLarge = {"plan.zero=3", "plan.micro_batch=2", "train.global_batch=16", "train.steps=5"};

RunResult run_tiny(const Settings& settings) { return run(tiny_job(kTiny + settings)); }

Event event_of(const RunResult& result, const std::string& kind) {
  const auto found = std::ranges::find(result.events, kind, &Event::kind);
  EXPECT_NE(found, result.events.end()) << kind;
  return found == result.events.end() ? Event{} : *found;
}

int64_t count(const RunResult& result, const std::string& kind) {
  return std::ranges::count(result.events, kind, &Event::kind);
}

TEST(Recovery, EndsOnTheFaultFreeWeights) {
  for (const Settings& plan :
       std::vector<Settings>{{},
                             {"precision.dtype=fp16", "precision.loss_scale={initial: 64, window: 2}"},
                             {"plan.tp=2", "plan.pp=2", "plan.zero=3", "model.tied=true"},
                             {"model.experts=4", "model.top_k=2", "plan.ep=2"}}) {
    const std::string digest = run_tiny(plan).weights_digest;
    for (const Settings& incident :
         std::vector<Settings>{{"faults=[{kind: nan_gradient, step: 5, card: 3}]", "recovery.on_nan=rollback"},
                               {"faults=[{kind: inf_activation, step: 2, card: 7}]", "recovery.on_nan=rollback"},
                               {"faults=[{kind: card_loss, step: 8, card: 6}]", "recovery.on_card_loss=restart"},
                               {"faults=[{kind: hang, step: 4, card: 0}]", "recovery.on_hang=restart"}}) {
      const RunResult result = run_tiny(plan + incident);
      EXPECT_EQ(result.weights_digest, digest) << describe(plan + incident);
      EXPECT_GT(result.clock.wasted_s, 0);
    }
  }
}

TEST(Clock, CountsEachKeptUpdateOnceThoughARestartForgetsAdamsCount) {
  const RunResult result =
      run_tiny({"pitfalls=[weights_only_resume]", "recovery.on_card_loss=restart", "recovery.on_nan=rollback",
                "faults=[{kind: card_loss, step: 4}, {kind: nan_gradient, step: 5}]"});
  EXPECT_EQ(count(result, "restart"), 1);
  EXPECT_EQ(count(result, "rollback"), 1);
  EXPECT_NEAR(result.clock.useful_s / run_tiny({}).clock.useful_s, 1, 1e-9);
}

TEST(NonFinite, EndsARunWithNoPolicyAndNamesItsOrigin) {
  const RunResult result = run_tiny({"plan.pp=2", "plan.tp=2", "faults=[{kind: inf_activation, step: 3, card: 3}]"});
  EXPECT_EQ(result.status, RunStatus::diverged);
  EXPECT_EQ(event_of(result, "non_finite").card, 3);
  EXPECT_THAT(event_of(result, "non_finite").message, HasSubstr("add in the layer forward (layer 0)"));
}

TEST(Faults, SayWhenTheirCardTrainsNothing) {
  const Settings job = {"model.layers=2", "cluster.cards=2", "plan.pp=2", "train.freeze=layers 0", "train.steps=2"};
  const std::string digest = run_tiny(job).weights_digest;
  for (const std::string kind : {"nan_gradient", "bit_flip"}) {
    for (const int card : {0, 1}) {
      const RunResult result =
          run_tiny(job + Settings{fmt::format("faults={{kind: {}, step: 2, card: {}}}", kind, card)});
      EXPECT_EQ(event_of(result, kind).message.starts_with("no effect"), card == 0) << kind;
      EXPECT_EQ(result.weights_digest == digest, card == 0) << kind;
    }
  }
}

TEST(NonFinite, IsSkippedOrPoisonsTheWeights) {
  const Settings fault = {"faults=[{kind: nan_gradient, step: 3}]"};
  const RunResult skipped = run_tiny(fault + Settings{"recovery.on_nan=skip"});
  EXPECT_EQ(skipped.status, RunStatus::completed);
  EXPECT_EQ(std::ranges::count(skipped.steps, true, &StepRecord::skipped), 1);
  const RunResult ignored = run_tiny(fault + Settings{"recovery.on_nan=ignore"});
  EXPECT_EQ(ignored.status, RunStatus::diverged);
  EXPECT_EQ(ignored.steps.size(), 8);
  EXPECT_TRUE(std::isnan(ignored.steps.back().loss));
}

TEST(NonFinite, CannotBeDroppedOnceTheBackwardPassHasAppliedIt) {
  const Settings job = {"plan.update_in_backward=true", "train.clip=0", "plan.micro_batch=2"};
  for (const std::string policy : {"skip", "lower_lr", "rewarm"}) {
    EXPECT_THAT([&] { run_tiny(job + Settings{"recovery.on_nan=" + policy}); },
                ::testing::ThrowsMessage<InputError>(HasSubstr("roll back instead")));
  }
  EXPECT_EQ(run_tiny(job + Settings{"recovery.on_nan=rollback", "faults={kind: nan_gradient, step: 5}"}).weights_digest,
            run_tiny(job).weights_digest);
}

TEST(NonFinite, ThatOutlastsItsSkipsGoesToTheNextPolicy) {
  const RunResult result = run_tiny(
      {"precision.dtype=fp32", "recovery.on_nan=[skip, rollback]", "recovery.tries=2",
       "faults=[{kind: nan_gradient, step: 4}, {kind: nan_gradient, step: 5}, {kind: nan_gradient, step: 6}]"});
  EXPECT_EQ(count(result, "skip"), 2);
  EXPECT_EQ(result.weights_digest, run_tiny({"precision.dtype=fp32"}).weights_digest);
}

TEST(Saturation, ShowsNoInfinityAndStillSkipsTheStep) {
  const Settings job = {"precision.dtype=fp16", "precision.loss_scale=8", "faults=[{kind: inf_activation, step: 2}]"};
  const RunResult saturated = run_tiny(job + Settings{"cluster.card=ascend-910a"});
  EXPECT_TRUE(saturated.steps[1].skipped);
  EXPECT_TRUE(std::isfinite(saturated.steps[1].loss));
  EXPECT_EQ(count(saturated, "non_finite"), 0);
  EXPECT_TRUE(std::isnan(run_tiny(job).steps[1].loss));
}

TEST(Scaler, StuckAtItsFloorIsCuredByBf16) {
  const RunResult result =
      run_tiny({"precision.dtype=fp16", "precision.loss_scale=1e12", "recovery.on_nan=switch_to_bf16"});
  EXPECT_EQ(event_of(result, "scale_at_floor").step, 3);
  EXPECT_FALSE(result.steps.back().skipped);
  EXPECT_EQ(result.status, RunStatus::completed);
}

TEST(Spikes, ABadBatchComesBackUntilItsDataIsLeftOut) {
  const Settings job = {"train.steps=30", "checkpoint.every=10", "faults=[{kind: bad_batch, step: 25}]"};
  const RunResult stuck = run_tiny(job + Settings{"recovery.on_spike=rollback"});
  EXPECT_EQ(stuck.status, RunStatus::diverged);
  EXPECT_EQ(count(stuck, "bad_batch"), 1 + count(stuck, "rollback"));
  const RunResult cured = run_tiny(job + Settings{"recovery.on_spike=rollback_skip_data"});
  EXPECT_EQ(cured.status, RunStatus::completed);
  EXPECT_THAT(event_of(cured, "rollback_skip_data").message, HasSubstr("batches 21 to 25"));
}

TEST(Spikes, PoliciesChangeTheLearningRateAsTheySay) {
  const Settings job = {"train.steps=27", "faults=[{kind: bad_batch, step: 25}]"};
  EXPECT_DOUBLE_EQ(run_tiny(job + Settings{"recovery.on_spike=lower_lr"}).steps.back().lr, 0.005);
  EXPECT_DOUBLE_EQ(run_tiny(job + Settings{"recovery.on_spike=rewarm"}).steps.back().lr, 0.002);
  const RunResult skipped = run_tiny(job + Settings{"recovery.on_spike=skip"});
  EXPECT_TRUE(skipped.steps[24].skipped);
  EXPECT_NE(run_tiny(job + Settings{"recovery.on_spike=tighten_clip"}).weights_digest, skipped.weights_digest);
  EXPECT_EQ(event_of(run_tiny({"train.steps=27", "faults=[{kind: lr_spike, step: 25}]"}), "loss_spike").step, 26);
}

TEST(Detectors, FindAReplicaThatDiffersAndNothingInAHealthyRun) {
  const RunResult flipped = run_tiny({"plan.zero=0", "faults=[{kind: bit_flip, step: 2, card: 5, bit: 10}]"});
  EXPECT_EQ(event_of(flipped, "replicas_differ").card, 5);

  const RunResult healthy = run_tiny({"recovery.detect=true", "plan.tp=2", "plan.sp=true", "plan.cp=2", "plan.pp=2"});
  EXPECT_TRUE(healthy.events.empty());
  ASSERT_EQ(healthy.gradients.size(), 5);
  double squares = 0;
  for (const GradientStats& unit : healthy.gradients) squares += unit.norm * unit.norm;
  EXPECT_NEAR(std::sqrt(squares) / healthy.steps.back().grad_norm, 1, 1e-5);
}

TEST(Hangs, SayWhoWaitsForWhomAndCostTheTimeOut) {
  const RunResult result = run_tiny({"faults=[{kind: hang, step: 2, card: 3}]", "recovery.timeout=100 s"});
  EXPECT_EQ(result.status, RunStatus::hung);
  EXPECT_EQ(event_of(result, "hung").card, 3);
  EXPECT_THAT(event_of(result, "hung").message, HasSubstr("for card 3 in reduce_scatter over the shard group"));
  EXPECT_EQ(result.clock.recovery_s, 100);
}

TEST(CardLoss, ShrinksToTheSameLossCurve) {
  const RunResult result = run_tiny(
      {"precision.dtype=fp32", "faults=[{kind: card_loss, step: 5, card: 7}]", "recovery.on_card_loss=shrink"});
  EXPECT_THAT(event_of(result, "shrink").message, HasSubstr("4 cards"));
  EXPECT_NEAR(result.steps.back().loss / run_tiny({"precision.dtype=fp32"}).steps.back().loss, 1, 2e-5);
}

TEST(OutOfMemory, EachPlanChangeGetsPastPressureAndKeepsTheBatch) {
  const Settings job =
      kLarge + Settings{"plan.zero=1", "plan.recompute=full", "plan.recompute_layers=28", "train.steps=3"};
  const double loss = run(llama_7b_job(job)).steps.back().loss;
  const Estimate healthy = estimate(llama_7b_job(job));
  const std::string fault = fmt::format("faults=[{{kind: hbm_pressure, step: 2, card: 5, bytes: {} B}}]",
                                        healthy.memory.budget - healthy.memory.peak_allocated + (int64_t{1} << 28));
  const RunResult failed = run(llama_7b_job(job + Settings{fault, "recovery.on_oom=[empty_cache, skip_batch]"}));
  EXPECT_EQ(failed.status, RunStatus::out_of_memory);
  EXPECT_EQ(failed.out_of_memory.value_or(OutOfMemory{}).card, 5);
  for (const std::string policy : {"shrink_micro_batch", "recompute", "shard_more", "offload", "replan"}) {
    const RunResult result = run(llama_7b_job(job + Settings{fault, "recovery.on_oom=" + policy}));
    EXPECT_EQ(result.status, RunStatus::completed) << policy;
    EXPECT_EQ(count(result, policy), 1) << policy;
    EXPECT_NEAR(result.steps.back().loss / loss, 1, 5e-3) << policy;
  }
}

TEST(OutOfMemory, ALongBatchIsSkippedAndALeakIsForeseen) {
  const RunResult skipped =
      run(llama_7b_job(kLarge + Settings{"faults=[{kind: long_batch, step: 3}]", "recovery.on_oom=skip_batch"}));
  EXPECT_EQ(skipped.status, RunStatus::completed);
  EXPECT_EQ(event_of(skipped, "out_of_memory").step, 3);

  const Settings leak = kLarge + Settings{"train.steps=12", "faults=[{kind: memory_leak, step: 1, bytes: 2 GiB}]"};
  const RunResult leaked = run(llama_7b_job(leak));
  // The forecast counts bytes, and fragmentation can bring the end a step sooner.
  const int last = event_of(leaked, "out_of_memory").step;
  EXPECT_THAT(event_of(leaked, "memory_growing").message,
              ::testing::ContainsRegex(fmt::format("by step ({}|{})$", last, last + 1)));
  EXPECT_EQ(run(llama_7b_job(leak + Settings{"recovery.on_oom=restart", "checkpoint.every=2"})).status,
            RunStatus::completed);
}

TEST(Slowdowns, HoldEveryoneUpForAsLongAsTheyLast) {
  const auto with = [](const char* fault) { return run(llama_7b_job(kLarge + Settings{"train.steps=4", fault})); };
  const RunResult straggler = with("faults=[{kind: straggler, step: 2, steps: 2, card: 6, factor: 2}]");
  EXPECT_NEAR(straggler.steps[2].step_s / straggler.steps[3].step_s, 2, 0.1);
  EXPECT_EQ(event_of(straggler, "slow_card").card, 6);
  EXPECT_THAT(event_of(with("faults=[{kind: slow_link, step: 2, factor: 20}]"), "slow_step").message,
              HasSubstr("links"));
  const RunResult starved = with("faults=[{kind: slow_input, step: 3, factor: 3}]");
  EXPECT_DOUBLE_EQ(starved.steps[3].step_s, 3 * starved.steps[1].step_s);
}

}  // namespace
}  // namespace shardlab::testing
