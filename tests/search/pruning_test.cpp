// The search against trying everything.
#include <gtest/gtest.h>

#include "shardlab/search.h"
#include "tests/support/jobs.h"
#include "training/compile/compile.h"
#include "training/predict/estimate.h"
#include "training/search/planner.h"

namespace shardlab::search {
namespace {

using namespace shardlab::testing;
using shardlab::testing::Settings;

constexpr double kMargin = 0.05;

struct Case {
  std::string name;
  Settings settings;
  bool offloading = false;
  bool winner_saves_memory = false;
};

Settings small_job() {
  return {"model.from=llama-2-7b", "model.layers=4", "cluster.cards=4", "train.global_batch=4", "train.seq=1024"};
}

std::vector<Case> cases() {
  return {
      {"dense", {"train.seq=2048"}},
      {"experts", {"model.from=mixtral-8x7b", "model.layers=2", "plan.micro_batch=1"}},
      {"paired_across_nodes",
       {"model.from=mixtral-8x7b", "model.layers=5", "model.experts=4", "plan.framework=mindspeed",
        "cluster.cards_per_node=1", "train.global_batch=8", "plan.micro_batch=1", "plan.tp=1"}},
      {"tight",
       {"cluster.cards=2", "train.seq=16384", "cluster.hbm=15GiB", "plan.cp=1", "plan.micro_batch=1"},
       false,
       true},
      {"offload", {"cluster.cards=2", "model.layers=2", "cluster.hbm=5GiB", "plan.micro_batch=1"}, true, true},
      {"megatron",
       {"plan.framework=megatron", "cluster.card=a100-80g", "plan.overlap_tp=true", "train.global_batch=8"}},
      {"mindspeed_across_nodes", {"plan.framework=mindspeed", "cluster.cards_per_node=2", "model.layers=5"}},
      {"deepspeed", {"plan.framework=deepspeed", "plan.overlap_dp=false", "cluster.cards_per_node=2"}},
      {"fsdp", {"plan.framework=fsdp", "cluster.card=h100-80g", "cluster.cards_per_node=2", "train.global_batch=16"}},
      {"autocast", {"plan.framework=transformers", "precision.grad_dtype=fp32", "plan.fuse_update=false"}},
      {"swift",
       {"plan.framework=transformers", "precision.master=false", "train.prompt_share=0.5",
        "profile.memory.skips_prompt_logits=true"}},
      {"lora", {"train.lora.rank=16", "train.seq=2048"}},
      {"dpo", {"train.objective=dpo", "plan.micro_batch=1"}},
      {"qlora_dpo",
       {"plan.framework=transformers", "train.lora.quantize=nf4", "train.objective=dpo", "train.lora.dropout=0.1"}},
      {"fp8_muon", {"cluster.card=h100-80g", "precision.gemm=fp8", "train.optimizer=muon", "plan.micro_batch=1"}},
      {"8_bit_adam", {"train.optimizer=adamw_8bit", "plan.framework=deepspeed"}},
      {"frozen", {"train.freeze=[embedding, layers 0-1]"}},
      {"ragged", {"train.lengths.mean=400", "train.lengths.deviation=300", "train.global_batch=16", "plan.cp=1"}},
      {"vision", {"model.from=internvl3-8b", "model.vision.layers=4", "train.tiles=3", "plan.cp=1"}},
      {"unfused_gpt", {"model.from=gpt2", "plan.flash=false", "plan.framework=megatron-legacy", "plan.order=[tp,pp]"}},
  };
}

std::vector<Node> every_plan(Tree& tree, bool offloading, Workers& workers) {
  std::vector<Node> nodes;
  for (const Node group : tree.every_group(offloading, workers)) {
    for (int level = 0; level < tree.levels(group); ++level) nodes.push_back(group.at_level(level));
  }
  return nodes;
}

class Pruning : public ::testing::TestWithParam<Case> {};

TEST_P(Pruning, BoundsHoldAndTheWinnersAreThoseOfTryingEverything) {
  const Scenario scenario = load_for_search({}, small_job() + GetParam().settings);
  const Space space(scenario, scenario.stated);
  std::map<std::array<int, 4>, double> best_by_layout;
  Workers workers(1);
  Tree tree(space, workers);
  const std::vector<Node> nodes = every_plan(tree, GetParam().offloading, workers);
  for (const Node node : nodes) {
    const Plan plan = tree.plan_of(node);
    const Scenario each = space.with(plan);
    const Program program = compile(each);
    const Estimate estimate = estimate_program(each, program, Links(program, each.cluster));
    SCOPED_TRACE(fmt::format("tp {} cp {} ep {} pp {} vpp {} zero {} recompute {}", plan.tp, plan.cp, plan.ep, plan.pp,
                             plan.vpp, plan.zero, static_cast<int>(plan.recompute)));
    EXPECT_LE(tree.least_seconds({node.layout}), estimate.step_s);
    EXPECT_LE(tree.least_seconds({node.layout, node.pipeline}), estimate.step_s);
    EXPECT_LE(tree.least_seconds(node), estimate.step_s);
    EXPECT_LE(tree.least_bytes(node), estimate.memory.peak_allocated);
    if (!leaves_margin(estimate, kMargin)) continue;
    double& best = best_by_layout.try_emplace({plan.tp, plan.cp, plan.pp, plan.ep}, 1e300).first->second;
    best = std::min(best, score_of(plan, estimate.step_s));
  }
  std::vector<double> expected;
  expected.reserve(best_by_layout.size());
  for (const auto& [layout, score] : best_by_layout) expected.push_back(score);
  ASSERT_FALSE(expected.empty());
  std::ranges::sort(expected);
  expected.resize(std::min<std::size_t>(2, expected.size()));

  Planner planner(space, kMargin, 2);
  const std::vector<Found> found = planner.fastest({static_cast<int>(expected.size()), GetParam().offloading});
  std::vector<double> scores;
  scores.reserve(found.size());
  for (const Found& each : found) scores.push_back(score_of(each.plan, each.estimate.step_s));
  std::ranges::sort(scores);
  ASSERT_EQ(scores, expected);
  EXPECT_LT(planner.evaluated(), std::ssize(nodes));
  const Plan& winner = found[0].plan;
  EXPECT_EQ(winner.recompute != Recompute::none || winner.offload.optimizer, GetParam().winner_saves_memory);
}

INSTANTIATE_TEST_SUITE_P(Scenarios, Pruning, ::testing::ValuesIn(cases()),
                         [](const auto& each) { return each.param.name; });

TEST(Search, DoesTheSameOnAnyNumberOfThreads) {
  const auto summary = [](int threads) {
    const SearchResult result = search_plans(
        {}, small_job() + Settings{"cluster.cards=8", "train.seq=4096", "train.global_batch=32"}, {.threads = threads});
    std::string text = fmt::format("{} {}", result.considered, result.evaluated);
    for (const auto* list : {&result.plans, &result.front}) {
      EXPECT_GT(list->size(), 1);
      for (const PlannedJob& each : *list) {
        text += fmt::format(" {} {}", each.estimate.step_s, each.estimate.memory.peak_reserved);
      }
    }
    return text;
  };
  EXPECT_EQ(summary(1), summary(7));
}

TEST(Search, GivesTheStageWithAVisionTowerFewerLayers) {
  const SearchResult result =
      search_plans({}, {"model=internvl3-8b", "train.tiles=12", "plan.pp=4", "plan.tp=2", "plan.vpp=1"});
  const std::vector<int>& layers = result.plans.at(0).job.scenario().plan.stage_layers;
  EXPECT_LT(layers.at(0), layers.at(1));
}

TEST(Search, GivesUpTheOverlappedReductionWhereMindSpeedPairsPassesOnlyWithoutIt) {
  const SearchResult result =
      search_plans({}, {"model={from: mixtral-8x7b, layers: 7}", "cluster={cards: 16, cards_per_node: 2}",
                        "plan={framework: mindspeed, tp: 1, cp: 1, ep: 8, pp: 2}", "train.global_batch=512"});
  const Plan& plan = result.plans.at(0).job.scenario().plan;
  EXPECT_TRUE(plan.overlap_micro_batches);
  EXPECT_FALSE(plan.overlap_dp);
}

TEST(Search, AddsNoFeatureThatGainsNothing) {
  // On one card every ZeRO stage is the same program.
  const SearchResult result = search_plans({}, small_job() + Settings{"cluster.cards=1", "plan.framework=generic"});
  EXPECT_EQ(complexity(result.plans.at(0).job.scenario().plan), 0);
}

}  // namespace
}  // namespace shardlab::search
