// What a framework's file means, where that framework's source decides it.
#include "frameworks/load.h"
#include "io/document.h"
#include "tests/scenario/support.h"

namespace shardlab::test {
namespace {

using ::testing::Contains;

Scenario imported(const std::string& name, const std::string& text, const Names& overrides = {}) {
  ScratchFolder folder;
  return load_scenario(folder.write(name, text), overrides);
}

Scenario deepspeed(const std::string& config) { return imported("ds.json", config, {"model=gpt2"}); }

Scenario megatron(const std::string& options) {
  return imported(
      "job.sh",
      "torchrun --nproc_per_node 4 pretrain_gpt.py --num-layers 4 --hidden-size 256 --vocab-size 512 "
      "--num-attention-heads 4 --swiglu --disable-bias-linear --seq-length 64 --micro-batch-size 1 --bf16 " +
          options);
}

Scenario llamafactory(const std::string& options) {
  return imported("job.yaml", "model_name_or_path: Qwen/Qwen2.5-0.5B\ntemplate: qwen\nbf16: true\n" + options);
}

TEST(Import, AFileThatSetsNothingIsRefusedOrNoted) {
  for (const char* text : {"", " \r\n"}) {
    EXPECT_THAT(refusal_of([&] { deepspeed(text); }), HasSubstr("ds.json: the file is empty"));
  }
  for (const char* text : {"{}", "# later\n"}) {
    EXPECT_THAT(deepspeed(text).notes, Contains(HasSubstr("ds.json sets nothing")));
  }
}

TEST(Import, DeepSpeedTakesANullOnlyForAnOptionalSetting) {
  for (const char* config : {R"({"zero_optimization": {"stage": null}})", R"({"fp16": {"enabled": null}})",
                             R"({"train_batch_size": 64, "zero_optimization": null})",
                             R"({"train_batch_size": 64, "gradient_clipping": null})"}) {
    EXPECT_THAT(refusal_of([&] { deepspeed(config); }), HasSubstr("DeepSpeed stops at a null")) << config;
  }
  const Plan plan = deepspeed(R"({"train_batch_size": null, "bf16": null,
      "zero_optimization": {"stage": 3, "overlap_comm": null, "offload_param": null}})")
                        .plan;
  EXPECT_TRUE(plan.overlap_dp);
  EXPECT_FALSE(plan.offload.weights);
}

TEST(Import, DeepSpeedsDefaultsAndOlderSpellings) {
  EXPECT_EQ(deepspeed(R"({"zero_optimization": {"stage": "auto"}})").plan.zero, 0);
  EXPECT_TRUE(deepspeed(R"({"zero_optimization": {"stage": 3, "cpu_offload_param": true}})").plan.offload.weights);
  EXPECT_TRUE(deepspeed(R"({"zero_optimization": {"stage": 3, "cpu_offload_params": true}})").plan.offload.weights);
  const Train train = deepspeed(R"({"train_batch_size": 64, "optimizer": {"type": "AdamW"}})").train;
  EXPECT_DOUBLE_EQ(train.lr, 1e-3);
  EXPECT_DOUBLE_EQ(train.beta2, 0.999);
  EXPECT_DOUBLE_EQ(train.weight_decay, 0);
}

TEST(Import, MegatronSettlesItsOptions) {
  EXPECT_EQ(megatron("--accumulate-allreduce-grads-in-fp32 --grad-reduce-in-bf16").precision.grad_dtype, DType::bf16);
  EXPECT_EQ(megatron("--use-megatron-fsdp").plan.zero, 3);
  EXPECT_EQ(megatron("--num-experts 0").model.top_k, 0);
  const ModelShape scaled = megatron("--use-rope-scaling --original-max-position-embeddings 4096").model;
  EXPECT_EQ(scaled.rope_scaling.value().original_positions, 8192);
  EXPECT_TRUE(megatron("--context-parallel-size 2 --context-parallel-algo megatron_cp_algo").plan.flash);
}

TEST(Import, LlamaFactorysDefaults) {
  EXPECT_EQ(llamafactory("stage: pt").train.batching, Batching::pack);
  EXPECT_EQ(llamafactory("stage: pt\npacking: false").train.batching, Batching::pad);
  EXPECT_EQ(llamafactory("max_length: 100").train.seq, 2048);
  EXPECT_EQ(llamafactory("warmup_steps: 9\nlr_scheduler_type: constant").train.warmup_steps, 0);
  EXPECT_EQ(llamafactory("warmup_steps: 9\nlr_scheduler_type: constant_with_warmup").train.warmup_steps, 9);
  EXPECT_THAT(llamafactory("finetuning_type: freeze\nfreeze_extra_modules: norm").unmodelled,
              Contains(::testing::Field(&Unmodelled::does, HasSubstr("the norms of the frozen layers"))));
}

TEST(Import, SwiftAccumulatesByTheCountOfCards) {
  const Scenario job = imported(
      "job.sh", "NPROC_PER_NODE=4 swift sft --model Qwen/Qwen2.5-0.5B --max_length 64 --sequence_parallel_size 2");
  EXPECT_EQ(job.micro_batches(), 16 / 4);
}

}  // namespace
}  // namespace shardlab::test
