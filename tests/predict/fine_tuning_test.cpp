#include <gtest/gtest.h>

#include "core/units.h"
#include "shardlab/job.h"
#include "tests/support/runs.h"
#include "training/predict/remedies.h"

namespace shardlab::testing {
namespace {

constexpr int64_t kLlamaBytes = 2 * 6738415616;

Scenario qwen_72b(const Settings& settings) {
  return parse_scenario("{model: qwen2-72b, cluster: {cards: 16}, plan: {zero: 3, recompute: full}}", settings);
}

int64_t state_bytes(const MemoryBytes& memory) { return memory.weights + memory.gradients + memory.optimizer; }

TEST(Lora, KeepsSixteenBytesOnlyForWhatTrains) {
  const Settings job = {"precision.grad_dtype=bf16"};
  const Estimate full = estimate(qwen_72b(job));
  const Estimate lora = estimate(qwen_72b(job + Settings{"train.lora.rank=8"}));
  // Rank times the rows and columns of q, k, v, out, gate, up and down, in 80 layers.
  EXPECT_EQ(lora.trainable_parameters, 80 * 8 * (2 * (8192 + 8192) + 2 * (8192 + 1024) + 3 * (8192 + 29568)));
  EXPECT_EQ(lora.parameters, full.parameters);
  EXPECT_NEAR(ratio(state_bytes(full.memory), full.parameters), 1, 1e-3);
  EXPECT_NEAR(ratio(state_bytes(lora.memory), (2 * lora.parameters + 16 * lora.trainable_parameters) / 16), 1, 1e-3);
}

TEST(Lora, PartsThatPeftLeavesInSixteenBitsTakeEightBytes) {
  const auto state_with = [](const Settings& job) {
    const Settings lora = {"plan.framework=transformers", "plan.zero=0",         "cluster.cards=1",
                           "precision.grad_dtype=fp32",   "cluster.hbm=200 GiB", "train.lora.also_train=[embedding]"};
    return state_bytes(estimate(llama_7b_job(lora + job)).memory);
  };
  EXPECT_EQ(state_with({}) - state_with({"precision.also_train_master=false"}), (16 - 8) * int64_t{32000} * 4096);
}

TEST(Remedy, StatesTheReserveThatTheChangedJobSettlesAt) {
  const Settings job = {"plan.framework=transformers", "train.lora.rank=8", "train.lengths.mean=900", "plan.zero=2"};
  const std::vector<Remedy> remedies = find_remedies(qwen_72b(job));
  ASSERT_FALSE(remedies.empty());
  EXPECT_EQ(remedies[0].peak_reserved_bytes,
            Job::of(qwen_72b(job + remedies[0].settings)).estimate().memory.peak_reserved);
}

TEST(Freezing, KeepsNoActivationsBelowTheLowestPartThatTrains) {
  const auto activations = [](const Settings& job) { return estimate(llama_7b_job(job)).memory.activations; };
  constexpr int64_t kTokenIdBytes = 4 * 4096;  // which only a table that trains keeps
  EXPECT_EQ(activations({"train.freeze=[embedding, layers 0-23]"}), activations({"model.layers=8"}) - kTokenIdBytes);
  // A gradient passes through these, but no GEMM's input is needed for it.
  const int64_t passing = activations({"train.freeze=[layers 0-23]"});
  EXPECT_GT(passing, activations({"model.layers=8"}));
  EXPECT_LT(passing, activations({}));
}

LoadPhase load_of(const Scenario& scenario) {
  const Program program = compile(scenario);
  return estimate_load(scenario, program, Links(program, scenario.cluster));
}

TEST(LoadPhase, HoldsTheWholeModelWhereTheModeSays) {
  const Settings job = {"plan.zero=3", "train.lora.rank=8", "cluster.cards=16", "load.storage=1GB/s"};
  const LoadPhase sharded = load_of(llama_7b_job(job));
  const LoadPhase host = load_of(llama_7b_job(job + Settings{"load.weights=host", "load.dtype=fp32"}));
  const LoadPhase card = load_of(llama_7b_job(job + Settings{"load.weights=card"}));
  EXPECT_EQ(sharded.host_bytes, 0);
  EXPECT_EQ(host.host_bytes, 8 * (2 * kLlamaBytes));
  EXPECT_EQ(host.card_bytes, sharded.card_bytes);
  EXPECT_NEAR(ratio(card.card_bytes, kLlamaBytes), 1, 1e-3);
  EXPECT_DOUBLE_EQ(card.storage_s, kLlamaBytes / 1e9);
  EXPECT_NEAR(sharded.storage_s / card.storage_s, 0.5, 0.01);
  EXPECT_NEAR(sharded.pcie_s / card.pcie_s, 1.0 / 16, 0.001);
}

TEST(LoadPhase, AJobThatDiesBeforeStepOneDoesNotFit) {
  const Settings job = {"train.lora.rank=8", "cluster.host_memory=1000GiB"};
  EXPECT_TRUE(estimate(qwen_72b(job)).fits);
  for (const std::string mode : {"host", "card"}) {
    const Scenario scenario = qwen_72b(job + Settings{"load.weights=" + mode});
    const OutOfMemory failure = estimate(scenario).out_of_memory.value();
    EXPECT_EQ(failure.step, 0);
    EXPECT_EQ(failure.on_host, mode == "host");
    EXPECT_EQ(find_remedies(scenario).at(0).settings, Settings{"load.weights=sharded"});
  }
  EXPECT_TRUE(estimate(qwen_72b(job + Settings{"load.weights=host", "cluster.host_memory=1100GiB"})).fits);
}

RaggedBatches raggedness(const Settings& settings) {
  const Scenario scenario = llama_7b_job(settings);
  const Program program = compile(scenario);
  const Links links(program, scenario.cluster);
  return estimate_raggedness(scenario, program, links, estimate(scenario).step_s).value();
}

TEST(RaggedBatches, CountRealTokensAndTheLongestSample) {
  const Settings job = {"train.lengths=[1024, 3072]", "train.global_batch=16", "plan.zero=3"};
  const Estimate ragged = estimate(llama_7b_job(job));
  EXPECT_EQ(ragged.tokens_per_step, 16 * 2048);
  EXPECT_EQ(ragged.memory, estimate(llama_7b_job({"train.seq=3072", "train.global_batch=16", "plan.zero=3"})).memory);
  EXPECT_DOUBLE_EQ(raggedness(job).padding_token_share, 0);
  EXPECT_DOUBLE_EQ(raggedness(job + Settings{"plan.micro_batch=2"}).padding_token_share, 1.0 / 3);
  EXPECT_DOUBLE_EQ(raggedness(job + Settings{"train.batching=pad_to_seq"}).padding_token_share, 0.5);
  EXPECT_DOUBLE_EQ(raggedness(job + Settings{"train.batching=pack"}).padding_token_share, 0);
}

TEST(RaggedBatches, AStepWaitsForTheCardWithTheLongestSample) {
  const Settings job = {"train.global_batch=8", "train.lora.rank=8"};
  const Settings mixed = job + Settings{"train.lengths=[1024, 3072]"};
  const double long_s = estimate(llama_7b_job(job + Settings{"train.seq=3072"})).step_s;
  const double short_s = estimate(llama_7b_job(job + Settings{"train.seq=1024"})).step_s;
  EXPECT_DOUBLE_EQ(estimate(llama_7b_job(mixed)).step_s, long_s);
  // With one micro-batch a step, a sample of the mean work stands for the average card.
  EXPECT_NEAR(raggedness(mixed).waiting_share, 1 - (short_s + long_s) / 2 / long_s, 0.01);
  EXPECT_DOUBLE_EQ(raggedness(mixed + Settings{"cluster.cards=1"}).waiting_share, 0);
}

TEST(RaggedBatches, PackedSamplesAttendOnlyToThemselves) {
  const Settings job = {"train.seq=4096", "train.batching=pack"};
  const auto compute_s = [&](const char* lengths) {
    return estimate(llama_7b_job(job + Settings{lengths})).time.compute_s;
  };
  EXPECT_LT(compute_s("train.lengths=[512]"), compute_s("train.lengths=[2048]"));
  EXPECT_LT(compute_s("train.lengths=[2048]"), compute_s("train.lengths=[4096]"));
}

TEST(RaggedBatches, StrandSegmentsInARunWhenTheyGrow) {
  const Settings job = {"train.steps=4", "train.lora.rank=8", "cluster.cards=1", "train.global_batch=1",
                        "model.layers=4"};
  const auto memory = [&](const Settings& more) { return run(llama_7b_job(job + more)).memory; };
  const Settings growing = {"train.lengths=[2500, 3000, 3500, 4000]"};
  const MemoryBytes shrinks = memory({"train.lengths=[4000, 3500, 3000, 2500]"});
  const MemoryBytes grows = memory(growing);
  EXPECT_NEAR(ratio(grows.peak_allocated, shrinks.peak_allocated), 1, 0.01);
  constexpr int64_t kLogitsBytes = int64_t{3500} * 32000 * 4;  // whose segment the last step cannot use for its own
  EXPECT_GT(grows.peak_reserved, shrinks.peak_reserved + kLogitsBytes);
  EXPECT_LT(memory(growing + Settings{"cluster.allocator=expandable"}).peak_reserved, shrinks.peak_reserved);
}

TEST(VisionTower, GainsAdaptersOnlyWhereItHasTheTargets) {
  const auto trainable = [](const Settings& job) {
    return estimate(parse_scenario("model: internvl3-8b", job)).trainable_parameters;
  };
  EXPECT_EQ(trainable({"train.lora.targets=gate"}), 28 * 8 * (3584 + 18944));
  EXPECT_EQ(trainable({"train.lora.targets=up"}), 28 * 8 * (3584 + 18944) + 24 * 8 * (1024 + 4096));
  EXPECT_GT(trainable({"train.lora.also_train=projector"}), trainable({"train.lora=true"}));
}

TEST(VisionTower, SitsOnTheFirstStageAndSavesNothingWhenFrozen) {
  const auto job = [](const Settings& settings) {
    return parse_scenario("{model: internvl3-8b, train: {tiles: 4}}", settings);
  };
  const Program piped = compile(job({"plan.pp=2"}));
  EXPECT_EQ(piped.stages[0].layers.size(), 14 + 24);
  EXPECT_EQ(piped.stages[1].layers.size(), 14);
  const auto activations = [&](const Settings& settings) { return estimate(job(settings)).memory.activations; };
  EXPECT_LT(activations({"plan.recompute_vision=true"}), activations({}));
  EXPECT_LT(activations({"train.freeze=[vision]"}), activations({"plan.recompute_vision=true"}));
}

}  // namespace
}  // namespace shardlab::testing
