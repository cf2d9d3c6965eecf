#include <regex>

#include "core/lists.h"
#include "frameworks/load.h"
#include "io/document.h"
#include "scenario/rules/plan_rules.h"
#include "scenario/rules/rules.h"
#include "support.h"

namespace shardlab::test {
namespace {

using ::testing::ElementsAre;

/// 12 layers, 24 heads, 6 KV heads and an MLP of 40 x 9, on 24 cards.
Scenario with_plan(const std::string& plan, const Names& overrides = {}) {
  return parse_scenario(
      "model: {layers: 12, hidden: 96, heads: 24, kv_heads: 6, ffn: 360}\ncluster: {cards: 24}\n"
      "train: {seq: 48, global_batch: 48}\nplan: {" +
          plan + "}",
      overrides);
}

struct Refusal {
  std::string plan;
  std::string message;
  Names overrides;
};

std::vector<Refusal> refusals() {
  return {
      {"tp: 5",
       "plan.tp = 5: 24 cards do not divide into replicas of tp 5 x cp 1 x pp 1; set cluster.cards to 20 or 25, or "
       "plan.tp to 3 or 6"},
      {"tp: 2, pp: 8", "set cluster.cards to 16 or 32, or plan.tp to 1 or 3, or plan.pp to 6 or 12"},
      {"tp: 4096, cp: 1048576, pp: 4096", "24 cards do not divide"},
      {"tp: 5",
       "24 heads do not divide over 5 cards; set plan.tp to 3 or 6",
       {"cluster.cards=30", "train.global_batch=60"}},
      {"tp: 6", "an MLP 100 wide does not divide over 6 cards; set plan.tp to 2", {"model.ffn=100"}},
      {"tp: 4", "6 KV heads can be neither split nor replicated evenly over 4 cards; set plan.tp to 3 or 6"},
      {"tp: 6, sp: true, cp: 4", "cannot divide 8 tokens over 6 cards; set train.seq to 24 or 48", {"train.seq=32"}},
      {"cp: 8",
       "into 16 pieces, two for each of 8 cards; set train.seq to 16 or 32, or plan.cp to 6 or 12",
       {"train.seq=24"}},
      {"cp: 2, flash: false", "set plan.flash to true, or plan.cp_style to ulysses"},
      {"cp: 2, cp_window: 3", "windows of 3; set plan.cp_window to 1"},
      {"cp: 2, cp_style: ulysses", "one for each of 2 cards; set train.seq to 8 or 10", {"train.seq=9"}},
      {"tp: 2, cp: 2, cp_style: ulysses", "12 heads and 3 KV heads evenly over 2 cards; set plan.cp to 1 or 3"},
      {"tp: 12, cp: 4, cp_style: ulysses", "2 heads and 1 KV heads", {"cluster.cards=48"}},
      {"ep: 2", "the model has no experts"},
      {"ep: 3", "set plan.ep to 2 or 4", {"model.experts=8"}},
      {"ep: 8, tp: 2", "the 12 cards of dp x cp; set plan.ep to 4", {"model.experts=8"}},
      {"ep: 2, expert_skew: 2.5", "set plan.expert_skew to 2 or less", {"model.experts=8"}},
      {"", "set model.top_k to 8", {"model.experts=8", "model.top_k=9"}},
      {"", "a dense MLP routes nothing", {"model.top_k=2"}},
      {"", "applies only with model.arch: llama", {"model.qk_norm=true", "model.arch=gpt"}},
      {"shard_group: 8", "ZeRO-0 shards nothing"},
      {"zero: 1, tp: 2, shard_group: 8", "set plan.shard_group to 6 or 12"},
      {"zero: 2, offload: [weights]", "set plan.zero to 3"},
      {"offload: [optimiser]", "did you mean optimizer?"},
      {"pp: 24", "12 layers cannot fill 24 stages; set plan.pp to 12"},
      {"vpp: 2", "no pipeline to interleave"},
      {"pp: 4, vpp: 4", "set plan.vpp to 3 or less"},
      {"pp: 2, vpp: 2, schedule: zero-bubble", "does not interleave"},
      {"pp: 4, vpp: 2, micro_batch: 4",
       "4 at a time, and a replica has 2; set plan.vpp to 1, or train.global_batch to 96, or plan.micro_batch to 2"},
      {"pp: 3, stage_layers: [6, 6]", "2 stages are listed but plan.pp is 3"},
      {"pp: 2, stage_layers: [6, 5]", "hold 11 layers but the model has 12; add 1"},
      {"schedule: dualpipev", "dualpipev needs a pipeline"},
      {"pp: 2, vpp: 2, schedule: dualpipev", "two chunks by itself"},
      {"pp: 8, schedule: dualpipev", "12 layers cannot fill 8 stages x 2 chunks"},
      {"pp: 4, schedule: dualpipev, micro_batch: 2", "takes 7 micro-batches to fill 4 stages, and a replica has 4"},
      {"pp: 2, defer_weight_gradients: true", "applies only with plan.schedule: dualpipev"},
      {"pp: 2, ep: 2, overlap_micro_batches: true", "passes are paired only under", {"model.experts=8"}},
      {"zero: 3, ep: 2, overlap_micro_batches: true", "rules out ZeRO-3", {"model.experts=8"}},
      {"pp: 2, vpp: 2, stage_layers: [4, 4, 4]", "3 stages are listed but plan.pp is 2"},
      {"pp: 2, stage_layers: [13, -1]", "plan.stage_layers[1] = -1"},
      {"pp: 4, recompute: full, recompute_layers: 4", "the longest stage has 3 layers"},
      {"order: [tp, dp, tp]", "listed twice"},
      {"order: tp-cp-ep-dp-pp", "leave ep out"},
      {"", "did you mean halving-doubling?", {"cluster.algorithm=halving_doubling"}},
  };
}

TEST(PlanRules, RefuseWithTheReasonAndTheNearestValidValues) {
  for (const Refusal& row : refusals()) {
    EXPECT_THAT(refusal_of([&] { with_plan(row.plan, row.overrides); }), HasSubstr(row.message)) << row.plan;
  }
}

TEST(PlanRules, EachValueOfferedMendsTheFault) {
  const std::regex offer(R"(((?:plan|train|cluster|model)\.\w+) to (\d+)\b(?: or (\d+))?)");
  int offers = 0;
  for (const Refusal& row : refusals()) {
    const std::string message = refusal_of([&] { with_plan(row.plan, row.overrides); });
    for (std::sregex_iterator match(message.begin(), message.end(), offer), end; match != end; ++match) {
      for (const int value : {2, 3}) {
        if (!(*match)[value].matched || match->length(value) > 6) continue;
        Names overrides = row.overrides;
        overrides.push_back(match->str(1) + "=" + match->str(value));
        ++offers;
        // Other cards may call for another batch or tp, which is a different fault.
        EXPECT_THAT(refusal_of([&] { with_plan(row.plan, overrides); }),
                    ::testing::Conditional(match->str(1) == "cluster.cards",
                                           ::testing::Not(HasSubstr("cards do not divide")), "accepted"))
            << message;
      }
    }
  }
  EXPECT_GT(offers, 30);
}

TEST(PlanRules, AcceptTheAxesTogether) {
  const Scenario scenario = with_plan(
      "tp: 12, sp: true, overlap_tp: true, cp: 2, cp_style: ulysses, pp: 2, vpp: 2, schedule: gpipe, ep: 4, zero: 3, "
      "shard_group: 6, stage_layers: [5, 7], recompute: full, recompute_layers: 7, offload: [weights], expert_skew: 4",
      {"cluster.cards=288", "model.experts=8", "plan.framework=generic"});
  EXPECT_EQ(std::tuple(scenario.replicas(), scenario.micro_batches(), scenario.model.top_k), std::tuple(6, 8, 2));
  EXPECT_THAT(scenario.notes, ::testing::IsEmpty());
  EXPECT_NO_THROW(validate(scenario));
}

TEST(PlanRules, ASearchGetsTheFaultWithoutAnException) {
  Scenario scenario = with_plan("");
  std::vector<int> valid;
  for (scenario.plan.tp = 1; scenario.plan.tp <= 48; ++scenario.plan.tp) {
    if (!plan_fault(scenario)) valid.push_back(scenario.plan.tp);
  }
  EXPECT_THAT(valid, ElementsAre(1, 2, 3, 6, 12, 24));
}

TEST(PlanRules, AnOpenPlansAxesMayMultiplyPastAnInt) {
  EXPECT_EQ(load_for_search({}, {"model=gpt2", "plan.tp=4096", "plan.cp=1048576"}).replicas(), 0);
}

TEST(PlanKeys, ASettingWithNothingToActOnIsANote) {
  EXPECT_THAT(with_plan("sp: true, overlap_tp: true").notes,
              ElementsAre("plan.sp has no effect while plan.tp is 1", HasSubstr("plan.overlap_tp")));
}

TEST(PlanKeys, ListsMayBeTypedWithoutBrackets) {
  for (const std::string order : {"[pp, dp, tp, cp]", "PP-DP-TP-CP", "pp,dp"}) {
    EXPECT_THAT(with_plan("", {"plan.order=" + order}).plan.order,
                ElementsAre(Axis::pipeline, Axis::data, Axis::tensor, Axis::context));
  }
  const Plan plan = with_plan("pp: 2", {"plan.stage_layers=5, 7", "plan.offload=activations,optimizer"}).plan;
  EXPECT_THAT(plan.stage_layers, ElementsAre(5, 7));
  EXPECT_EQ(std::tuple(plan.offload.optimizer, plan.offload.weights, plan.offload.activations),
            std::tuple(true, false, true));
  EXPECT_FALSE(with_plan("offload: optimizer", {"plan.offload=none"}).plan.offload.optimizer);
}

TEST(GlobalBatch, ThatLooksLikeACountOfTokensIsQuestionedWithTheCountOfSamples) {
  const auto load = [](const Names& more) { return load_for_search({}, chained({"model=llama-2-7b"}, more)); };
  for (const char* cards : {"cluster.cards=8", "cluster.cards=16384"}) {
    EXPECT_THAT(refusal_of([&] {
                  load({cards, "train.global_batch=4194304", "train.seq=4096"});
                }),
                ::testing::HasSubstr("if you mean 4194304 tokens, set train.global_batch to 1024"));
  }
  EXPECT_THAT(refusal_of([&] {
                load({"train.global_batch=4194304", "train.seq=16"});
              }),
              ::testing::HasSubstr("524288 micro-batches is past the limit of 65536"));
  EXPECT_NO_THROW(load({"cluster.cards=16384"}));
  // Many short samples, and a few for each of very many cards, are meant.
  EXPECT_NO_THROW(load({"train.global_batch=65536", "train.seq=512"}));
  EXPECT_NO_THROW(load({"train.global_batch=131072", "train.seq=4096", "cluster.cards=16384"}));
}

TEST(PlanKeys, DefaultsAreNamedOnlyForTheAxesInUse) {
  const auto named = [](const std::string& plan) {
    Names keys;
    for (const AssumedDefault& assumed : with_plan(plan).defaults) keys.push_back(assumed.key);
    return keys;
  };
  for (const auto& [plan, key] : {std::pair{"tp: 2", "plan.sp"},
                                  {"cp: 2", "plan.cp_style"},
                                  {"pp: 2", "plan.schedule"},
                                  {"pp: 2", "plan.order"},
                                  {"zero: 3", "plan.prefetch"}}) {
    EXPECT_THAT(named(plan), ::testing::Contains(key));
    EXPECT_THAT(named(""), ::testing::Not(::testing::Contains(key)));
  }
}

}  // namespace
}  // namespace shardlab::test
