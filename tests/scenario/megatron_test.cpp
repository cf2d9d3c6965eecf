// What the options of Megatron-LM and MindSpeed-LLM mean.
#include "frameworks/load.h"
#include "io/document.h"
#include "scenario/plan_layers.h"
#include "scenario/rules/launches.h"
#include "tests/scenario/support.h"

namespace shardlab::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr const char* kJob =
    "torchrun --nproc_per_node 8 pretrain_gpt.py --num-layers 8 --hidden-size 256 --vocab-size 512 --swiglu "
    "--num-attention-heads 4 --disable-bias-linear --normalization RMSNorm --position-embedding-type rope "
    "--seq-length 64 --micro-batch-size 1 --global-batch-size 32 --bf16 --use-flash-attn --no-shared-storage ";

Scenario job(const std::string& options, const Names& overrides = {}, const std::string& before = "") {
  ScratchFolder folder;
  return load_scenario(folder.write("job.sh", before + "\n" + kJob + options), overrides);
}

Names left_out(const Scenario& scenario) {
  Names names;
  for (const Unmodelled& each : scenario.unmodelled) {
    names.push_back(each.setting + " " + std::string(kDifferenceNames.at(static_cast<std::size_t>(each.difference))));
  }
  return names;
}

TEST(Megatron, HarmlessOptionsDrawNoWord) {
  const Scenario quiet = job(
      "--handler-name H --model-type-hf qwen3 --enable-hf2mg-convert --workers 4 --min-lr 1e-7 --stage sft --load a "
      "--spec mindspeed_llm.tasks.models.spec.qwen3_spec layer_spec --rotary-percent 1.0 --moe-aux-loss-coeff 0.1");
  EXPECT_THAT(quiet.notes, IsEmpty());
  EXPECT_THAT(left_out(quiet), IsEmpty());
}

TEST(Megatron, AnotherJobIsRefusedUnlessIgnored) {
  for (const std::string option :
       {"stage ray_grpo", "fp4-format e2m1", "post-norm", "quick-geglu", "spec my.layers spec", "enable-dsa-indexer",
        "hybrid-layer-pattern MM", "lora-r 8", "made-up"}) {
    const std::string name = option.substr(0, option.find(' '));
    EXPECT_THAT(refusal_of([&] { job("--" + option); }), HasSubstr("--ignore " + name));
    EXPECT_THAT(left_out(job("--" + option, {"ignore=" + name})), ElementsAre("--" + name + " other_job"));
  }
  EXPECT_THAT(refusal_of([] { job("--sequence-paralel"); }), HasSubstr("did you mean --sequence-parallel?"));
  EXPECT_THAT(refusal_of([] { job("-use-distributed-optimizer"); }), HasSubstr("write --use-distributed-optimizer"));
}

TEST(Megatron, OtherOptionsAreListedWithTheirDirection) {
  EXPECT_THAT(left_out(job("--compress-optimizer --qk-l2-norm")),
              ElementsAre("--compress-optimizer less_memory", "--qk-l2-norm other_values"));
  EXPECT_THAT(left_out(job("--num-experts 4 --moe-token-dispatcher-type flex --moe-flex-dispatcher-backend hybridep")),
              ElementsAre("--moe-flex-dispatcher-backend other_time"));
}

TEST(Megatron, Lora) {
  const Lora lora = job("--lora-target-modules linear_qkv linear_fc1").train.lora.value();
  EXPECT_EQ(lora.rank, 16);
  EXPECT_EQ(lora.alpha, 32);
  EXPECT_THAT(lora.targets, ElementsAre("gate", "k", "q", "up", "v"));
}

TEST(Megatron, EmptyLayersAreNoLayers) {
  const std::string options = "--pipeline-model-parallel-size 2 --noop-layers 0,7 ";
  const Scenario plain = job(options);
  EXPECT_EQ(plain.model.layers, 6);
  EXPECT_THAT(layers_by_stage(plain.plan, 6), ElementsAre(3, 3));
  const Plan interleaved = job(options + "--num-layers-per-virtual-pipeline-stage 2").plan;
  EXPECT_EQ(interleaved.vpp, 2);
  EXPECT_THAT(layers_by_chunk(interleaved, 6), ElementsAre(1, 2, 2, 1));
  EXPECT_THAT(layers_by_stage(job(options, {"plan.pp=4"}).plan, 6), ElementsAre(1, 2, 2, 1));
  EXPECT_THAT(layers_by_chunk(job(options + "--num-layers-per-virtual-pipeline-stage 1").plan, 6),
              ElementsAre(0, 1, 1, 1, 1, 1, 1, 0));
}

