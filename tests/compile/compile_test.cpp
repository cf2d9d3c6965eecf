#include "training/compile/compile.h"

#include <gtest/gtest.h>

#include "tests/support/jobs.h"
#include "training/compile/miniature.h"

namespace shardlab::testing {
namespace {

int64_t count_ops(const Scenario& scenario, OpKind kind) {
  const Program program = compile(scenario);
  int64_t count = 0;
  for_each_op(program, program.stages[0], [&](const Op& op, int64_t times) { count += op.kind == kind ? times : 0; });
  return count;
}

TEST(Compile, CountsThePublishedParameters) {
  for (const auto& [name, parameters] : std::vector<std::pair<std::string, int64_t>>{{"gpt2", 124439808},
                                                                                     {"llama-2-7b", 6738415616},
                                                                                     {"llama-3.2-1b", 1235814400},
                                                                                     {"qwen2.5-7b", 7615616512},
                                                                                     {"qwen3-32b", 32762123264}}) {
    EXPECT_EQ(compile(parse_scenario("model: " + name)).model_parameters, parameters) << name;
  }
}

TEST(Compile, ModelFlopsAreSixForEachMatrixWeightAndTokenPlusCausalAttention) {
  const double matrices = 32.0 * (4 * 4096 * 4096 + 3 * 4096 * 11008) + 32000.0 * 4096;
  const double per_token = 6 * matrices + 6.0 * 32 * 4096 * 4096;
  EXPECT_DOUBLE_EQ(compile(llama_7b_job({"plan.recompute=full"})).model_flops_per_step, per_token * 64 * 4096);
}

TEST(Compile, NothingIsUnrolled) {
  const Program small = compile(llama_7b_job({"plan.zero=3"}));
  const Program large = compile(llama_7b_job({"plan.zero=3", "model.layers=320", "train.global_batch=640"}));
  EXPECT_EQ(large.tensors.size(), small.tensors.size());
  EXPECT_EQ(large.blocks.size(), small.blocks.size());
  EXPECT_EQ(large.routines.size(), small.routines.size());
}

TEST(Compile, RecomputeRepeatsTheLayersAskedFor) {
  constexpr int kMicroBatches = 8;
  const auto attentions = [](const Settings& plan) { return count_ops(llama_7b_job(plan), OpKind::attention); };
  EXPECT_EQ(attentions({}), 32 * kMicroBatches);
  EXPECT_EQ(attentions({"plan.recompute=selective"}), 64 * kMicroBatches);
  EXPECT_EQ(attentions({"plan.recompute=full", "plan.recompute_interval=5"}), 64 * kMicroBatches);
  EXPECT_EQ(attentions({"plan.recompute=full", "plan.recompute_layers=5"}), 37 * kMicroBatches);
  EXPECT_EQ(count_ops(llama_7b_job({"plan.recompute=selective"}), OpKind::linear),
            count_ops(llama_7b_job(), OpKind::linear));
}

TEST(Compile, ASmallerBucketMeansMoreCollectives) {
  EXPECT_EQ(count_ops(llama_7b_job({"plan.zero=1"}), OpKind::reduce_scatter), 32 + 2);
  // A layer's matrices have 4 x 16.8M and 3 x 45.1M elements; the final norm no longer fits beside the head.
  EXPECT_EQ(count_ops(llama_7b_job({"plan.zero=1", "plan.bucket_elements=5e7"}), OpKind::reduce_scatter), 32 * 5 + 3);
}

TEST(Miniature, IsTrainedOnlyPastTheSizeLimitAndWhereAllowed) {
  const auto needs = [](const Scenario& scenario) { return needs_miniature(scenario, compile(scenario)); };
  EXPECT_FALSE(needs(tiny_job()));
  EXPECT_TRUE(needs(tiny_job({"model.vocab=500000"})));
  EXPECT_TRUE(needs(tiny_job({"train.seq=4096", "train.global_batch=64"})));
  EXPECT_FALSE(needs(llama_7b_job({"train.miniature=off"})));
}

TEST(Miniature, KeepsTheArchitectureAndIsTheSameForEveryPlanThatDividesIt) {
  const Scenario plain = miniature_of(parse_scenario("model: qwen2.5-7b"));
  EXPECT_TRUE(plain.model.qkv_bias);
  EXPECT_LT(plain.model.kv_heads, plain.model.heads);
  const Scenario other =
      miniature_of(parse_scenario("{model: qwen2.5-7b, cluster: {cards: 1024}, plan: {zero: 3, micro_batch: 8}}"));
  validate(other);
  EXPECT_EQ(other.plan.zero, 3);
  EXPECT_EQ(compile(other).model_flops_per_step, compile(plain).model_flops_per_step);
  EXPECT_EQ(compile(other).model_parameters, compile(plain).model_parameters);
}

}  // namespace
}  // namespace shardlab::testing
