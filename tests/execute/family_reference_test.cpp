// Holds each family to PyTorch in float64. make_families.py and make_towers.py in tests/reference wrote the values.
#include "tests/execute/reference.h"

namespace shardlab::testing {
namespace {

void expect_under_each_axis(const std::string& name, int batch) {
  for (const Settings& plan : std::vector<Settings>{
           {"cluster.cards=1", fmt::format("plan.micro_batch={}", batch), "plan.flash=false", "plan.fuse=false"},
           {"cluster.cards=8", "plan.tp=2", "plan.sp=true", "plan.cp=2", "plan.pp=2", "plan.micro_batch=2",
            "plan.recompute=full"},
           {"cluster.cards=8", "plan.tp=4", "plan.zero=3", "plan.micro_batch=2"}}) {
    expect_pytorch_result(name, Settings{"plan.framework=generic"} + plan);
  }
}

class DenseFamily : public ::testing::TestWithParam<const char*> {};

TEST_P(DenseFamily, MatchesPyTorch) { expect_under_each_axis(GetParam(), 8); }

INSTANTIATE_TEST_SUITE_P(References, DenseFamily,
                         ::testing::Values("families/gemma2", "families/gemma3_text", "families/glm4",
                                           "families/llama3_rope", "families/mistral_window", "families/phi3",
                                           "families/phi3_longrope", "families/qwen2_yarn_windows", "families/qwen3_5",
                                           "families/phi3/lora", "families/qwen3_5/lora", "towers/internvl",
                                           "towers/internvl_chat", "towers/internvl_rms", "towers/internvl_rms_chat",
                                           "towers/qwen2_5_vl", "towers/qwen3_vl", "towers/qwen3_5"));

class ExpertFamily : public ::testing::TestWithParam<const char*> {};

TEST_P(ExpertFamily, MatchesPyTorch) {
  const std::string name = std::string("families/") + GetParam();
  expect_under_each_axis(name, 16);
  for (const char* framework : {"plan.framework=megatron", "plan.framework=mindspeed"})
    expect_pytorch_result(name, {framework, "cluster.cards=2", "plan.ep=2", "plan.micro_batch=2"});
  expect_pytorch_result(
      name, {"plan.framework=generic", "cluster.cards=4", "plan.tp=2", "plan.sp=true", "plan.etp=1", "plan.ep=4",
             "plan.zero=1", "plan.micro_batch=2", "plan.overlap_ep=true", "plan.recompute_experts=level0"});
}

INSTANTIATE_TEST_SUITE_P(References, ExpertFamily,
                         ::testing::Values("deepseek_v2", "deepseek_v2_lite", "deepseek_v3", "deepseek_v3_balanced",
                                           "deepseek_v3_mtp", "deepseek_v3/lora", "glm4_moe", "gpt_oss", "minimax_m2",
                                           "qwen2_moe", "qwen3_5_moe", "qwen3_moe_balance", "qwen3_moe_mixed",
                                           "qwen3_next", "qwen3_next/lora"));

}  // namespace
}  // namespace shardlab::testing
