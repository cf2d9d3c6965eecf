// Holds whole training runs to PyTorch in float64. tests/reference/make_reference.py wrote the expected values.
#include "tests/execute/reference.h"

namespace shardlab::testing {
namespace {

class Reference : public ::testing::TestWithParam<const char*> {};

TEST_P(Reference, EveryDataParallelPlanMatchesPyTorch) {
  for (const Settings& plan : std::vector<Settings>{
           {"cluster.cards=1", "plan.micro_batch=16"},
           {"plan.flash=false", "plan.fuse=false"},
           {"plan.zero=1", "plan.recompute=selective", "plan.flash=false"},
           {"plan.zero=2", "plan.recompute=full", "plan.recompute_interval=2", "plan.overlap_dp=false"},
           {"plan.zero=3", "plan.recompute=full", "plan.micro_batch=2", "plan.fuse_loss=true"},
           {"plan.zero=3", "cluster.cards=16", "plan.bucket_elements=3000", "plan.prefetch=3"},
       }) {
    expect_pytorch_result(GetParam(), plan);
  }
}

TEST_P(Reference, MixedPrecisionStaysCloseToPyTorch) {
  expect_pytorch_result(GetParam(), {"plan.zero=3", "precision.dtype=bf16"});
  expect_pytorch_result(GetParam(), {"plan.zero=1", "precision.dtype=bf16", "precision.grad_dtype=bf16"});
  expect_pytorch_result(GetParam(), {"plan.zero=2", "precision.dtype=fp16", "precision.loss_scale=1024"});
}

TEST_P(Reference, ModelAxesMatchPyTorch) {
  expect_pytorch_result(GetParam(), {"plan.tp=2", "plan.sp=true", "plan.cp=2", "plan.pp=2", "plan.zero=1"});
  expect_pytorch_result(GetParam(), {"plan.tp=4", "plan.overlap_tp=true", "precision.dtype=bf16"});
}

TEST(ExpertReference, MatchesPyTorchWithRealRouting) {
  for (const char* model : {"mixtral", "qwen3_moe"}) {
    expect_pytorch_result(model, {"cluster.cards=1", "plan.micro_batch=16"});
    expect_pytorch_result(model, {"plan.ep=2", "plan.tp=2", "plan.sp=true", "plan.zero=3", "plan.micro_batch=4"});
  }
}

INSTANTIATE_TEST_SUITE_P(Models, Reference, ::testing::Values("llama", "gpt2", "qwen2", "qwen3", "mistral", "llama3"));

}  // namespace
}  // namespace shardlab::testing
