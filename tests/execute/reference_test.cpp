// Holds whole training runs to PyTorch in float64. tests/reference/make_reference.py wrote the expected values.
#include <gtest/gtest.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "tests/support/runs.h"

namespace shardlab::testing {
namespace {

/// The largest relative error over all steps.
struct Tolerance {
  double loss = 0;
  double grad_norm = 0;
};

Tolerance tolerance_for(DType dtype) {
  if (dtype == DType::fp32) return {2e-5, 3e-4};
  return dtype == DType::fp16 ? Tolerance{2e-3, 2e-2} : Tolerance{5e-3, 8e-2};
}

void expect_pytorch_result(const std::string& model, const Settings& plan) {
  SCOPED_TRACE(describe(plan));
  const std::string folder = SHARDLAB_SOURCE_DIR "/tests/reference/" + model;
  const auto expected = nlohmann::json::parse(std::ifstream(folder + "/expected.json"));
  nlohmann::json job = {{"model", folder}, {"precision", {{"dtype", "fp32"}}}, {"train", expected["train"]}};
  job["train"]["data"] = folder + "/tokens.npy";
  const Scenario scenario = parse_scenario(job.dump(), plan);
  EXPECT_EQ(compile(scenario).model_parameters, expected["parameters"]);

  const RunResult result = run(scenario);
  ASSERT_EQ(result.steps.size(), expected["loss"].size());
  const Tolerance tolerance = tolerance_for(scenario.precision.dtype);
  for (std::size_t step = 0; step < result.steps.size(); ++step) {
    ASSERT_NEAR(result.steps[step].loss / expected["loss"][step].get<double>(), 1, tolerance.loss) << step;
    ASSERT_NEAR(result.steps[step].grad_norm / expected["grad_norm"][step].get<double>(), 1, tolerance.grad_norm)
        << step;
  }
}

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
