// Experts, latent attention and today's other blocks in the options of Megatron-LM and MindSpeed-LLM.
#include "frameworks/emit.h"
#include "frameworks/load.h"
#include "scenario/keys/keys.h"
#include "scenario/plan_layers.h"
#include "scenario/rules/launches.h"
#include "scenario/text.h"
#include "tests/scenario/support.h"

namespace shardlab::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Not;

constexpr const char* kLayers =
    "torchrun --nproc_per_node 8 pretrain_gpt.py --num-layers 8 --hidden-size 256 --vocab-size 512 --swiglu "
    "--num-attention-heads 4 --disable-bias-linear --normalization RMSNorm --position-embedding-type rope "
    "--ffn-hidden-size 512 --seq-length 64 --max-position-embeddings 256 --micro-batch-size 1 --global-batch-size 32 "
    "--bf16 --use-flash-attn --untie-embeddings-and-output-weights --eval-iters 0 ";
constexpr const char* kExperts = "--num-experts 16 --moe-router-topk 4 --moe-ffn-hidden-size 64 --moe-grouped-gemm ";
constexpr const char* kLatent =
    "--multi-latent-attention --qk-layernorm --q-lora-rank 48 --kv-lora-rank 32 --qk-head-dim 16 "
    "--qk-pos-emb-head-dim 8 --v-head-dim 16 ";

std::string with_spec(const std::string& name) {
  return fmt::format("--spec mindspeed_llm.tasks.models.spec.{}_spec layer_spec ", name);
}

Scenario imported(const std::string& options, const Names& overrides = {}) {
  ScratchFolder folder;
  return load_scenario(folder.write("job.sh", kLayers + options), overrides);
}

Scenario with_experts(const std::string& options, const Names& overrides = {}) {
  return imported(kExperts + options, overrides);
}

std::string edited(const std::string& options, EmitFormat format, const Names& overrides) {
  ScratchFolder folder;
  const Names job = {folder.write("job.sh", kLayers + options)};
  return emit(load_scenario(job, overrides), format, job, overrides).text;
}

/// "key: wanted, not got" for each key that the text imports otherwise.
Names differences(const Scenario& wanted, const std::string& text) {
  ScratchFolder folder;
  const Scenario again = load_scenario(folder.write("again.sh", text), {"cluster.card=" + wanted.cluster.card.name});
  // A script gives a head's width, the buckets and the chunks where a scenario may leave them open.
  constexpr KeyPatterns kCompared =
      "model.* plan.* train.*_loss train.router_bias_rate train.lora.* !model.head_dim !plan.bucket_elements "
      "!plan.grouped_gemm !plan.stage_layers";
  Names found;
  if (layers_by_chunk(wanted.plan, wanted.model.layers) != layers_by_chunk(again.plan, again.model.layers)) {
    found.emplace_back("the chunks");
  }
  for (const KeyName name : kCompared.keys()) {
    const Field& field = key_at(name).field;
    if (field.show(wanted) == field.show(again)) continue;
    found.push_back(fmt::format("{}: {}, not {}", name, field.show(wanted), field.show(again)));
  }
  return found;
}

Scenario on_cards_of(EmitFormat format, const std::string& keys) {
  Names overrides = words_in(keys);
  overrides.emplace_back(format == EmitFormat::megatron ? "cluster.card=h100-80g" : "cluster.card=ascend-910b3");
  return parse_scenario("cluster: {cards: 64}\ntrain: {global_batch: 512}\nplan: {zero: 1}\n", overrides);
}

