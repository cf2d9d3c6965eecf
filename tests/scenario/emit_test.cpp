// An emitted file must pass its framework's own checks.
#include "frameworks/emit.h"

#include "frameworks/load.h"
#include "io/document.h"
#include "io/document_edit.h"
#include "tests/scenario/support.h"

namespace shardlab::test {
namespace {

using ::testing::Not;

std::string fault_of(EmitFormat format, const Names& overrides) {
  return emit_fault(parse_scenario("model: llama-3-8b\n", overrides), format).value_or("none");
}

std::string rewritten(const std::string& options, const Names& overrides) {
  ScratchFolder folder;
  const Names job = {
      folder.write("job.yaml", "model_name_or_path: Qwen/Qwen2.5-0.5B\ntemplate: qwen\nbf16: true\n" + options + "\n")};
  return emit(load_scenario(job, overrides), EmitFormat::llamafactory, job, overrides).text;
}

TEST(Emit, RefusesWhatMegatronStopsAt) {
  for (const auto& [overrides, cause] : std::vector<std::pair<Names, std::string>>{
           {{"plan.cp=2", "plan.cp_style=ulysses"}, "none"},
           {{"plan.cp=2", "plan.cp_style=ulysses", "plan.flash=false"}, "without flash attention"},
           {{"plan.cp=2", "plan.cp_style=ulysses", "train.seq=66"}, "2 x cp"},
           {{"plan.cp=2", "plan.cp_style=ulysses", "model.kv_heads=1"}, "KV heads"},
           {{"plan.cp=2", "model.window=128"}, "sliding window"},
           {{"model=mixtral-8x7b", "model.top_k=1"}, "top-1"},
           {{"model=mixtral-8x7b", "plan.ep=4", "plan.zero=1", "plan.shard_group=2"}, "multiple of plan.ep"},
           {{"train.steps=10", "train.warmup_steps=10"}, "train.warmup_steps"}}) {
    EXPECT_THAT(fault_of(EmitFormat::megatron, overrides), HasSubstr(cause));
  }
}

TEST(Emit, RefusesWhatMindSpeedStopsAt) {
  for (const auto& [overrides, cause] : std::vector<std::pair<Names, std::string>>{
           {{"plan.cp=2", "plan.cp_style=ulysses", "model.window=128"}, "sliding window"},
           {{"model=mixtral-8x7b", "precision.dtype=fp16"}, "bf16"},
           {{"model=mixtral-8x7b", "plan.tp=2", "plan.sp=true", "plan.overlap_tp=true"}, "overlapped"}}) {
    EXPECT_THAT(fault_of(EmitFormat::mindspeed, overrides), HasSubstr(cause));
    EXPECT_EQ(fault_of(EmitFormat::megatron, overrides), "none");
  }
}

TEST(Emit, RefusesWhatDeepSpeedStopsAt) {
  EXPECT_THAT(fault_of(EmitFormat::deepspeed, {"plan.zero=3", "plan.shard_group=4"}), HasSubstr("MiCS"));
  EXPECT_THAT(fault_of(EmitFormat::deepspeed, {"plan.zero=0"}), HasSubstr("fp32 gradients"));
  EXPECT_EQ(fault_of(EmitFormat::deepspeed, {"plan.zero=0", "precision.grad_dtype=same"}), "none");
  EXPECT_EQ(fault_of(EmitFormat::llamafactory, {"plan.zero=0"}), "none");  // DDP runs it
  EXPECT_EQ(fault_of(EmitFormat::llamafactory, {"plan.zero=0", "precision.dtype=fp16"}), "none");
  EXPECT_THAT(fault_of(EmitFormat::llamafactory, {"plan.zero=0", "plan.overlap_dp=false"}), HasSubstr("fp32"));
}

TEST(Emit, DeepSpeedsLeastScaleIsAtLeastOne) {
  const Scenario job =
      parse_scenario("model: gpt2\n", {"plan.zero=1", "precision.dtype=fp16", "precision.loss_scale.rule=pytorch"});
  EXPECT_THAT(emit(job, EmitFormat::deepspeed).text, HasSubstr("\"min_loss_scale\": 1.0"));
}

TEST(Emit, ALlamaFactoryJobStillLaunchesUnderItsNewPlan) {
  EXPECT_THAT(rewritten("pure_bf16: true", {"plan.zero=3"}), Not(HasSubstr("pure_bf16")));
  EXPECT_THAT(rewritten("stage: pt\npacking: false", {"train.batching=pack"}), HasSubstr("\npacking: true\n"));
  EXPECT_THAT(rewritten("stage: pt", {"train.batching=pad"}), HasSubstr("\npacking: false\n"));
  const std::string neat = "neat_packing: true\nflash_attn: fa2";
  EXPECT_THAT(rewritten(neat, {"plan.micro_batch=1"}), HasSubstr("flash_attn: fa2"));
  EXPECT_THAT(rewritten(neat, {"plan.micro_batch=2"}), HasSubstr("flash_attn: auto"));
  EXPECT_THAT(rewritten("lr_scheduler_type: constant", {"train.warmup_steps=5"}), HasSubstr("constant_with_warmup"));
  EXPECT_THAT(refusal_of([] { rewritten("use_unsloth: true", {"plan.zero=3"}); }),
              HasSubstr("cannot express use_unsloth with ZeRO-3"));
}

TEST(Emit, ANewFileNamesWhatItDoesNotCarry) {
  ScratchFolder folder;
  const Names job = {folder.write("job.sh", "swift sft --model Qwen/Qwen2.5-0.5B --dataset mine --use_rslora true\n")};
  EXPECT_THAT(emit(load_scenario(job), EmitFormat::llamafactory, job).notes,
              ::testing::Contains(HasSubstr("nor are --dataset, --use_rslora")));
}

TEST(Emit, AnEditKeepsEveryOtherByte) {
  const auto edited = [](const std::string& text, const Names& path, const emitting::Json& value) {
    emitting::DocumentEdit document(text, "file");
    value.is_null() ? document.remove(path) : document.set(path, value);
    return document.text();
  };
  EXPECT_EQ(edited("---\na: 'b: ''#'\nb: 5e8 # c\n", {"b"}, 500'000'000), "---\na: 'b: ''#'\nb: 5e8 # c\n");
  EXPECT_EQ(edited("a: |\n  b: 1\nb: 1", {"b"}, 2), "a: |\n  b: 1\nb: 2");
  EXPECT_EQ(edited("a:\nb: 1\n", {"a"}, "010"), "a: \"010\"\nb: 1\n");
  EXPECT_EQ(edited("a:\n- x\n- y\n# end\n", {"b"}, 1e-5), "a:\n- x\n- y\nb: 1.0e-05\n# end\n");
  EXPECT_EQ(edited("a: {b: 1,\n  c: 2}\r\nd: 3\n", {"a"}, nullptr), "d: 3\n");
  EXPECT_EQ(edited(R"({"a": "}", "b": {}})", {"b", "c", "d"}, true), R"({"a": "}", "b": {"c": {"d": true}}})");
  EXPECT_EQ(edited(R"({"a":[1,{"b":2}],"b":3})", {"b"}, nullptr), R"({"a":[1,{"b":2}]})");
}

TEST(Emit, LlamaFactoryTrainsOnlyTheModulesThatAreMeant) {
  const auto extra = [](const std::string& model) {
    return emit(parse_scenario("model: " + model, {"plan.zero=1", "train.freeze=layers 0-3"}), EmitFormat::llamafactory)
        .text;
  };
  EXPECT_THAT(extra("llama-3-8b"), HasSubstr("freeze_extra_modules: embed_tokens,lm_head\n"));
  EXPECT_THAT(extra("llama-3.2-1b"), HasSubstr("freeze_extra_modules: embed_tokens\n"));
  EXPECT_THAT(extra("gpt2"), HasSubstr("freeze_extra_modules: wte,wpe,ln_f\n"));
}

}  // namespace
}  // namespace shardlab::test
