// DualPipeV, chunks with no layers and paired passes, each held to one card and to its own estimate.
#include <gtest/gtest.h>

#include <fmt/format.h>
#include "core/random.h"
#include "scenario/plan_layers.h"
#include "shardlab/errors.h"
#include "tests/support/runs.h"
#include "training/compile/inspect.h"
#include "training/compile/miniature.h"
#include "training/compile/recipe.h"

namespace shardlab::testing {
namespace {

class ScheduleDraw {
 public:
  explicit ScheduleDraw(int seed) : random_(seed, "schedules") {}

  Settings shape(bool has_experts) {
    Settings job = {"train.steps=2",
                    "train.global_batch=24",
                    "train.clip=0.5",
                    "precision.grad_dtype=fp32",
                    fmt::format("model.layers={}", kLayers),
                    one_of("model.tied", {"true", "false"})};
    if (has_experts) job = job + Settings{"model.experts=4", "model.top_k=2"};
    const std::vector<Settings> uses = {{},
                                        {},
                                        {"train.lengths=[9, 12, 7, 5, 8, 11]", "train.pad_multiple=1"},
                                        {"train.lora.rank=2", "train.lora.targets=[q, v]"},
                                        {"train.freeze=[embedding, layers 0-2]"},
                                        tiny_tower("internvl")};
    return job + uses[below(std::ssize(uses))];
  }

  Settings valid_plan(const Settings& shape, bool pairs) {
    while (true) {
      Settings job = shape + plan(pairs);
      try {
        tiny_job(job);
        return job;
      } catch (const InputError&) {
        continue;
      }
    }
  }

 private:
  static constexpr int kLayers = 6;

  Settings plan(bool pairs) {
    const int pp = 1 + below(4);
    const int tp = 1 + below(2);
    const int cp = below(4) == 0 ? 2 : 1;
    const int dp = 1 + below(2);
    Settings plan = {fmt::format("cluster.cards={}", pp * tp * cp * dp),
                     fmt::format("plan={{pp: {}, tp: {}, cp: {}}}", pp, tp, cp),
                     one_of("plan.zero", {"0", "1", "2", "3"}),
                     one_of("plan.micro_batch", {"1", "1", "2"}),
                     one_of("plan.framework", {"generic", "megatron", "mindspeed", "deepspeed", "transformers"}),
                     one_of("plan.recompute", {"none", "none", "selective", "full"}),
                     one_of("plan.offload", {"[]", "[]", "[]", "[activations]"}),
                     one_of("plan.loss_chunk", {"0", "0", "5"})};
    for (const char* key : {"plan.sp", "plan.overlap_tp", "plan.overlap_dp", "plan.fuse", "plan.flash",
                            "plan.recompute_activation", "plan.recompute_in_advance"}) {
      plan.push_back(one_of(key, {"true", "false"}));
    }
    if (pairs) {
      plan =
          plan + Settings{"plan.ep=2", "plan.overlap_micro_batches=true", one_of("plan.overlap_ep", {"true", "false"}),
                          one_of("plan.recompute_experts", {"none", "none", "level0", "all"}),
                          one_of("plan.dispatcher", {"direct", "alltoall", "allgather"})};
    }
    const bool is_v = below(2) == 0;
    const int chunks = is_v ? 2 : 1 + below(2);
    plan = plan + (is_v ? Settings{"plan.schedule=dualpipev", one_of("plan.defer_weight_gradients", {"true", "false"})}
                        : Settings{one_of("plan.schedule", {"1f1b", "1f1b", "gpipe", "zero-bubble"}),
                                   fmt::format("plan.vpp={}", chunks)});
    if (is_v && below(3) == 0) return plan;
    std::vector<int> counts(pp * (below(3) == 0 ? 1 : chunks));
    for (int layer = 0; layer < kLayers; ++layer) ++counts[below(std::ssize(counts))];
    return plan + Settings{fmt::format("plan.stage_layers=[{}]", fmt::join(counts, ","))};
  }