TEST(MegatronBlocks, DeepSeekInMindSpeedsWords) {
  const Scenario job = with_experts(
      with_spec("deepseek") + kLatent +
      "--first-k-dense-replace 2 --moe-layer-freq 1 --n-shared-experts 2 --moe-router-score-function sigmoid "
      "--moe-router-enable-expert-bias --moe-router-num-groups 4 --moe-router-group-topk 2 --seq-aux "
      "--moe-router-load-balancing-type none --moe-aux-loss-coeff 0.01 --moe-router-topk-scaling-factor 2.5 "
      "--mtp-num-layers 1 --mtp-loss-scaling-factor 0.3 --rope-scaling-type yarn --rope-scaling-factor 40 "
      "--rope-scaling-original-max-position-embeddings 32 --rope-scaling-mscale-all-dim 0.7");
  const ModelShape& model = job.model;
  EXPECT_THAT(job.unmodelled, IsEmpty());
  EXPECT_EQ(model.latent.value().q_rank, 48);
  EXPECT_FALSE(model.qk_norm);
  EXPECT_THAT(model.dense_layers, ElementsAre(0, 1));
  EXPECT_THAT((std::array{model.ffn, model.dense_ffn, model.shared_ffn, model.mtp_layers}),
              ElementsAre(64, 512, 128, 1));
  EXPECT_THAT((std::array{model.router.groups, model.router.top_groups, model.router.group_rank_by}),
              ElementsAre(4, 2, 2));
  EXPECT_THAT((std::array{model.router.scale, job.train.balance_loss, job.train.router_bias_rate, job.train.mtp_loss}),
              ElementsAre(2.5, 0.01, 1e-3, 0.3));
  EXPECT_EQ(model.rope_scaling.value().factor, 40);
  EXPECT_EQ(model.rope_scaling.value().mscale, 1);
}

TEST(MegatronBlocks, MindSpeedPadsLatentHeadsByItsLayout) {
  const auto padding = [](const std::string& options) {
    return imported(with_spec("deepseek") + kLatent + options).plan.latent_padding;
  };
  EXPECT_EQ(padding(""), LatentPadding::all);
  EXPECT_EQ(padding("--shape-order BNSD"), LatentPadding::values);
  EXPECT_EQ(padding("--shape-order BNSD --mla-fa-without-pad"), LatentPadding::none);
  EXPECT_EQ(imported(kLatent).plan.latent_padding, LatentPadding::none);
}

TEST(MegatronBlocks, TheKindOfBalanceChoosesMindSpeedsRouter) {
  const auto job = [](const std::string& kind, const std::string& more = "") {
    return with_experts(
        "--moe-router-num-groups 4 --moe-router-group-topk 2 --moe-router-topk-scaling-factor 3 --moe-aux-loss-coeff "
        "0.5 --moe-router-load-balancing-type " +
        kind + " " + more);
  };
  const Scenario greedy = job("group_limited_greedy", "--seq-aux");
  EXPECT_EQ(greedy.model.router.group_rank_by, 1);
  EXPECT_FALSE(greedy.model.normalize_top_k);
  EXPECT_EQ(greedy.model.router.scale, 3);
  EXPECT_THAT(greedy.unmodelled, IsEmpty());
  EXPECT_EQ(job("group_limited_greedy", "--norm-topk-prob").model.router.scale, 1);
  const Scenario plain = job("softmax_topk");
  EXPECT_EQ(plain.model.router.groups, 1);
  EXPECT_EQ(plain.train.balance_loss, 0);
  EXPECT_EQ(job("aux_loss").train.balance_loss, 0.5);
  EXPECT_TRUE(job("aux_loss").leaves_out("--moe-aux-loss-coeff"));
  EXPECT_EQ(job("none").train.balance_loss, 0);
  EXPECT_TRUE(job("sinkhorn").leaves_out("--moe-router-load-balancing-type"));
}

TEST(MegatronBlocks, ListsOfLayers) {
  const auto dense = [](const std::string& list) {
    return with_experts("--moe-layer-freq " + list).model.dense_layers;
  };
  EXPECT_THAT(dense("'([0]*2+[1]*6)'"), ElementsAre(0, 1));
  EXPECT_THAT(dense("'(([1]+[1, 0])*2+[1]*2)'"), ElementsAre(2, 5));
  EXPECT_THAT(dense("4"), ElementsAre(1, 2, 3, 5, 6, 7));
  EXPECT_THAT(dense("-1"), IsEmpty());
  EXPECT_THAT(refusal_of([&] { dense("'[1]*7'"); }), HasSubstr("lists 7 layers"));
  EXPECT_THAT(refusal_of([&] { dense("'[1]*4096*4096'"); }), HasSubstr("too many"));
  for (const char* list : {"'([1]*8'", "'[1]*8)'", "'[2]*8'", "'[1'", "'[1]*8+'"}) {
    EXPECT_THAT(refusal_of([&] { dense(list); }), HasSubstr("a 0 or 1 for each layer")) << list;
  }
}

