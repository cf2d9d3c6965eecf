// What follows from running and estimating the same program.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "tests/support/runs.h"
#include "training/execute/executor.h"

namespace shardlab::testing {
namespace {

TEST(Plans, AnyCardCountAndStageTrainsAsOneCardDoes) {
  const Settings job = {"train.global_batch=105", "model.tied=true", "train.clip=0.5"};
  const RunResult alone = run(tiny_job(job + Settings{"cluster.cards=1"}));
  for (const int cards : {3, 5, 7, 15, 21}) {
    for (int stage = 0; stage <= 3; ++stage) {
      const Settings plan = {fmt::format("cluster.cards={}", cards), fmt::format("plan.zero={}", stage)};
      const RunResult spread = run(tiny_job(job + plan));
      EXPECT_NEAR(spread.steps.back().loss / alone.steps.back().loss, 1, 2e-5) << describe(plan);
      EXPECT_NEAR(spread.steps.back().grad_norm / alone.steps.back().grad_norm, 1, 3e-4) << describe(plan);
      if (stage == 3) {
        EXPECT_NEAR(static_cast<double>(spread.memory.weights * cards) / static_cast<double>(alone.memory.weights), 1,
                    0.01);
      }
    }
  }
}

TEST(Digest, IsTheSameWithAnyRecompute) {
  for (const Settings& job : std::vector<Settings>{{"precision.dtype=bf16", "plan.zero=3"},
                                                   {"precision.dtype=fp16", "plan.flash=false", "plan.fuse=false"}}) {
    const RunResult plain = run(tiny_job(job));
    for (const Settings& recompute : std::vector<Settings>{{"plan.recompute=selective"},
                                                           {"plan.recompute=full"},
                                                           {"plan.recompute=full", "plan.recompute_layers=2"},
                                                           {"plan.recompute=full", "plan.recompute_interval=2"}}) {
      const RunResult recomputed = run(tiny_job(job + recompute));
      EXPECT_EQ(recomputed.weights_digest, plain.weights_digest) << describe(job + recompute);
      EXPECT_LT(recomputed.memory.activations, plain.memory.activations) << describe(job + recompute);
    }
  }
}

TEST(Digest, IsTheSameWithMindSpeedsSavers) {
  const Settings job = {"plan.framework=mindspeed", "precision.dtype=bf16", "plan.zero=1"};
  const RunResult plain = run(tiny_job(job));
  for (const char* saver : {"plan.reuse_fp32_param=true", "plan.offload=[optimizer]", "plan.swap_attention=true",
                            "plan.recompute_mlp=2", "plan.recompute_activation=true", "plan.recompute_norm=true"}) {
    const RunResult saving = run(tiny_job(job + Settings{saver}));
    EXPECT_EQ(saving.weights_digest, plain.weights_digest) << saver;
    EXPECT_LT(saving.memory.activations + saving.memory.optimizer, plain.memory.activations + plain.memory.optimizer)
        << saver;
  }
}

TEST(Digest, ChangesWithMomentsInBf16AndTheLossHardly) {
  const RunResult wide = run(tiny_job({"precision.dtype=bf16"}));
  const RunResult narrow = run(tiny_job({"precision.dtype=bf16", "precision.moment_dtype=bf16"}));
  EXPECT_NE(narrow.weights_digest, wide.weights_digest);
  EXPECT_NEAR(narrow.steps.back().loss / wide.steps.back().loss, 1, 2e-3);
  EXPECT_EQ(3 * narrow.memory.optimizer, 2 * wide.memory.optimizer);
}

TEST(Digest, NamesTheWeightsAndNotTheirSharding) {
  const Settings untrained = {"train.steps=1", "train.lr=0", "train.global_batch=24"};
  const std::string digest = run(tiny_job(untrained + Settings{"cluster.cards=1"})).weights_digest;
  EXPECT_EQ(
      run(tiny_job(untrained + Settings{"cluster.cards=3", "plan.zero=3", "precision.dtype=bf16"})).weights_digest,
      digest);
  EXPECT_EQ(run(tiny_job(untrained + Settings{"plan.zero=1", "plan.bucket_elements=100"})).weights_digest, digest);
  EXPECT_NE(run(tiny_job(untrained + Settings{"train.seed=1"})).weights_digest, digest);
}

TEST(Counting, TheExecutorAllocatesAndSendsWhatTheEstimateSays) {
  for (int stage = 0; stage <= 3; ++stage) {
    for (const Settings& variant : std::vector<Settings>{
             {"precision.dtype=bf16"},
             {"cluster.cards=12", "plan.recompute=full", "plan.overlap_dp=false", "model.tied=true"},
             {"cluster.cards=16", "cluster.card=a100-80g", "plan.flash=false", "cluster.allocator=expandable"}}) {
      const Settings job =
          variant + Settings{"train.steps=2", "train.global_batch=96", fmt::format("plan.zero={}", stage)};
      const RunResult counted = run(tiny_job(job));
      const Estimate estimated = estimate(tiny_job(job));
      EXPECT_EQ(counted.memory, estimated.memory) << describe(job);
      EXPECT_EQ(counted.sent, estimated.sent) << describe(job);
      EXPECT_EQ(counted.steps[1].step_s, estimated.step_s);
    }
  }
}

TEST(OutOfMemory, StrikesARealRunAndAMiniatureWhereTheEstimateSays) {
  for (const Scenario& scenario :
       {tiny_job({"cluster.cards=1", "cluster.hbm=30 MiB", "plan.micro_batch=16", "train.seq=256", "plan.flash=false"}),
        llama_7b_job({"plan.zero=3", "cluster.hbm=30 GiB"}), llama_7b_job()}) {
    const RunResult result = run(scenario);
    const OutOfMemory struck = result.out_of_memory.value_or(OutOfMemory{});
    const OutOfMemory expected = estimate(scenario).out_of_memory.value_or(OutOfMemory{});
    EXPECT_EQ(result.status, RunStatus::out_of_memory);
    EXPECT_EQ(std::tie(struck.step, struck.op, struck.tensor, struck.allocated_bytes),
              std::tie(expected.step, expected.op, expected.tensor, expected.allocated_bytes));
    EXPECT_EQ(std::ssize(result.steps), std::max(0, struck.step - 1));
    EXPECT_FALSE(struck.remedies.empty());
  }
}

TEST(Miniature, LearnsBesideTheFullModelsFigures) {
  const Scenario scenario = load_scenario("llama2-7b-zero3", {"train.steps=12"});
  const RunResult result = run(scenario);
  const Estimate full = estimate(scenario);
  EXPECT_LT(result.miniature.value_or(Miniature{}).parameters, 2'000'000);
  EXPECT_LT(result.steps.back().loss, result.steps.front().loss - 0.5);
  EXPECT_EQ(result.steps.back().step_s, full.step_s);
  EXPECT_EQ(result.memory.peak_allocated, full.memory.peak_allocated);
}

TEST(Miniature, KeepsEveryAxisOfALargePlan) {
  const RunResult result = run(llama_7b_job({"cluster.cards=1024", "model.experts=64", "model.top_k=4", "plan.tp=2",
                                             "plan.sp=true", "plan.cp=4", "plan.pp=8", "plan.vpp=4", "plan.ep=64",
                                             "plan.zero=1", "train.global_batch=128", "train.steps=1"}));
  const Miniature small = result.miniature.value_or(Miniature{});
  EXPECT_EQ(std::tie(small.cards, small.tp, small.cp, small.pp, small.vpp, small.ep), std::tuple(64, 2, 2, 4, 2, 8));
  EXPECT_EQ(result.status, RunStatus::completed);
}

TEST(Routing, ReportsTheImbalanceThatItSaw) {
  const auto imbalance = [](const char* top_k) {
    return run(tiny_job({"model.experts=4", "plan.ep=2", top_k})).routing.value_or(RoutingImbalance{0, 0});
  };
  EXPECT_EQ(imbalance("model.top_k=4").experts, 1);
  const RoutingImbalance uneven = imbalance("model.top_k=1");
  EXPECT_GT(uneven.cards, 1);
  EXPECT_GT(uneven.experts, uneven.cards);
}

TEST(Overflow, OnOneCardSkipsTheStepOnAll) {
  const Scenario scenario = tiny_job({"precision.dtype=fp16", "precision.loss_scale=8", "plan.tp=2", "plan.pp=2",
                                      "plan.zero=2", "plan.offload=[optimizer]"});
  const Program program = compile(scenario);
  const Links links(program, scenario.cluster);
  const auto tokens = tokens_of(scenario);
  const Workload workload{scenario, program, links, *tokens};
  const auto processes = single_process();
  Executor executor(workload, *processes, MemoryTracker::Limit::none, {[](const OpContext& c) {
                      if (c.control.request().step == 1 && c.card == 7 && c.op.kind == OpKind::accumulate)
                        values_of(c.updated(0))[0] = INFINITY;
                    }});
  executor.run_step(0);
  const std::string before = executor.weights_digest();
  EXPECT_TRUE(executor.run_step(1).record.skipped);
  EXPECT_EQ(executor.weights_digest(), before);
  EXPECT_FALSE(executor.run_step(2).record.skipped);
}

TEST(Executor, CatchesAProgramThatDoesNotWaitOrFreesEarly) {
  const Scenario scenario = tiny_job({"plan.zero=3"});
  const auto run_with = [&](const std::function<void(Op&)>& damage) {
    Program program = compile(scenario);
    for (Block& block : program.blocks) std::ranges::for_each(block.ops, damage);
    const Links links(program, scenario.cluster);
    const auto tokens = tokens_of(scenario);
    const Workload workload{scenario, program, links, *tokens};
    const auto processes = single_process();
    Executor executor(workload, *processes, MemoryTracker::Limit::none);
    executor.run_step(0);
    executor.run_step(1);
  };
  EXPECT_NO_THROW(run_with([](Op&) {}));
  EXPECT_THROW(run_with([](Op& op) { op.inputs.resize(op.kind == OpKind::wait ? 0 : op.inputs.size()); }),
               std::logic_error);
  EXPECT_THROW(run_with([](Op& op) {
                 if (op.kind == OpKind::swiglu) op.frees = op.inputs;
               }),
               std::logic_error);
}

}  // namespace
}  // namespace shardlab::testing
