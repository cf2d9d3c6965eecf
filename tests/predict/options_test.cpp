// What each of MindSpeed's options should save and cost, derived for Llama-2-7B on eight cards.
#include <gtest/gtest.h>

#include "tests/support/runs.h"

namespace shardlab::testing {
namespace {

constexpr double kTokenLayers = 4096.0 * 32;

Estimate under_mindspeed(const Settings& settings = {}) {
  return estimate(llama_7b_job(Settings{"plan.framework=mindspeed", "plan.zero=1", "cluster.hbm=200 GiB"} + settings));
}

double saved_per_token_and_layer(const char* saver) {
  return static_cast<double>(under_mindspeed().memory.activations - under_mindspeed({saver}).memory.activations) /
         kTokenLayers;
}

TEST(OptimizerState, IsTenBytesWithReuseAndEightWithNarrowMoments) {
  const auto bytes_of_slice = [](const char* option) {
    return static_cast<double>(under_mindspeed({option}).memory.optimizer) * 8 / kLlama7bParameters;
  };
  EXPECT_NEAR(bytes_of_slice("plan.reuse_fp32_param=true"), 10, 0.001);
  EXPECT_NEAR(bytes_of_slice("precision.moment_dtype=bf16"), 8, 0.001);
}

TEST(SwappedOptimizer, SendsItsStateOverPcieAndIsUpdatedOnTheCard) {
  const Estimate plain = under_mindspeed();
  const Estimate swapped = under_mindspeed({"plan.offload=[optimizer]"});
  EXPECT_EQ(swapped.memory.optimizer, 0);
  EXPECT_EQ(swapped.memory.host, plain.memory.optimizer);
  EXPECT_EQ(swapped.sent.pcie, plain.memory.optimizer);
  EXPECT_NEAR(swapped.time.update_s / plain.time.update_s, 1, 0.05);
}

// One layer's worth is made again at a time, so each saves a little under its share.
TEST(PartialRecompute, SavesWhatItMakesAgain) {
  EXPECT_NEAR(saved_per_token_and_layer("plan.recompute_activation=true") / (2 * 11008), 1, 0.04);
  EXPECT_NEAR(saved_per_token_and_layer("plan.recompute_activation=8") / (2 * 11008), 0.25, 0.01);
  EXPECT_NEAR(saved_per_token_and_layer("plan.recompute_norm=true") / (4 * 4096), 1, 0.04);
  EXPECT_NEAR(saved_per_token_and_layer("plan.recompute_mlp=true") / (6 * 11008), 1, 0.04);
}

TEST(PartialRecompute, OfNormsIsOffInLayersThatRecomputeTheirMlp) {
  const Settings job = {"plan.swap_attention=true", "plan.recompute_mlp=true"};
  EXPECT_EQ(under_mindspeed(job + Settings{"plan.recompute_norm=true"}).memory, under_mindspeed(job).memory);
}

TEST(SwappedAttention, WaitsOnTheHost) {
  // Its input, Q, K, V and its output.
  EXPECT_NEAR(
      static_cast<double>(under_mindspeed({"plan.swap_attention=true"}).memory.host) / kTokenLayers / (10 * 4096), 1,
      0.01);
}

TEST(ChunkedLoss, NeverHoldsTheWholeLogits) {
  const Settings job = {"model=qwen2.5-1.5b", "train.seq=16384", "plan.recompute=full"};
  const int64_t saved = under_mindspeed(job).memory.peak_allocated -
                        under_mindspeed(job + Settings{"plan.loss_chunk=1024"}).memory.peak_allocated;
  EXPECT_GT(saved, int64_t{4} * 16384 * 151936);
}

TEST(RecomputeInAdvance, ShortensAPipelinesStep) {
  const Settings job = {"plan.pp=4", "plan.vpp=8", "plan.recompute=full", "train.global_batch=16"};
  EXPECT_LT(under_mindspeed(job + Settings{"plan.recompute_in_advance=true"}).step_s,
            0.99 * under_mindspeed(job).step_s);
}

TEST(ContextStyles, AGeneralMaskDoublesTheScoresAndAGatherSendsEachKeyOnce) {
  const Settings job = {"plan.cp=8", "train.seq=262144", "train.global_batch=1", "model.layers=2"};
  const Estimate ring = under_mindspeed(job);
  // At this length, attention is over three quarters of the computing.
  const double slowdown = under_mindspeed(job + Settings{"plan.cp_mask=general"}).time.compute_s / ring.time.compute_s;
  EXPECT_TRUE(slowdown > 1.75 && slowdown < 2) << slowdown;
  // The ring makes 7 hops in each pass and 8 for the gradients; a gather's gradients take 7.
  const int64_t keys_and_values = int64_t{2} * 32768 * 4096 * 2;
  EXPECT_EQ(ring.sent.card_link - under_mindspeed(job + Settings{"plan.cp_style=allgather"}).sent.card_link,
            2 * keys_and_values);
}

TEST(Dispatchers, AGatherGrowsWithTheGroupAndAnExchangeWithTopK) {
  const auto sent = [](const char* dispatcher, const char* top_k) {
    return under_mindspeed({"model.experts=8", top_k, "plan.ep=8", "plan.expert_skew=1", "model.layers=2", dispatcher})
        .sent.card_link;
  };
  const int64_t hidden_state = int64_t{4096} * 4096 * 2;
  const int64_t passes = llama_7b_job().micro_batches() * 2 * 4;  // there and back, each way, in two layers
  const int64_t shares = int64_t{4096} * 4;                       // go only there
  EXPECT_EQ(sent("plan.dispatcher=alltoall", "model.top_k=2") - sent("plan.dispatcher=alltoall", "model.top_k=1"),
            (passes * hidden_state + passes / 2 * shares) * 7 / 8);
  EXPECT_EQ(sent("plan.dispatcher=allgather", "model.top_k=2"), sent("plan.dispatcher=allgather", "model.top_k=1"));
  EXPECT_NEAR(
      ratio(sent("plan.dispatcher=allgather", "model.top_k=1") - sent("plan.dispatcher=alltoall", "model.top_k=1"),
            passes * hidden_state),
      7 - 7.0 / 8, 0.02);
}

}  // namespace
}  // namespace shardlab::testing
