// The bytes that follow from a job's optimizer, precision and framework.
#include <gmock/gmock.h>

#include "core/units.h"
#include "tests/scenario/support.h"
#include "tests/support/runs.h"
#include "training/pitfalls/rewrites.h"

namespace shardlab::testing {
namespace {

using ::testing::HasSubstr;

/// With sequences so short that the update is the peak.
MemoryBytes memory_of(const Settings& settings) {
  return estimate(llama_7b_job(Settings{"train.seq=16", "cluster.hbm=500 GiB"} + settings)).memory;
}

double per_parameter(int64_t bytes) { return static_cast<double>(bytes) / kLlama7bParameters; }

/// What the update adds to the lasting state, in bytes a parameter.
double update_bytes(const Settings& settings) {
  const MemoryBytes memory = memory_of(settings);
  return per_parameter(memory.peak_allocated - memory.resident);
}

TEST(Update, HasOneTemporaryUnlessItIsFusedOrTheyAreCounted) {
  const Settings job = {"plan.framework=generic"};
  EXPECT_NEAR(update_bytes(job), 0, 0.02);
  EXPECT_NEAR(update_bytes(job + Settings{"plan.fuse_update=false"}), 4, 0.02);
  EXPECT_NEAR(update_bytes(job + Settings{"plan.fuse_update=false", "precision.master=false"}), 2, 0.02);
  EXPECT_NEAR(update_bytes(job + Settings{"profile.memory.optimizer_temporaries=2"}), 8, 0.02);
  EXPECT_NEAR(update_bytes(job + Settings{"profile.memory.optimizer_temporaries=0", "plan.fuse_update=false"}), 0,
              0.02);
}

TEST(Update, FollowsAProfilesCountUnlessTheJobRunsTheOtherOptimizer) {
  test::ScratchFolder folder;
  const auto under = [&](int count, const Settings& settings) {
    const std::string profile = fmt::format("from: deepspeed\nmemory: {{optimizer_temporaries: {}}}", count);
    return update_bytes(settings + Settings{"plan.zero=1", "precision.dtype=fp32", "cluster.cards=1",
                                            "plan.bucket_elements=1e6", "profile.memory.weight_gradients=fused",
                                            "plan.framework=" + folder.write("ours.yaml", profile)}) -
           4;  // the gradients
  };
  EXPECT_NEAR(under(2, {}), 8, 0.1);
  EXPECT_NEAR(under(2, {"plan.fuse_update=false"}), 8, 0.1);
  EXPECT_NEAR(under(2, {"plan.fuse_update=true"}), 0, 0.1);
  EXPECT_NEAR(under(0, {"plan.software_year=2023"}), 0, 0.1);
  EXPECT_NEAR(under(0, {"plan.fuse_update=false"}), 4, 0.1);
}

TEST(Update, UnderZeroThreeWidensOneSubGroupAtATime) {
  const Settings job = {"plan.framework=deepspeed", "plan.zero=3", "cluster.cards=2"};
  const double sub_group = 6e9 / kLlama7bParameters;  // a flat 16-bit copy, and that in fp32
  EXPECT_GE(update_bytes(job), sub_group);
  EXPECT_LT(update_bytes(job), 1.11 * sub_group);  // a layer's slice is 1.01e8 elements
  EXPECT_NEAR(update_bytes(job + Settings{"profile.memory.update_elements=0"}), 6.0 / 2, 0.02);
}

TEST(Years, ChooseDefaultsThatYieldToTheScenario) {
  const auto fuses = [](const Settings& settings) { return llama_7b_job(settings).plan.fuse_update; };
  EXPECT_TRUE(fuses({"plan.framework=transformers"}));
  EXPECT_TRUE(fuses({"plan.framework=transformers", "plan.software_year=2025"}));
  EXPECT_FALSE(fuses({"plan.framework=transformers", "plan.software_year=2024"}));
  EXPECT_TRUE(fuses({"plan.framework=transformers", "plan.software_year=2024", "plan.fuse_update=true"}));
  EXPECT_TRUE(fuses({"plan.framework=megatron", "plan.software_year=2024"}));
}

TEST(Years, TheEarliestEntryThatHoldsWinsAndEveryEntryIsChecked) {
  test::ScratchFolder folder;
  const auto load = [&](const std::string& years, int year) {
    return llama_7b_job({"plan.framework=" + folder.write("ours.yaml", "defaults: {plan.zero: 3}\nyears: " + years),
                         fmt::format("plan.software_year={}", year)});
  };
  const std::string years = "[{until: 2024, defaults: {plan.zero: 2}}, {until: 2022, defaults: {plan.zero: 1}}]";
  EXPECT_EQ(load(years, 2022).plan.zero, 1);
  EXPECT_EQ(load(years, 2023).plan.zero, 2);
  EXPECT_EQ(load(years, 2025).plan.zero, 3);
  EXPECT_THAT(test::refusal_of([&] { load("[{until: 2020, defaults: {plan.zero: 9}}]", 2025); }), HasSubstr("0 to 3"));
  EXPECT_THAT(test::refusal_of([&] { load("[{until: 2020, defaults: {}}, {until: 2020, defaults: {}}]", 2025); }),
              HasSubstr("twice"));
}

TEST(WithoutAMaster, StateIsEightBytesAParameter) {
  const std::array<double, 4> expected = {8, 4 + 4.0 / 8, 2 + 6.0 / 8, 8.0 / 8};
  for (int stage = 0; stage <= 3; ++stage) {
    const Settings job = {"plan.framework=generic", "precision.master=false", fmt::format("plan.zero={}", stage)};
    EXPECT_NEAR(per_parameter(memory_of(job).resident), expected[stage], 0.01) << stage;
  }
}

TEST(WithoutAMaster, GradientsFollowAndContradictionsAreRefused) {
  const auto load = [](const char* setting) { return llama_7b_job({"precision.master=false", setting}); };
  EXPECT_EQ(load("plan.framework=megatron").precision.grad_dtype, DType::bf16);
  EXPECT_EQ(load("precision.dtype=fp32").precision.grad_dtype, DType::fp32);
  EXPECT_THAT(test::refusal_of([&] { load("precision.grad_dtype=fp32"); }), HasSubstr("grad_dtype to same"));
  EXPECT_THAT(test::refusal_of([&] { load("precision.dtype=fp16"); }), HasSubstr("underflows in fp16"));
  EXPECT_THAT(test::refusal_of([&] { load("pitfalls=[no_master_weights]"); }), HasSubstr("would change nothing"));
}

TEST(WithoutAMaster, ThePitfallSavesOnlyTheMaster) {
  const Scenario job = llama_7b_job({"plan.framework=generic", "pitfalls=[no_master_weights]"});
  const Program program = compile_with_pitfalls(job);
  EXPECT_NEAR(per_parameter(estimate_program(job, program, Links(program, job.cluster)).memory.resident), 2 + 4 + 8,
              0.01);
}

TEST(PlainPyTorch, KeepsSixteenBytesAndDdpsBuckets) {
  const auto state = [](const Settings& settings) {
    const MemoryBytes memory = memory_of(Settings{"plan.framework=transformers"} + settings);
    return per_parameter(memory.weights + memory.gradients + memory.optimizer);
  };
  EXPECT_NEAR(state({"precision.grad_dtype=fp32", "cluster.cards=1"}), 16, 0.01);
  EXPECT_NEAR(state({"precision.grad_dtype=fp32"}), 20, 0.01);
  EXPECT_NEAR(state({"precision.master=false"}), 10, 0.01);
  EXPECT_NEAR(state({}), 2 + 2 + 12, 0.01);  // DeepSpeed's stage 0
}

TEST(Loading, InFp32CanBeWhatDoesNotFit) {
  const Settings job = {
      "model=qwen2.5-32b", "cluster.card=a100-80g", "cluster.cards=128", "plan.framework=transformers",
      "plan.zero=2",       "plan.recompute=full",   "train.seq=512"};
  EXPECT_TRUE(estimate(llama_7b_job(job)).fits);
  EXPECT_EQ(estimate(llama_7b_job(job + Settings{"load.dtype=fp32"})).out_of_memory.value().tensor, "the whole model");
}

TEST(AdapterDropout, SavesAMaskAndOneCopyOfEachInput) {
  const auto saved = [](const Settings& settings) {
    return memory_of(Settings{"plan.framework=generic", "train.lora.rank=8", "train.seq=1024"} + settings).activations;
  };
  const int64_t copying = saved({"profile.memory.copies_adapter_inputs=true"});
  const int64_t dropping = saved({"profile.memory.adapter_dropout=true"});
  EXPECT_EQ(dropping - copying, int64_t{32} * 1024 * (6 * 4096 + 11008));
  EXPECT_EQ(saved({"profile.memory.adapter_dropout=true", "profile.memory.copies_adapter_inputs=true"}), dropping);
}

TEST(SkippedPrompts, TakeNoLogitsAndNoTime) {
  const Settings job = {"model=qwen2.5-7b", "plan.framework=transformers", "train.lora.rank=8", "plan.recompute=full",
                        "train.seq=8192",   "train.prompt_share=0.5"};
  const Estimate all = estimate(llama_7b_job(job));
  const Estimate scored = estimate(llama_7b_job(job + Settings{"profile.memory.skips_prompt_logits=true"}));
  const double three_fp32_copies = 12.0 * 4096 * 152064;
  EXPECT_NEAR(static_cast<double>(all.memory.peak_allocated - scored.memory.peak_allocated) / three_fp32_copies, 1,
              0.01);
  EXPECT_LT(scored.step_s, all.step_s);
}

}  // namespace
}  // namespace shardlab::testing