TEST(Megatron, Batching) {
  const Train padded = job("--is-instruction-dataset --no-pad-to-seq-lengths --pad-to-multiple-of 16").train;
  EXPECT_TRUE(padded.lengths.unknown);
  EXPECT_EQ(padded.pad_multiple, 16);
  const Train whole = job("--is-instruction-dataset", {"train.lengths.mean=20"}).train;
  EXPECT_FALSE(whole.lengths.unknown);
  EXPECT_EQ(whole.batching, Batching::pad_to_seq);
  EXPECT_EQ(job("--reset-attention-mask --neat-pack --variable-seq-lengths").train.batching, Batching::pack);
}

TEST(Megatron, KernelsFollowMindSpeedsSource) {
  const Scenario plain = job("");
  EXPECT_TRUE(plain.plan.fuse);
  EXPECT_EQ(plain.framework.memory.hidden_copies, 2);
  EXPECT_EQ(plain.framework.memory.weight_gradients, WeightGradients::placeholders);
  EXPECT_EQ(job("--use-fused-rmsnorm").framework.memory.hidden_copies, 0);
  const Scenario fused_loss = job("--cross-entropy-loss-fusion");
  EXPECT_FALSE(fused_loss.plan.fuse_loss);
  EXPECT_LT(fused_loss.framework.memory.loss_passes, plain.framework.memory.loss_passes);
  const std::string coc = "--tensor-model-parallel-size 2 --sequence-parallel --use-ascend-coc ";
  EXPECT_FALSE(job(coc).plan.overlap_tp);
  EXPECT_TRUE(job(coc + "--coc-parallel-num 2").plan.overlap_tp);
  EXPECT_EQ(job("--context-parallel-size 2").plan.cp_style, ContextStyle::ring);
  EXPECT_TRUE(job("--sequence-parallel", {"plan.tp=2"}).plan.sp);
  EXPECT_EQ(job("--padded-vocab-size 640").model.vocab, 640);
}

TEST(Megatron, OneNodesProcessesStayInOneNode) {
  ScratchFolder folder;
  const auto script = folder.write("job.sh", "torchrun --nproc_per_node 16" + std::string(kJob).substr(27));
  EXPECT_THAT(refusal_of([&] { load_scenario(script, {"cluster.card=a100-80g"}); }), HasSubstr("not 16"));
  EXPECT_EQ(load_scenario(script, {"cluster.card=ascend-910c"}).cluster.cards_per_node, 16);
}

TEST(Megatron, AMissingSourceIsRefusedWhereItCouldDecide) {
  const std::string tp = "--tensor-model-parallel-size ${TP:-1}";
  const std::string source = "source conf/absent.sh";
  EXPECT_THAT(refusal_of([&] { job(tp, {}, source); }),
              HasSubstr("conf/absent.sh, which is not found and may set $TP"));
  EXPECT_THAT(refusal_of([&] { job("$MORE", {}, source); }), HasSubstr("script.MORE"));
  EXPECT_EQ(job(tp, {"script.TP=2"}, source).plan.tp, 2);
  EXPECT_EQ(job(tp, {"ignore=source"}, source).plan.tp, 1);
  EXPECT_THAT(job("--save ${OUT:-a}", {}, source).notes, ElementsAre(HasSubstr("conf/absent.sh")));
  EXPECT_THAT(job(tp, {}, "source /usr/local/Ascend/ascend-toolkit/set_env.sh").notes, IsEmpty());
}

TEST(Megatron, MindSpeedStopsAtASequenceThatTwiceCpDoesNotDivide) {
  const Scenario scenario = job("--context-parallel-size 2 --context-parallel-algo ulysses_cp_algo", {"train.seq=66"});
  EXPECT_THAT(megatron_launch_fault(scenario, true).value_or(""), HasSubstr("2 x cp"));
}

}  // namespace
}  // namespace shardlab::test
