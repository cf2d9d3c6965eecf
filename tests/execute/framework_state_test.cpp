// Runs whose state is kept as real frameworks keep it.
#include <gmock/gmock.h>

#include "tests/support/runs.h"

namespace shardlab::testing {
namespace {

RunResult run_and_count(const Settings& job) {
  SCOPED_TRACE(describe(job));
  const Scenario scenario = tiny_job(job);
  RunResult result = run(scenario);
  EXPECT_EQ(result.status, RunStatus::completed);
  if (!scenario.train.is_ragged()) {
    EXPECT_EQ(result.memory, estimate(scenario).memory);
  }
  return result;
}

std::vector<Settings> plans() {
  std::vector<Settings> all;
  for (int stage = 0; stage <= 3; ++stage) {
    for (const Settings& rest : std::vector<Settings>{
             {"cluster.cards=2", "model.tied=true", "plan.flash=false"},
             {"cluster.cards=2", "plan.recompute=full", "plan.recompute_interval=2", "plan.overlap_dp=false",
              "plan.fuse_update=false"},
             {"cluster.cards=2", "plan.offload=[optimizer, activations]", "plan.flash=false",
              "plan.recompute=selective"},
             {"cluster.cards=2", "train.lora.rank=2", "train.lora.also_train=[head]", "model.qk_norm=true"},
             {"cluster.cards=8", "plan.tp=2", "plan.pp=2", "model.tied=true", "plan.schedule=zero-bubble",
              "plan.fuse=false"}}) {
      all.push_back(rest + Settings{fmt::format("plan.zero={}", stage)});
    }
  }
  all.push_back({"cluster.cards=2", "plan.zero=3", "plan.offload=[optimizer, weights]"});
  all.push_back({"cluster.cards=2", "plan.zero=3", "plan.offload=[weights]"});
  return all;
}

TEST(FrameworkState, SixteenBitPartsBesideLoraChangeOnlyTheRounding) {
  const Settings job = {"plan.framework=transformers",
                        "plan.zero=0",
                        "cluster.cards=2",
                        "train.lora.rank=2",
                        "precision={dtype: bf16, grad_dtype: fp32}",
                        "train.lora.also_train=[embedding, head]"};
  const RunResult wide = run_and_count(job);
  const RunResult narrow = run_and_count(job + Settings{"precision.also_train_master=false"});
  EXPECT_NE(narrow.weights_digest, wide.weights_digest);
  EXPECT_NEAR(narrow.steps.back().loss, wide.steps.back().loss, 0.02);
}

TEST(FrameworkState, ChangesNoBitOfTheWeights) {
  const Settings habits = {"plan.framework=transformers", "profile.memory.update_elements=3000",
                           "plan.bucket_elements=2000"};
  const Settings ideal = {"plan.framework=generic", "plan.bucket_elements=2000"};
  for (const Settings& plan : plans()) {
    for (const char* precision :
         {"precision={dtype: bf16, grad_dtype: fp32}", "precision={dtype: bf16, grad_dtype: bf16}",
          "precision={dtype: bf16, master: false}"}) {
      const Settings job = plan + Settings{precision};
      EXPECT_EQ(run_and_count(job + habits).weights_digest, run(tiny_job(job + ideal)).weights_digest) << describe(job);
    }
  }
}

TEST(FrameworkState, ASkippedStepDropsItsGradientsToo) {
  for (const char* zero : {"plan.zero=0", "plan.zero=1", "plan.zero=2"}) {
    const Settings job = {zero, "train.steps=12",
                          "precision={dtype: fp16, grad_dtype: fp16, loss_scale: {rule: pytorch, initial: 4194304}}"};
    const RunResult dropping = run(tiny_job(job + Settings{"plan.framework=deepspeed"}));
    EXPECT_TRUE(dropping.steps.front().skipped);
    EXPECT_FALSE(dropping.steps.back().skipped);
    EXPECT_EQ(dropping.weights_digest, run(tiny_job(job + Settings{"plan.framework=generic"})).weights_digest);
  }
}

Settings in_bf16() { return {"plan.framework=generic", "precision={dtype: bf16, master: false}"}; }

TEST(WithoutAMaster, EveryPlanTrainsAsOneCardDoes) {
  const RunResult alone = run(tiny_job(in_bf16() + Settings{"cluster.cards=1"}));
  for (int stage = 0; stage <= 3; ++stage) {
    for (const char* offload : {"plan.offload=[]", "plan.offload=[optimizer]"}) {
      const RunResult spread =
          run_and_count(in_bf16() + Settings{"cluster.cards=4", offload, fmt::format("plan.zero={}", stage)});
      // The gradients are summed in bf16, in another order.
      EXPECT_NEAR(spread.steps.back().loss / alone.steps.back().loss, 1, 0x1p-9);
    }
  }
  EXPECT_LT(alone.steps.back().loss, alone.steps.front().loss - 0.05);
}

TEST(WithoutAMaster, SmallUpdatesAreLost) {
  const auto digest = [](const Settings& job, const char* lr) {
    return run(tiny_job(job + Settings{lr, "model.init_std=1"})).weights_digest;
  };
  EXPECT_EQ(digest(in_bf16(), "train.lr=1e-12"), digest(in_bf16(), "train.lr=0"));
  EXPECT_NE(digest(in_bf16(), "train.lr=1e-2"), digest(in_bf16(), "train.lr=0"));
}

TEST(SkippedPrompts, LeaveTheLossAndTheGradientAsTheyWere) {
  for (const Settings& plan :
       std::vector<Settings>{{},
                             {"plan.micro_batch=2", "plan.fuse_loss=true", "model.tied=true"},
                             {"plan.tp=2", "plan.sp=true", "plan.overlap_tp=true", "plan.pp=2"},
                             {"plan.cp=2"},
                             {"train.lengths=[9, 12, 7, 3, 8]", "plan.micro_batch=2"},
                             {"train.lengths=[9, 12, 4, 3, 2]", "train.batching=pack"},
                             {"train.lengths=[9, 12, 4, 3, 2]", "train.batching=pack", "plan.micro_batch=2"}}) {
    const Settings job = plan + Settings{"plan.framework=generic", "train.prompt_share=0.6"};
    const RunResult all = run(tiny_job(job));
    const RunResult scored = run_and_count(job + Settings{"profile.memory.skips_prompt_logits=true"});
    EXPECT_NEAR(scored.steps.back().loss / all.steps.back().loss, 1, 2e-5) << describe(job);
    EXPECT_NEAR(scored.steps.back().grad_norm / all.steps.back().grad_norm, 1, 3e-4) << describe(job);
  }
}

TEST(AdapterDropout, ChangesNoValue) {
  for (const char* zero : {"plan.zero=0", "plan.zero=3"}) {
    const Settings job = {zero, "plan.framework=transformers", "precision.dtype=bf16", "train.lora.rank=2"};
    EXPECT_EQ(run_and_count(job + Settings{"profile.memory.adapter_dropout=true"}).weights_digest,
              run(tiny_job(job)).weights_digest);
  }
}

TEST(UpdateInBackward, HasTheFp32GradientsThatMegatronKeepsBetweenSteps) {
  const Settings job = {"plan.framework=megatron",   "cluster.cards=2",      "train.global_batch=2",
                        "precision.grad_dtype=same", "precision.dtype=bf16", "train.clip=0"};
  EXPECT_EQ(run(tiny_job(job + Settings{"plan.update_in_backward=true"})).weights_digest,
            run(tiny_job(job)).weights_digest);
}

}  // namespace
}  // namespace shardlab::testing
