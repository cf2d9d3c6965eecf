// What eager code asks of the host, and what real frameworks add to a step and to a card.
#include <gtest/gtest.h>

#include "tests/support/runs.h"

namespace shardlab::testing {
namespace {

/// That the host makes for one more layer, in a step of one micro-batch.
double calls_of_a_layer(const Settings& settings) {
  const auto calls = [&](const char* layers) {
    const Program program = compile(llama_7b_job(
        Settings{"plan.framework=transformers", "cluster.cards=1", "train.global_batch=1", layers} + settings));
    double total = 0;
    for_each_op(program, program.stages[0], [&](const Op& op, int64_t times) {
      const bool launches = class_of(op.kind) != OpClass::bookkeeping && op.phase != Phase::update;
      total += launches ? op.eager.calls * static_cast<double>(times) : 0;
    });
    return total;
  };
  return calls("model.layers=3") - calls("model.layers=2");
}

// The counts are those that scripts/trace_host.py prints for bf16.
TEST(EagerCalls, AreThoseOfTheRealCode) {
  EXPECT_NEAR(calls_of_a_layer({"precision.master=false"}) / 107, 1, 0.05);
  EXPECT_NEAR(calls_of_a_layer({"precision.master=false", "plan.recompute=full"}) / 143, 1, 0.05);
  EXPECT_NEAR(calls_of_a_layer({"train.lora.rank=8", "precision.grad_dtype=fp32"}) / 222, 1, 0.12);
}

TEST(Host, BoundsShortSamplesAndMoreSoOnAscendAndUnderZeroThree) {
  const auto step_s = [](const Settings& settings) {
    return estimate(
               llama_7b_job(Settings{"plan.framework=transformers", "train.lora.rank=8", "train.seq=64"} + settings))
        .step_s;
  };
  EXPECT_NEAR(step_s({"train.seq=128"}) / step_s({}), 1, 0.02);
  EXPECT_GT(step_s({}), 1.5 * step_s({"cluster.card=a100-80g"}));
  EXPECT_GT(step_s({"plan.zero=3"}), 2 * step_s({}));
  EXPECT_GT(step_s({"plan.software_year=2024"}), 1.5 * step_s({}));
  EXPECT_EQ(step_s({"plan.software_year=2030"}), step_s({}));
}

TEST(Host, WaitsForEachExpertOfALoop) {
  const Settings job = {"model=qwen3-30b-a3b", "model.layers=2", "plan.framework=transformers",
                        "cluster.card=a100-80g"};
  EXPECT_GT(estimate(llama_7b_job(job + Settings{"plan.grouped_gemm=false"})).step_s,
            2 * estimate(llama_7b_job(job)).step_s);
}

TEST(DeepSpeed, AllReducesItsGradientsInEveryMicroBatch) {
  const Estimate stage_2 = estimate(llama_7b_job({"plan.framework=deepspeed", "plan.zero=2", "train.global_batch=32"}));
  // Four all-reduces of two passes each, and the gather of the new weights.
  EXPECT_NEAR(static_cast<double>(stage_2.sent.card_link) / (2 * kLlama7bParameters * 7 / 8), 4 * 2 + 1, 0.001);
}

TEST(DeepSpeed, UpdatesOnTheHostAtOneRanksRate) {
  const auto host_s = [](const char* cards) {
    return estimate(llama_7b_job({"plan.framework=deepspeed", "plan.zero=2", "plan.offload=[optimizer]",
                                  "cluster.card=a100-80g", cards}))
        .time.host_s;
  };
  EXPECT_NEAR(host_s("cluster.cards=2") / host_s("cluster.cards=4"), 2, 0.1);
}

TEST(OddHeads, CostAnOldLibraryFarMoreThanANewOne) {
  const auto slowdown = [](const char* year) {
    const Settings job = {"cluster.card=a100-80g", "plan.flash=false", year};
    return estimate(llama_7b_job(job + Settings{"model.head_dim=124"})).step_s / estimate(llama_7b_job(job)).step_s;
  };
  EXPECT_GT(slowdown("plan.software_year=2022"), 1.5 * slowdown("plan.software_year=2023"));
}

TEST(Fsdp2, ReservesItsGradientsApartFromItsActivations) {
  const MemoryBytes memory = estimate(llama_7b_job({"plan.framework=fsdp2", "plan.zero=3"})).memory;
  EXPECT_GT(memory.peak_reserved, memory.resident + memory.activations + memory.gradients);
}

TEST(Device, HasTheReserveEveryCommunicatorAndTheRuntime) {
  const Scenario job = llama_7b_job({"plan.framework=mindspeed", "plan.tp=2", "plan.zero=1"});
  const MemoryBytes memory = estimate(job).memory;
  // The tensor group, the shard group, the world, the loss's replicas and the gradient norm's.
  EXPECT_EQ(memory.communicators, 5 * 400 * kMiB);
  EXPECT_NEAR(gib(memory.device - memory.peak_reserved - memory.communicators), 3.04, 0.001);
}

}  // namespace
}  // namespace shardlab::testing
