// Holds a whole training run to what PyTorch gave in float64. The scripts in tests/reference wrote the expected values.
#pragma once

#include <gtest/gtest.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "tests/support/runs.h"

namespace shardlab::testing {

/// The largest relative error over all steps.
struct Tolerance {
  double loss = 0;
  double grad_norm = 0;
};

inline Tolerance tolerance_for(DType dtype) {
  if (dtype == DType::fp32) return {2e-5, 3e-4};
  return dtype == DType::fp16 ? Tolerance{2e-3, 2e-2} : Tolerance{5e-3, 8e-2};
}

/// `name` is a folder of tests/reference. A fine-tune's has no model of its own, and names the one that it starts from.
inline void expect_pytorch_result(const std::string& name, const Settings& plan) {
  SCOPED_TRACE(name + describe(plan));
  const std::string references = SHARDLAB_SOURCE_DIR "/tests/reference/";
  const auto expected = nlohmann::json::parse(std::ifstream(references + name + "/expected.json"));
  const std::string model = references + expected.value("model", name);
  nlohmann::json job = {{"model", model}, {"precision", {{"dtype", "fp32"}}}, {"train", expected["train"]}};
  job["train"]["data"] = model + "/tokens.npy";
  if (job["train"].contains("lora")) job["train"]["lora"]["from"] = references + name;
  const Scenario scenario = parse_scenario(job.dump(), plan);
  const Estimate counted = estimate(scenario);
  EXPECT_EQ(counted.parameters, expected["parameters"]);
  EXPECT_EQ(counted.trainable_parameters, expected.value("trainable_parameters", expected["parameters"]));

  const RunResult result = run(scenario);
  ASSERT_EQ(result.steps.size(), expected["loss"].size());
  const Tolerance tolerance = tolerance_for(scenario.precision.dtype);
  for (std::size_t step = 0; step < result.steps.size(); ++step) {
    ASSERT_NEAR(result.steps[step].loss / expected["loss"][step].get<double>(), 1, tolerance.loss) << step;
    ASSERT_NEAR(result.steps[step].grad_norm / expected["grad_norm"][step].get<double>(), 1, tolerance.grad_norm)
        << step;
  }
}

}  // namespace shardlab::testing
