// What the options for experts and latent attention save and cost, and what a miniature keeps of a model.
#include <gtest/gtest.h>

#include "tests/support/runs.h"
#include "training/compile/miniature.h"

namespace shardlab::testing {
namespace {

Scenario deepseek(const Settings& settings = {}) {
  return parse_scenario("model: deepseek-v3",
                        Settings{"model.layers=5", "model.experts=32", "cluster.cards=8", "cluster.hbm=900 GiB",
                                 "plan.ep=8", "plan.framework=generic", "plan.zero=1", "train.global_batch=8"} +
                            settings);
}

TEST(Experts, SharesInTheActivationSpareTheOutputs) {
  const auto saved = [](const std::string& where) {
    return estimate(deepseek({"model.vocab=1000000", "plan.expert_skew=1", "profile.memory.expert_shares=" + where}))
        .memory.activations;
  };
  constexpr int64_t kChoicesOfBothLayers = int64_t{2} * 4096 * 8;
  EXPECT_EQ(saved("output") - saved("fused_activation"), kChoicesOfBothLayers * 2 * 7168);
  EXPECT_EQ(saved("activation") - saved("fused_activation"), kChoicesOfBothLayers * 2 * 2048);
}

TEST(Experts, EachLevelOfRecomputeSavesMoreAndTakesLonger) {
  Estimate before = estimate(deepseek());
  const int64_t sent = before.sent.card_link;
  for (const char* level : {"level0", "level1", "all"}) {
    const Estimate after = estimate(deepseek({fmt::format("plan.recompute_experts={}", level)}));
    EXPECT_LT(after.memory.activations, before.memory.activations) << level;
    EXPECT_GT(after.step_s, before.step_s) << level;
    EXPECT_GT(after.sent.card_link, sent) << level;
    before = after;
  }
}

TEST(Experts, OverlapHidesAllToAllsAndSendsTheSame) {
  const Estimate plain = estimate(deepseek());
  const Estimate overlapped = estimate(deepseek({"plan.overlap_ep=true"}));
  EXPECT_LT(overlapped.time.exposed_comm_s, plain.time.exposed_comm_s);
  EXPECT_EQ(overlapped.sent, plain.sent);
}

TEST(Experts, DeepEpIsFasterAcrossNodes) {
  const Settings wide = {"cluster.card=h100-80g", "cluster.cards=32", "plan.ep=32", "train.global_batch=32"};
  // A token's eight rows become at most one for each of four nodes, in both passes. The gradients' traffic stays.
  EXPECT_LT(estimate(deepseek(wide + Settings{"plan.dispatcher=deepep"})).time.exposed_comm_s,
            0.7 * estimate(deepseek(wide)).time.exposed_comm_s);
}

TEST(Experts, WholeOnesOverTwiceTheCardsWeighTheSameAsHalves) {
  const Settings split = {"plan.tp=2", "plan.sp=true", "plan.ep=4"};
  const Estimate halves = estimate(deepseek(split));
  const Estimate whole = estimate(deepseek(split + Settings{"plan.etp=1", "plan.ep=8"}));
  EXPECT_EQ(whole.memory.weights, halves.memory.weights);
  EXPECT_LT(whole.sent.card_link, halves.sent.card_link);
}

TEST(Experts, ACapacityDropsTheSameTokensWhereverTheExpertsAre) {
  const Settings job = {"model.experts=4", "cluster.cards=4", "train.steps=3"};
  const Settings dropping = job + Settings{"plan.expert_capacity=0.75"};
  const double kept = run(tiny_job(job)).steps.back().grad_norm;
  const double dropped = run(tiny_job(dropping)).steps.back().grad_norm;
  EXPECT_GT(std::abs(dropped / kept - 1), 1e-3);
  for (const Settings& plan : std::vector<Settings>{
           {"plan.ep=4"}, {"plan.ep=2", "plan.pad_to_capacity=true"}, {"plan.ep=2", "plan.recompute_experts=all"}}) {
    EXPECT_NEAR(run(tiny_job(dropping + plan)).steps.back().grad_norm / dropped, 1, 1e-4) << describe(plan);
  }
}

TEST(LatentAttention, PaddingAndRecomputeChangeWhatItSavesByTheirBytes) {
  constexpr int64_t kHeadsOfAllLayers = int64_t{5} * 4096 * 128;
  const auto saved = [](const char* setting) {
    return estimate(deepseek({"model.vocab=1000000", setting})).memory.activations;
  };
  const int64_t plain = saved("plan.latent_padding=none");
  // The values gain 64 channels, and a padded output is kept beside the cropped one.
  EXPECT_EQ(saved("plan.latent_padding=values") - plain, kHeadsOfAllLayers * 2 * (64 + 192));
  // The queries, keys and values go, and the one rotary key that they are remade from stays.
  EXPECT_EQ(plain - saved("plan.recompute_latent=up"),
            kHeadsOfAllLayers * 2 * (192 + 192 + 128) - kHeadsOfAllLayers / 128 * 2 * 64);
  EXPECT_LT(saved("plan.recompute_latent=all"), saved("plan.recompute_latent=up"));
}

TEST(Miniature, KeepsEveryKindOfLayer) {
  const auto kinds = [](const Scenario& scenario) {
    std::set<std::string> names;
    for (const LayerSpec& layer : model_of(scenario.model).layers.kinds) names.insert(layer.name);
    return names;
  };
  for (const char* model :
       {"deepseek-v3", "qwen3.5-35b-a3b", "qwen3-next-80b-a3b", "gpt-oss-20b", "gemma-3-1b", "glm-4.5-air"}) {
    const Scenario full = parse_scenario(fmt::format("model: {}", model));
    EXPECT_EQ(kinds(full).size(), 2) << model;
    EXPECT_EQ(kinds(miniature_of(full)), kinds(full)) << model;
    EXPECT_NO_THROW(validate(miniature_of(full))) << model;
  }
}

}  // namespace
}  // namespace shardlab::testing
