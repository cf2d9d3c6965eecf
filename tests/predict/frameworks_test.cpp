// Failures that users reported, although each framework's own formula says that the job fits.
#include <gmock/gmock.h>

#include "core/units.h"
#include "tests/support/runs.h"
#include "training/predict/memory/memory_replay.h"

namespace shardlab::testing {
namespace {

using ::testing::HasSubstr;

TEST(ReportedFailures, DeepSpeedZeroTwoRunsOutInAdam) {
  const Settings job = {"cluster.card=ascend-910a", "cluster.hbm=31.75 GiB", "plan.zero=2", "plan.recompute=full",
                        "train.seq=512"};
  // The report is of an AdamW that takes one tensor at a time: the root of the variance, and its quotient.
  const OutOfMemory failure =
      estimate(llama_7b_job(job + Settings{"plan.framework=deepspeed", "profile.memory.optimizer_temporaries=2"}))
          .out_of_memory.value_or(OutOfMemory{});
  EXPECT_THAT(failure.tensor, HasSubstr("Adam"));
  EXPECT_EQ(failure.step, 1);
  EXPECT_TRUE(estimate(llama_7b_job(job + Settings{"plan.framework=generic", "precision.grad_dtype=fp16"})).fits);
}

TEST(ReportedFailures, MegatronWithoutFlashAttentionDoesNotFit) {
  const auto job = [](const std::string& framework) {
    return parse_scenario(R"(
model: {arch: llama, layers: 36, hidden: 1280, heads: 20, ffn: 3392, vocab: 50304, tied: true}
cluster: {card: ascend-910a, cards: 1, hbm: 31.75 GiB}
plan: {micro_batch: 4, flash: false}
precision: {dtype: fp16, grad_dtype: fp16}
train: {seq: 1024, global_batch: 8}
)",
                          {"plan.framework=" + framework});
  };
  EXPECT_TRUE(estimate(job("generic")).fits);
  EXPECT_FALSE(estimate(job("megatron")).fits);
  const Scenario reported = job("megatron-legacy");
  EXPECT_FALSE(estimate(reported).fits);

  // The report had 28.8 GiB allocated in the first step's loss, before there were any moments.
  const Program program = compile(reported);
  MemoryReplay replay(program, reported.cluster, MemoryTracker::Limit::none);
  replay.set_up();
  replay.run_step(1, {.first_applied = true});
  EXPECT_NEAR(gib(replay.summary().peak_allocated) / 28.8, 1, 0.03);
}

TEST(Profiles, KeepTheBytesPerParameterThatTheirManualsState) {
  const auto bytes_per_parameter = [](const Settings& settings) {
    const Estimate result = estimate(llama_7b_job(settings));
    return static_cast<double>(result.memory.resident) / static_cast<double>(result.parameters);
  };
  EXPECT_NEAR(bytes_per_parameter({"plan.framework=mindspeed", "plan.zero=1"}), 6 + 12.0 / 8, 0.01);
  EXPECT_NEAR(bytes_per_parameter({"plan.framework=mindspeed", "precision.dtype=fp16"}), 20, 0.01);
  EXPECT_NEAR(bytes_per_parameter({"plan.framework=deepspeed", "plan.zero=2"}), 2 + 12.0 / 8, 0.01);
  EXPECT_NEAR(bytes_per_parameter({"plan.framework=fsdp"}), 16.0 / 8, 0.01);
}

}  // namespace
}  // namespace shardlab::testing
