#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "tests/scenario/support.h"
#include "tests/support/runs.h"
#include "training/checkpoint/run_folder.h"

namespace shardlab::testing {
namespace {

using ::testing::ElementsAre;

const Settings kToy = {"plan.framework=generic", "cluster.cards=2", "train.global_batch=2",
                       "model.layers=1",         "plan.zero=1",     "train.steps=8"};
const char* const kFlip = "faults={kind: bit_flip, step: 3, card: 0}";

RunResult run_toy(const Settings& settings) { return run(tiny_job(kToy + settings)); }

std::vector<int> steps_of(const RunResult& result, const std::string& kind) {
  std::vector<int> steps;
  for (const Event& event : result.events) {
    if (event.kind == kind) steps.push_back(event.step);
  }
  return steps;
}

TEST(DeadRun, IsDivergedUnderEveryScalerPolicyAndCard) {
  for (const std::string scale : {"64", "{rule: standard, initial: 64}", "{rule: pytorch, initial: 64}",
                                  "{rule: deepspeed, initial: 64}", "{rule: megatron, initial: 64}"}) {
    for (const std::string policy : {"[]", "ignore", "skip"}) {
      for (const std::string card : {"ascend-910b3", "ascend-910a"}) {
        for (const char* death : {kFlip, "train.lr=1e4"}) {
          const Settings job = {"precision.dtype=fp16", "precision.loss_scale=" + scale, "recovery.on_nan=" + policy,
                                "recovery.tries=100",   "cluster.card=" + card,          death};
          EXPECT_EQ(run_toy(job).status, RunStatus::diverged) << describe(job);
        }
      }
    }
  }
}

TEST(DeadRun, IsDivergedThoughAPolicySkipsToTheEnd) {
  for (const std::string dtype : {"bf16", "fp32"}) {
    const Settings job = {"precision.dtype=" + dtype, "train.lr=1e30", "recovery.on_nan=skip", "recovery.tries=100"};
    const RunResult result = run_toy(job);
    EXPECT_EQ(result.steps.size(), 8);
    EXPECT_EQ(result.status, RunStatus::diverged) << dtype;
    const Settings hopeless = {"faults={kind: nan_gradient, rate: 1}", "train.lr=0.01"};
    EXPECT_EQ(run_toy(job + hopeless).status, RunStatus::diverged) << dtype;
    const Settings once = {"faults={kind: nan_gradient, step: 8}", "train.lr=0.01"};
    EXPECT_EQ(run_toy(job + once).status, RunStatus::completed) << dtype;
  }
}

TEST(DeadRun, IsDivergedIfTheLastUpdateKilledIt) {
  for (const Settings& precision :
       {Settings{"precision.dtype=fp16", "precision.loss_scale=64"}, Settings{"precision.dtype=bf16"}}) {
    const RunResult result = run_toy(precision + Settings{"train.steps=3", kFlip});
    EXPECT_TRUE(std::isfinite(result.steps.back().loss));
    EXPECT_EQ(result.status, RunStatus::diverged);
  }
}

TEST(DeadRun, EndsOnceTheScaleIsStuck) {
  // Steps 4 to 9 halve the scale from 64 to 1, and 9 to 11 are three at the floor.
  const RunResult result =
      run_toy({"precision.dtype=fp16", "precision.loss_scale={rule: pytorch, initial: 64}", "train.steps=100", kFlip});
  EXPECT_THAT(steps_of(result, "diverged"), ElementsAre(11));
  EXPECT_EQ(run_toy({"precision.dtype=fp16", "precision.loss_scale=1e12"}).status, RunStatus::diverged);
}

TEST(DeadRun, EarnsNoGoodput) {
  const RunResult dead =
      run_toy({"precision.dtype=bf16", "faults={kind: nan_gradient, step: 3}", "recovery.on_nan=ignore"});
  EXPECT_EQ(dead.steps.size(), 8);
  EXPECT_NEAR(dead.clock.useful_s / run_toy({"precision.dtype=bf16", "train.steps=2"}).clock.useful_s, 1, 1e-9);
}

TEST(DeadRun, LeavesTheLastGoodCheckpoint) {
  const auto saved = [](const Settings& settings) {
    const test::ScratchFolder folder;
    const Settings saving = {"checkpoint.dir=" + folder.path().string(), "checkpoint.every=1", "checkpoint.keep=1"};
    EXPECT_EQ(run_toy(saving + settings).status, RunStatus::diverged);
    return checkpoint::saved_steps(folder.path());
  };
  const Settings fp16 = {"precision.dtype=fp16", "precision.loss_scale=64"};
  EXPECT_THAT(saved(fp16 + Settings{kFlip}), ElementsAre(2));
  EXPECT_THAT(saved({"faults={kind: nan_gradient, step: 3}", "recovery.on_nan=ignore"}), ElementsAre(2, 1));
  // Step 3's weights are finite, and only step 4 shows that they are too large.
  EXPECT_THAT(saved(fp16 + Settings{"faults={kind: lr_spike, step: 3, factor: 1e6}"}), ElementsAre(3, 2));
}

TEST(Overflow, ThatPassesIsOrdinaryAndOnlyPutsACheckpointOff) {
  for (const std::string card : {"ascend-910b3", "ascend-910a"}) {
    const Settings fp16 = {"precision.dtype=fp16", "cluster.card=" + card};
    const RunResult falling = run_toy(fp16 + Settings{"precision.loss_scale={rule: megatron}"});
    EXPECT_EQ(std::ranges::count(falling.steps, true, &StepRecord::skipped), 8);
    EXPECT_EQ(falling.status, RunStatus::completed);

    const test::ScratchFolder folder;
    const RunResult faulty =
        run_toy(fp16 + Settings{"precision.loss_scale=64", "faults={kind: inf_activation, step: 4}",
                                "checkpoint.every=4", "checkpoint.dir=" + folder.path().string()});
    EXPECT_EQ(faulty.status, RunStatus::completed);
    EXPECT_THAT(steps_of(faulty, "not_saved"), ElementsAre(4));
    EXPECT_THAT(steps_of(faulty, "checkpoint"), ElementsAre(5, 8));
  }
}

}  // namespace
}  // namespace shardlab::testing