TEST(MegatronBlocks, EmptyLayersTakeTheirTurnInAPattern) {
  const std::string hybrid = with_spec("qwen3_next") + "--full-attention-interval 4 --use-triton-gdn ";
  using enum LayerType;
  EXPECT_THAT(imported(hybrid).model.layer_types, ElementsAre(linear, linear, linear, full));
  const ModelShape shifted = imported(hybrid + "--noop-layers 0").model;
  EXPECT_THAT((std::array{shifted.type_of(1), shifted.type_of(2), shifted.type_of(3)}),
              ElementsAre(linear, full, linear));
  EXPECT_THAT(with_experts("--first-k-dense-replace 3 --noop-layers 1").model.dense_layers, ElementsAre(0, 1));
}

TEST(MegatronBlocks, AnOptionIsLeftOutWhereNothingTakesItUp) {
  for (const char* option : {"post-norm", "interleave-sliding-window 16", "quick-geglu", "mtp-detach-heads",
                             "experimental-attention-variant dsa"}) {
    EXPECT_THAT(refusal_of([&] { imported(fmt::format("--{}", option)); }), HasSubstr("is not modelled")) << option;
  }
  EXPECT_THAT(refusal_of([] { imported(with_spec("deepseek")); }), HasSubstr("--ignore spec"));
  const Scenario gemma = imported(with_spec("gemma2") + "--post-norm --interleave-sliding-window 16");
  EXPECT_THAT(gemma.model.layer_types, ElementsAre(LayerType::sliding, LayerType::full));
  EXPECT_EQ(gemma.model.window, 16);
}

TEST(MegatronBlocks, FusedCocGoesWithExperts) {
  const std::string tensor = "--tensor-model-parallel-size 2 --sequence-parallel ";
  EXPECT_THAT(with_experts(tensor + "--use-ascend-coc --coc-fused-kernel").notes, IsEmpty());
  EXPECT_THAT(with_experts(tensor + "--use-ascend-mc2").notes, ElementsAre(HasSubstr("cannot launch")));
}

TEST(MegatronBlocks, WholeExpertsOverTensorRanks) {
  const std::string tensor = "--tensor-model-parallel-size 2 --sequence-parallel --moe-token-dispatcher-type ";
  const std::string extended = tensor + "alltoall_seq --moe-tp-extend-ep --expert-model-parallel-size 4";
  for (const std::string& options :
       {tensor + "alltoall --expert-tensor-parallel-size 1 --expert-model-parallel-size 8", extended}) {
    const Plan plan = with_experts(options).plan;
    EXPECT_EQ(plan.expert_tp(), 1);
    EXPECT_EQ(plan.ep, 8);
  }
  EXPECT_EQ(with_experts(tensor + "alltoall --expert-tensor-parallel-size 2", {"plan.tp=4"}).plan.expert_tp(), 4);
  const auto with = [&](const Names& keys) { return edited(kExperts + extended, EmitFormat::mindspeed, keys); };
  EXPECT_THAT(with({"plan.tp=4"}), HasSubstr("--moe-tp-extend-ep --expert-model-parallel-size 2"));
  EXPECT_THAT(with({"plan.etp=2", "plan.ep=4"}), Not(HasSubstr("--moe-tp-extend-ep")));
}

TEST(MegatronBlocks, DualPipeVDealsSlotsToTwiceTheStages) {
  const Plan plan = imported(
                        "--pipeline-model-parallel-size 2 --schedules-method dualpipev --noop-layers 5,6,7 "
                        "--recompute-granularity full --recompute-method block --recompute-num-layers 1")
                        .plan;
  EXPECT_EQ(plan.schedule, PipelineSchedule::dualpipev);
  EXPECT_THAT(layers_by_chunk(plan, 5), ElementsAre(2, 2, 1, 0));
  EXPECT_EQ(plan.recompute_layers, 2);
}

TEST(MegatronBlocks, RecomputedModules) {
  const std::string selective = std::string(kLatent) + "--recompute-granularity selective --recompute-modules ";
  const Scenario job = with_experts(selective + "moe mla_up_proj layernorm mlp", {"cluster.card=h100-80g"});
  EXPECT_EQ(job.plan.recompute, Recompute::none);
  EXPECT_EQ(job.plan.recompute_experts, ExpertRecompute::all);
  EXPECT_EQ(job.plan.recompute_latent, LatentRecompute::up);
  EXPECT_EQ(job.plan.recompute_norm, kEveryLayer);
  EXPECT_EQ(job.unmodelled.at(0).does, "recomputes mlp");
}

