// The bounds against the compiled programs, over a seeded slice of jobs and of the plans of each.
#include <gtest/gtest.h>

#include "core/random.h"
#include "tests/support/jobs.h"
#include "training/compile/compile.h"
#include "training/predict/memory/least_memory.h"
#include "training/predict/memory/memory_tracker.h"
#include "training/predict/time/timeline.h"
#include "training/search/tree.h"

namespace shardlab::search {
namespace {

using namespace shardlab::testing;
using shardlab::testing::Settings;

constexpr int kSeededJobs = 24;
constexpr int kPlansOfEachJob = 16;

class Dice {
 public:
  explicit Dice(int seed) : stream_(seed, "bounds") {}

  int below(std::ptrdiff_t count) { return static_cast<int>(stream_.bits(throws_++) % count); }
  Settings one_of(const std::vector<Settings>& choices) { return choices[below(std::ssize(choices))]; }

 private:
  RandomStream stream_;
  std::uint64_t throws_ = 0;
};

/// Every third has ragged batches.
Settings seeded_job(int seed, Dice& dice) {
  Settings job = {"model.layers=8", "cluster.cards=8", "train.seq=2048"};
  for (const std::vector<Settings>& choices : std::vector<std::vector<Settings>>{
           {{"model.from=llama-3-8b"},
            {"model.from=llama-3.2-1b"},
            {"model.from=gpt3-1.3b"},
            {"model.from=mixtral-8x7b"},
            {"model.from=internvl3-8b", "model.vision.layers=3"}},
           {{"plan.framework=generic"},
            {"plan.framework=generic", "plan.flash=false"},
            {"plan.framework=megatron"},
            {"plan.framework=deepspeed"},
            {"plan.framework=transformers"},
            {"plan.framework=fsdp"}},
           {{"cluster.card=a100-80g"},
            {"cluster.card=ascend-910b3"},
            {"cluster.card=h100-80g", "cluster.cards_per_node=2"}},
           {{"train.global_batch=8"}, {"train.global_batch=24"}},
           {{}, {"train.freeze=[embedding, layers 0-4]"}, {"train.freeze=[layers 2-5]"}},
           {{}, {}, {"plan.overlap_dp=false"}, {"plan.order=[tp,pp]"}, {"plan.overlap_tp=true"}}}) {
    job = job + dice.one_of(choices);
  }
  if (seed % 3 != 0) return job;
  return job + Settings{"train.lengths.mean=700", "train.lengths.deviation=900", "plan.cp=1", "plan.micro_batch=1"};
}

/// Returns the largest share of a step time that a bound reached.
double check_bounds(const Scenario& scenario, Dice& dice) {
  const Space space(scenario, scenario.stated);
  Workers workers(1);
  Tree tree(space, workers);
  double closest = 0;
  for (int checked = 0, tries = 0; checked < kPlansOfEachJob && tries < 20 * kPlansOfEachJob; ++tries) {
    Node node{dice.below(tree.layouts())};
    const int pipelines = tree.pipelines(node);
    if (pipelines == 0) continue;
    node.pipeline = dice.below(pipelines);
    const int groups = tree.groups(node, tries % 2 == 0);
    if (groups == 0) continue;
    ++checked;
    node.group = dice.below(groups);
    node.level = dice.below(tree.levels(node));
    const Plan plan = tree.plan_of(node);
    SCOPED_TRACE(fmt::format("tp {} cp {} ep {} pp {} vpp {} zero {}, group {}, level {}", plan.tp, plan.cp, plan.ep,
                             plan.pp, plan.vpp, plan.zero, node.group, node.level));
    const Program program = compile(space.with(plan));
    const double step_s = time_step(program, Links(program, scenario.cluster)).step_s;
    EXPECT_LE(tree.least_seconds({node.layout}), step_s);
    EXPECT_LE(tree.least_seconds({node.layout, node.pipeline}), step_s);
    EXPECT_LE(tree.least_seconds(node), step_s);
    EXPECT_LE(tree.least_bytes(node), least_peaks(program).front().bytes);
    closest = std::max(closest, tree.least_seconds(node) / step_s);
  }
  return closest;
}

class SeededBounds : public ::testing::TestWithParam<int> {};

TEST_P(SeededBounds, HoldAndComeClose) {
  Dice dice(GetParam());
  const Settings job = seeded_job(GetParam(), dice);
  SCOPED_TRACE(describe(job));
  // A bound of zero would hold too.
  EXPECT_GT(check_bounds(load_for_search({}, job), dice), 0.9);
}

INSTANTIATE_TEST_SUITE_P(Jobs, SeededBounds, ::testing::Range(0, kSeededJobs));

TEST(HeldKeys, KeepTheBoundsTrue) {
  Dice dice(0);
  const Settings job = {"model.from=llama-2-7b",  "model.layers=12",       "cluster.cards=8",
                        "plan.framework=generic", "train.global_batch=16", "train.seq=1024"};
  for (const Settings& held : std::vector<Settings>{
           {"plan.recompute=full", "plan.recompute_interval=3"},
           {"plan.recompute=full", "plan.recompute_layers=6", "plan.pp=2", "plan.vpp=2", "plan.stage_layers=[1,5,5,1]"},
           {"plan.recompute=full", "plan.recompute_layers=2", "plan.offload=[activations]"},
           {"plan.pp=4", "plan.schedule=gpipe"},
           {"plan.zero=3", "plan.regather_group=2"},
           {"train.lora.rank=8", "train.lengths.mean=300", "train.lengths.deviation=300", "plan.micro_batch=2"},
           {"train.batching=pack", "train.lengths.mean=300", "train.lengths.deviation=300", "plan.micro_batch=1"}}) {
    SCOPED_TRACE(describe(held));
    EXPECT_GT(check_bounds(load_for_search({}, job + held), dice), 0.8);
  }
}

TEST(MindSpeedsOptions, KeepTheBoundsTrue) {
  Dice dice(0);
  const Settings job = {"model.from=llama-3-8b", "model.layers=8", "plan.framework=mindspeed", "train.global_batch=8"};
  for (const Settings& held : std::vector<Settings>{{"train.seq=8192", "cluster.cards_per_node=4"},
                                                    {"plan.tp=1", "plan.cp=1"},
                                                    {"plan.pp=4", "plan.vpp=2"},
                                                    {"plan.recompute_activation=1", "plan.cp=1"},
                                                    {"plan.swap_attention=2", "plan.recompute_mlp=2", "plan.cp=1"}}) {
    SCOPED_TRACE(describe(held));
    EXPECT_GT(check_bounds(load_for_search({}, job + held), dice), 0.8);
  }
}

TEST(ExpertsAndPipelines, KeepTheBoundsTrue) {
  Dice dice(0);
  const Settings job = {"model.from=mixtral-8x7b", "model.layers=7", "cluster.cards=8",
                        "train.global_batch=32",   "train.seq=1024", "plan.framework=generic",
                        "plan.micro_batch=1"};
  for (const Settings& held : std::vector<Settings>{
           {"plan.overlap_micro_batches=true", "plan.ep=2"},
           {"plan.overlap_micro_batches=true", "plan.ep=4", "cluster.cards_per_node=1"},
           {"plan.overlap_micro_batches=true", "plan.ep=2", "train.lengths.mean=300", "train.lengths.deviation=300"},
           {"plan.schedule=dualpipev", "plan.defer_weight_gradients=true"},
           {"plan.schedule=dualpipev", "model.tied=true", "model.vocab=200000", "cluster.cards_per_node=1"},
           {"plan.pp=4", "plan.stage_layers=[0,4,3,0]"}}) {
    SCOPED_TRACE(describe(held));
    EXPECT_GT(check_bounds(load_for_search({}, job + held), dice), 0.8);
  }
}

/// Such a plan has no probe of its own, so a bound that met it only roughly would show here.
TEST(ExpertsBesideAStyleOfContextParallelism, HaveTheLoadsOfTheirOwnProbe) {
  const Settings job = {"model.from=deepseek-v2-lite", "model.layers=3", "cluster={cards: 16, cards_per_node: 4}",
                        "train={global_batch: 16, seq: 4096, balance_loss: 0.01}",
                        "plan={framework: generic, tp: 2, sp: true, cp: 4, ep: 4, zero: 1}"};
  for (const Settings& style : std::vector<Settings>{{"plan.cp_style=ulysses"},
                                                     {"plan.cp_style=allgather", "plan.overlap_ep=true"},
                                                     {"plan.cp_style=hybrid", "plan.recompute_experts=level1"},
                                                     {"plan.cp_window=2", "plan.recompute=full"}}) {
    SCOPED_TRACE(describe(style));
    const Scenario scenario = load_for_search({}, job + style);
    const Program program = compile(scenario);
    const StepLoads own = read_loads(program, Links(program, scenario.cluster), Blocks::activations);
    Probes probes(scenario);
    const StepLoads& joined = *probes.loads(scenario.plan).recomputed;
    for (const auto pass : {&StepLoads::forward, &StepLoads::backward}) {
      const Load expected = (own.*pass).of(0, kFirstLayerPart + 4);
      const Load found = (joined.*pass).of(0, kFirstLayerPart + 4);
      EXPECT_EQ(found.side_s, 0);
      for (const auto figure : {&Load::compute_s, &Load::host_s, &Load::bytes, &Load::paired_s, &Load::exchange_s})
        EXPECT_NEAR(found.*figure, expected.*figure, 1e-10 * std::abs(expected.*figure));
    }
  }
}

TEST(LayersThatDiffer, KeepTheBoundsTrue) {
  Dice dice(0);
  const Settings job = {"model.from=qwen3-30b-a3b", "model.layers=7",     "model.experts=16",
                        "model.shared_ffn=768",     "model.mtp_layers=1", "cluster.cards=8",
                        "train.global_batch=16",    "train.seq=1024",     "plan.micro_batch=1"};
  const Settings latent = {"model={dense_layers: 2, dense_ffn: 6144, kv_heads: 32, head_dim: 192, qk_norm: false}",
                           "model.latent={q_rank: 768, kv_rank: 512, plain_dim: 128, rope_dim: 64, value_dim: 128}"};
  const Settings linear = {"model.layer_types=[linear, linear, linear, full]",
                           "model.delta_net={key_heads: 16, value_heads: 32, key_dim: 128, value_dim: 128}"};
  for (const Settings& held : std::vector<Settings>{
           latent + Settings{"plan.framework=mindspeed"},
           latent + Settings{"plan.framework=generic", "plan.schedule=dualpipev"},
           latent + Settings{"plan.framework=generic", "plan.recompute=full", "plan.pp=4", "model.vocab=64"},
           linear + Settings{"plan.framework=megatron"}, linear + Settings{"plan.framework=generic"}}) {
    SCOPED_TRACE(describe(held));
    EXPECT_GT(check_bounds(load_for_search({}, job + held), dice), 0.8);
  }
}

TEST(KeysThatFollowThePlan, KeepTheBoundsTrue) {
  Dice dice(0);
  const Scenario imported = load_for_search({SHARDLAB_SOURCE_DIR "/examples/qwen2_72b_lora.yaml"},
                                            {"cluster.cards=16", "model.layers=4", "train.lengths.mean=900"});
  ASSERT_FALSE(imported.plan_followers.empty());
  EXPECT_GT(check_bounds(imported, dice), 0.9);
}

}  // namespace
}  // namespace shardlab::search