  int below(std::ptrdiff_t count) { return static_cast<int>(random_.bits(next_++) % count); }
  std::string one_of(const char* key, const std::vector<const char*>& words) {
    return fmt::format("{}={}", key, words[below(std::ssize(words))]);
  }

  RandomStream random_;
  std::uint64_t next_ = 0;
};

void expect_to_train_as(const RunResult& alone, const Scenario& scenario) {
  compile_verified(scenario, recipe_of(scenario));
  const RunResult spread = run(scenario);
  ASSERT_EQ(spread.steps.size(), alone.steps.size());
  for (std::size_t step = 0; step < alone.steps.size(); ++step) {
    EXPECT_NEAR(spread.steps[step].loss / alone.steps[step].loss, 1, 2e-5);
    EXPECT_NEAR(spread.steps[step].grad_norm / alone.steps[step].grad_norm, 1, 3e-4);
  }
  const Estimate estimated = estimate(scenario);
  if (scenario.plan.ep > 1 || scenario.train.lengths.listed) return;
  EXPECT_EQ(spread.memory, estimated.memory);
  EXPECT_EQ(spread.sent, estimated.sent);
}

class RandomSchedules : public ::testing::TestWithParam<int> {};

TEST_P(RandomSchedules, TrainAsOneCardDoesAndCountWhatTheEstimateSays) {
  ScheduleDraw draw(GetParam());
  const bool pairs = GetParam() % 2 == 1;
  const Settings shape = draw.shape(pairs);
  const RunResult alone = run(tiny_job(shape + Settings{"cluster.cards=1"}));
  for (int trial = 0; trial < 6; ++trial) {
    const Settings job = draw.valid_plan(shape, pairs);
    SCOPED_TRACE(describe(job));
    EXPECT_NO_THROW(expect_to_train_as(alone, tiny_job(job)));
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomSchedules, ::testing::Range(0, 16));

TEST(Schedules, AStageMayHoldOnlyTheEmbeddingOnlyTheHeadOrNothing) {
  const RunResult alone = run(tiny_job({"cluster.cards=1"}));
  for (const char* schedule : {"1f1b", "gpipe", "zero-bubble", "dualpipev"}) {
    SCOPED_TRACE(schedule);
    expect_to_train_as(alone, tiny_job({"cluster.cards=8", "plan={pp: 4, zero: 1, stage_layers: [0, 3, 0, 0]}",
                                        fmt::format("plan.schedule={}", schedule)}));
  }
}

/// Where every token goes to every expert, an estimate knows the routed rows.
TEST(Schedules, PairedPassesCountWhatTheEstimateSays) {
  const Settings job = {"model={layers: 4, experts: 2, top_k: 2}", "plan={ep: 2, overlap_micro_batches: true}"};
  for (const Settings& pipeline :
       {Settings{"cluster.cards=2"},
        {"cluster.cards=4", "plan={pp: 2, vpp: 2}"},
        {"cluster.cards=4", "plan={pp: 2, schedule: dualpipev, defer_weight_gradients: true}"}}) {
    const Scenario scenario = tiny_job(job + pipeline);
    const RunResult ran = run(scenario);
    const Estimate estimated = estimate(scenario);
    EXPECT_EQ(ran.memory, estimated.memory) << describe(pipeline);
    EXPECT_EQ(ran.sent, estimated.sent) << describe(pipeline);
  }
}

TEST(Schedules, AMiniatureKeepsDualPipeVAndItsPairs) {
  const Scenario small = miniature_of(
      parse_scenario("{model: mixtral-8x7b, cluster: {cards: 128}, train: {global_batch: 1024}}",
                     {"plan={pp: 8, ep: 8, micro_batch: 4, schedule: dualpipev, overlap_micro_batches: true}"}));
  EXPECT_NO_THROW(validate(small));
  EXPECT_EQ(small.plan.schedule, PipelineSchedule::dualpipev);
  EXPECT_TRUE(overlaps_micro_batches(small.plan));
}

}  // namespace
}  // namespace shardlab::testing