TEST(MegatronBlocks, ANewScriptIsTheSameJob) {
  using enum EmitFormat;
  const std::string v3 =
      "model=deepseek-v3 model.mtp_layers=1 train.balance_loss=1e-4 plan.tp=2 plan.sp=true plan.etp=1 plan.ep=8 ";
  const std::string paired = " plan.overlap_dp=false plan.overlap_micro_batches=true ";
  for (const auto& [format, keys] : std::vector<std::pair<EmitFormat, std::string>>{
           {mindspeed,
            v3 + paired + "plan.pp=8 plan.schedule=dualpipev plan.recompute_experts=level0 plan.recompute_latent=up"},
           {mindspeed, v3 + "plan.pp=4 plan.overlap_ep=true plan.recompute_experts=level1 plan.latent_padding=values"},
           {mindspeed, v3 + "plan.expert_capacity=1.5 plan.drop_policy=position plan.pad_to_capacity=true"},
           {megatron, v3 + paired + "plan.pp=2 plan.vpp=2 plan.stage_layers=[21,20,20,0] plan.recompute_norm=true"},
           {megatron, v3 + "plan.overlap_ep=true plan.recompute_experts=all plan.recompute_latent=up"},
           {mindspeed, "model=deepseek-v2 plan.ep=8 train.balance_loss=0.003 plan.latent_padding=all"},
           {megatron, v3 + "plan.dispatcher=deepep"},
           {mindspeed, "model=kimi-k2 plan.recompute_latent=all"},
           {mindspeed, "model=qwen3-next-80b-a3b plan.pp=4 plan.ep=8"},
           {megatron, "model=qwen3-next-80b-a3b plan.tp=2 plan.sp=true"},
           {mindspeed, "model=qwen2-57b-a14b"},
           {megatron, "model=qwen2-57b-a14b"},
           {mindspeed, "model=glm-4.5-air train.router_bias_rate=0.01"},
           {megatron, "model=glm-4.5-air"},
           {mindspeed, "model=glm-4-9b-0414"},
           {mindspeed, "model=minimax-m2"},
           {megatron, "model=gpt-oss-20b"},
           {mindspeed, "model=gemma-2-27b model.score_cap=0"},
           {mindspeed, "model=phi-4-mini"},
           {mindspeed, "model=deepseek-v2-lite plan.framework=mindspeed train.lora.targets=q,kv_down,kv_up"}}) {
    SCOPED_TRACE(keys);
    const Scenario wanted = on_cards_of(format, keys);
    EXPECT_THAT(differences(wanted, emit(wanted, format).text), IsEmpty());
  }
}

TEST(MegatronBlocks, AScriptMovesBetweenTheFrameworksWithItsModel) {
  const std::string common =
      std::string(kExperts) + kLatent + "--moe-aux-loss-coeff 0.01 --moe-router-score-function sigmoid ";
  const std::string nvidias = common +
                              "--moe-layer-freq '[0]*1+[1]*7' --moe-shared-expert-intermediate-size 128 "
                              "--rotary-scaling-factor 40 --moe-router-load-balancing-type seq_aux_loss";
  const std::string ascends = common + with_spec("deepseek") +
                              "--first-k-dense-replace 1 --n-shared-experts 2 --rope-scaling-type yarn --seq-aux "
                              "--rope-scaling-factor 40 --rope-scaling-original-max-position-embeddings 4096 "
                              "--moe-router-load-balancing-type none --moe-token-dispatcher-type alltoall_seq";
  const std::string on_ascend = edited(nvidias, EmitFormat::mindspeed, {});
  EXPECT_THAT(differences(imported(nvidias), on_ascend), IsEmpty());
  EXPECT_THAT(on_ascend, HasSubstr("deepseek_spec"));
  const Names h100 = {"cluster.card=h100-80g"};
  const std::string on_nvidia = edited(ascends, EmitFormat::megatron, h100);
  EXPECT_THAT(differences(imported(ascends, h100), on_nvidia), IsEmpty());
  EXPECT_THAT(on_nvidia, Not(HasSubstr("alltoall_seq")));
}

