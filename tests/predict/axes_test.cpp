// What each axis should cost and save, derived for Llama-2-7B.
#include <gtest/gtest.h>

#include "tests/support/runs.h"

namespace shardlab::testing {
namespace {

constexpr double kLayers = 32;
constexpr double kHiddenStateBytes = 4096.0 * 4096 * 2;

/// One sample on one replica.
Estimate one_sample(const Settings& settings) {
  return estimate(llama_7b_job(Settings{"train.global_batch=1"} + settings));
}

Estimate shipped(const char* name) { return estimate(load_scenario(name, {})); }

TEST(TensorParallel, AllReducesTheHiddenStateFourTimesALayer) {
  const double expected = (4 * kLayers + 2) * kHiddenStateBytes * 2 * 7 / 8;
  EXPECT_NEAR(static_cast<double>(one_sample({"plan.tp=8"}).sent.card_link) / expected, 1, 0.001);
}

TEST(TensorParallel, SequenceParallelismSplitsAllActivationsAndGathersTwiceMore) {
  const Estimate split = one_sample({"plan.tp=8", "plan.sp=true"});
  EXPECT_NEAR(ratio(one_sample({"cluster.cards=1"}).memory.activations, split.memory.activations), 8, 0.2);
  EXPECT_NEAR(ratio(split.sent.card_link, one_sample({"plan.tp=8"}).sent.card_link), 10.0 / 8, 0.01);
}

TEST(TensorParallel, PiecesHideCommunicationAndSendTheSame) {
  for (const char* sp : {"plan.sp=false", "plan.sp=true"}) {
    const Estimate whole = one_sample({"plan.tp=8", "train.seq=16384", sp});
    const Estimate pieces = one_sample({"plan.tp=8", "train.seq=16384", sp, "plan.overlap_tp=true"});
    // The collectives are the longer, so what can hide is three quarters of the GEMMs that precede a forward sum.
    const double gemm_flops = kLayers * 2 * 16384 * 4096 * (4096 + 11008) / 8;
    EXPECT_GT(whole.time.exposed_comm_s - pieces.time.exposed_comm_s,
              0.75 * gemm_flops / llama_7b_job().cluster.card.matrix_peak_flops(DType::bf16))
        << sp;
    EXPECT_EQ(pieces.sent, whole.sent) << sp;
  }
}

TEST(ContextParallel, SendsKeysRoundTheRingOrEveryHeadOnce) {
  const auto beyond_gradients = [](const char* style) {
    const int64_t gradients = estimate(llama_7b_job({"train.global_batch=8"})).sent.card_link;
    return static_cast<double>(one_sample({"plan.cp=8", style}).sent.card_link - gradients);
  };
  const double share = kLayers * kHiddenStateBytes / 8;
  // Keys and values make 7 hops in each pass, and their gradients 8.
  EXPECT_DOUBLE_EQ(beyond_gradients("plan.cp_style=ring"), share * 2 * (7 + 7 + 8));
  EXPECT_DOUBLE_EQ(beyond_gradients("plan.cp_style=ulysses"), share * 2 * 4 * 7 / 8);
}

TEST(Experts, AreDealtOverTheGroupAndSkewSlowsTheBusiestCard) {
  const Settings job = {"model.experts=8", "model.top_k=2", "plan.ep=8", "precision.dtype=bf16"};
  const Estimate balanced = estimate(llama_7b_job(job));
  EXPECT_NEAR(ratio(balanced.memory.weights, estimate(llama_7b_job()).memory.weights), 1, 0.001);
  const Estimate skewed = estimate(llama_7b_job(job + Settings{"plan.expert_skew=2"}));
  EXPECT_GT(skewed.time.compute_s, 1.5 * balanced.time.compute_s);
  EXPECT_GT(skewed.memory.activations, balanced.memory.activations);
}

TEST(RegatherGroup, KeepsOneOfTheThreeCollectivesOffTheNetwork) {
  const Settings job = {"cluster.cards=32", "plan.zero=3", "precision.grad_dtype=bf16"};
  const Estimate plain = estimate(llama_7b_job(job));
  const Estimate kept = estimate(llama_7b_job(job + Settings{"plan.regather_group=8"}));
  EXPECT_NEAR(ratio(kept.sent.network, plain.sent.network), 2.0 / 3, 0.001);
  EXPECT_NEAR(ratio(kept.memory.weights, plain.memory.weights), 1 + 32.0 / 8, 0.001);
}

TEST(Offload, MovesTheOptimizerToTheHostAndTheGradientsOverPcie) {
  const Estimate plain = estimate(llama_7b_job({"plan.zero=3"}));
  const Estimate offloaded = estimate(llama_7b_job({"plan.zero=3", "plan.offload=[optimizer]"}));
  EXPECT_EQ(offloaded.memory.optimizer, 0);
  EXPECT_EQ(offloaded.memory.host, plain.memory.optimizer + plain.memory.gradients + plain.memory.weights);
  EXPECT_EQ(offloaded.sent.pcie, plain.memory.gradients);
  EXPECT_GT(offloaded.time.host_s, plain.time.update_s);
}

TEST(Offload, LeavesAFewLayersOfActivationsOnTheCard) {
  const Estimate plain = estimate(llama_7b_job({"plan.zero=3"}));
  const Estimate offloaded = estimate(llama_7b_job({"plan.zero=3", "plan.offload=[activations]"}));
  EXPECT_LT(ratio(offloaded.memory.activations, plain.memory.activations), 4 / kLayers);
  EXPECT_NEAR(ratio(offloaded.memory.host, plain.memory.activations), 1, 0.1);
}

TEST(TradeOffs, TheShippedPairsBothFitAndTheFirstIsFaster) {
  for (const auto& [faster, slower] : {std::pair{"tp-in-node", "tp-across-nodes"},
                                       {"hccs", "pcie-only"},
                                       {"hybrid-slow-network", "zero3-slow-network"},
                                       {"recompute", "offload"}}) {
    EXPECT_TRUE(shipped(faster).fits && shipped(slower).fits) << faster;
    EXPECT_LT(shipped(faster).step_s * 1.1, shipped(slower).step_s) << faster;
  }
}

}  // namespace
}  // namespace shardlab::testing