TEST(MegatronBlocks, AModelThatTheOptionsCannotDescribeIsRefused) {
  using enum EmitFormat;
  for (const auto& [format, keys, cause] : std::vector<std::tuple<EmitFormat, std::string, std::string>>{
           {megatron, "model=gemma-2-9b", "tanh GELU"},
           {megatron, "model=deepseek-v2", "ranked"},
           {megatron, "model=kimi-k2", "ramp of YaRN"},
           {megatron, "model=minimax-m2", "all the heads"},
           {megatron, "model=phi-4-mini", "LongRoPE"},
           {mindspeed, "model=gemma-2-9b", "cap on the scores"},
           {mindspeed, "model=gemma-3-1b", "only some layers"},
           {mindspeed, "model=gpt-oss-20b", "sinks"},
           {mindspeed, "model=glm-4.5-air model.dense_layers=[1]", "not the first"},
           {mindspeed, "model=qwen3-next-80b-a3b plan.pp=2 plan.vpp=2 plan.stage_layers=[11,13,13,11]", "take turns"},
           {mindspeed, "model=deepseek-v3 train.lora.targets=q_down", "joined matrix"},
           {llamafactory, "model=deepseek-v3 model.mtp_layers=1", "multi-token prediction"}}) {
    EXPECT_THAT(emit_fault(on_cards_of(format, keys), format).value_or("none"), HasSubstr(cause)) << keys;
  }
  EXPECT_THAT(refusal_of([] { edited("", EmitFormat::mindspeed, {"model=gpt-oss-20b"}); }), HasSubstr("sinks"));
  EXPECT_THAT(refusal_of([] { edited(with_spec("gemma2") + "--post-norm", EmitFormat::megatron, {}); }),
              HasSubstr("norms on the outputs"));
}

TEST(MegatronBlocks, WhatEachFrameworkStopsAt) {
  using enum EmitFormat;
  const std::string v3 = "model=deepseek-v3 plan.ep=8 plan.overlap_dp=false ";
  const std::string in_a_v = v3 + "plan.pp=4 plan.schedule=dualpipev ";
  for (const auto& [format, keys, cause] : std::vector<std::tuple<EmitFormat, std::string, std::string>>{
           {mindspeed, in_a_v + "plan.overlap_micro_batches=true", "none"},
           {mindspeed, in_a_v + "plan.overlap_dp=true", "DualPipeV with"},
           {mindspeed, in_a_v + "model.tied=true", "tied head"},
           {mindspeed, in_a_v + "plan.recompute=full plan.recompute_layers=3", "two chunks"},
           {megatron, in_a_v, "DualPipeV"},
           {mindspeed, v3 + "plan.dispatcher=deepep", "DeepEP"},
           {mindspeed, v3 + "plan.recompute_experts=level0", "without an overlap"},
           {mindspeed, v3 + "plan.overlap_micro_batches=true plan.recompute_experts=level1", "level1"},
           {mindspeed, v3 + "plan.overlap_micro_batches=true plan.tp=2 plan.sp=true", "under tensor parallelism"},
           {mindspeed, v3 + "plan.overlap_ep=true plan.grouped_gemm=false", "grouped GEMM"},
           {mindspeed, "model=deepseek-v2 plan.ep=8 plan.expert_capacity=1", "capacity with this router"},
           {mindspeed, "model=deepseek-v3 plan.pp=32 train.global_batch=64", "first dense layers"},
           {mindspeed, "model=deepseek-v2 plan.ep=2", "group_limited_greedy"},
           {mindspeed, "model=qwen3-next-80b-a3b plan.cp=2 plan.cp_style=ulysses", "Gated DeltaNet"},
           {megatron, "model=qwen3-next-80b-a3b plan.cp=2 plan.cp_style=ulysses", "none"},
           {megatron, v3 + "plan.overlap_micro_batches=true plan.recompute=full", "recomputed experts"},
           {megatron, "model=mixtral-8x7b plan.ep=8 plan.overlap_ep=true", "no shared expert"},
           {megatron, "model=gpt-oss-20b plan.tp=2 plan.sp=true", "plan.etp"},
           {deepspeed, "model=mixtral-8x7b plan.expert_capacity=1", "capacity"},
           {deepspeed, "model=mixtral-8x7b plan.tp=2 plan.sp=false plan.recompute_experts=all", "experts alone"}}) {
    const Scenario job = on_cards_of(format, keys + " plan.framework=" + profile_of(format));
    EXPECT_THAT(launch_fault(job).value_or("none"), HasSubstr(cause)) << keys;
  }
}

}  // namespace
}  // namespace shardlab::test
