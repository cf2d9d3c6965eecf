// A model, an objective, an optimizer or a schedule that no scenario names yet goes through the same passes.
#include "training/compile/recipe.h"

#include <gmock/gmock.h>

#include "tests/support/runs.h"
#include "training/compile/inspect.h"
#include "training/execute/executor.h"
#include "training/predict/memory/fullest_stages.h"
#include "training/predict/memory/memory_replay.h"

namespace shardlab::testing {
namespace {

using Change = std::function<void(Recipe&)>;

Program compile_changed(const Scenario& job, const Change& change) {
  Recipe recipe = recipe_of(job);
  if (change) change(recipe);
  return compile_verified(job, recipe);
}

/// The loss and the gradient norm of each step. The run must also allocate and send what the estimate says.
std::vector<double> curve_of(const Settings& settings, const Change& change) {
  const Scenario job = tiny_job(settings);
  const Program program = compile_changed(job, change);
  const Links links(program, job.cluster);
  const auto tokens = tokens_of(job);
  const Workload workload{job, program, links, *tokens};
  const auto processes = single_process();
  Executor executor(workload, *processes, MemoryTracker::Limit::budget);
  StepReport report = executor.run_step(0);
  std::vector<double> curve;
  for (const int step : {1, 2}) {
    report = executor.run_step(step);
    curve.insert(curve.end(), {report.record.loss, report.record.grad_norm});
  }
  if (job.plan.ep > 1) return curve;  // an estimate takes the routing to be even
  const Estimate estimated = estimate_program(job, program, links);
  EXPECT_EQ(report.memory, estimated.memory);
  EXPECT_EQ(report.sent, estimated.sent);
  return curve;
}

auto is_close_to(const std::vector<double>& curve) { return ::testing::Pointwise(::testing::DoubleNear(1e-4), curve); }

void mix_layers(Recipe& recipe) {
  LayerStack& stack = recipe.model.layers;
  LayerSpec sliding = stack.kinds[0];
  sliding.name = "sliding layer";
  auto& attention = std::get<GroupedAttention>(sliding.mixer);
  attention.window = 5;
  attention.head_dim = 4;
  attention.rope = Rope{100};
  sliding.feed_forward = Mlp{20, kernels::Activation::gelu_tanh};
  LayerSpec sparse = stack.kinds[0];
  sparse.name = "expert layer";
  sparse.feed_forward = Experts{4, 2, true, Mlp{12}};
  stack.kinds.insert(stack.kinds.end(), {sliding, sparse});
  stack.kind_of_layer = {0, 1, 2, 1};
}

TEST(Recipe, LayersThatDifferTrainAsOnOneCardUnderEveryAxis) {
  const Settings job = {"model.layers=4", "model.experts=4"};
  const auto change = [](Recipe& recipe) {
    recipe.model.layers.kinds[0].feed_forward = Mlp{44};
    mix_layers(recipe);
  };
  const Settings one_card = job + Settings{"cluster.cards=1", "plan.fuse=false", "plan.flash=false"};
  const std::vector<double> alone = curve_of(one_card, change);
  EXPECT_THAT(curve_of(one_card, {}), ::testing::Not(is_close_to(alone)));
  for (const Settings& plan :
       std::vector<Settings>{{"plan.zero=3", "plan.recompute=full", "plan.recompute_interval=3"},
                             {"plan.tp=2", "plan.sp=true", "plan.pp=2", "plan.vpp=2"},
                             {"plan.pp=4", "plan.schedule=zero-bubble"},
                             {"plan.cp=2", "plan.ep=2", "plan.zero=1"},
                             {"plan.cp=2", "plan.cp_style=ulysses", "plan.offload=activations"}}) {
    EXPECT_THAT(curve_of(job + plan, change), is_close_to(alone)) << describe(plan);
  }
}

TEST(Recipe, TheReplayFindsAMiddleStageWhoseLayerIsLarger) {
  const Scenario job = tiny_job({"model.layers=4", "plan.pp=4"});
  EXPECT_THAT(stages_to_replay(compile(job)), ::testing::ElementsAre(0, 1, 3));
  const Program program = compile_changed(job, [](Recipe& recipe) {
    LayerStack& stack = recipe.model.layers;
    stack.kinds.push_back(stack.kinds[0]);
    stack.kinds[1].feed_forward = Mlp{4096};
    stack.kind_of_layer = {0, 0, 1, 0};
  });
  MemoryReplay replay(program, job.cluster);
  replay.reach_steady_state();
  EXPECT_GT(replay.summary().weights, 3 * 4096 * 24 * 4);
}

TEST(Recipe, LossRootsAddUpByTheirWeights) {
  const auto with_roots = [](const std::vector<attr::Loss>& roots) {
    return curve_of({"plan.tp=2", "plan.pp=2"}, [&](Recipe& recipe) { recipe.objective.roots = roots; });
  };
  const std::vector<double> one = with_roots({{1}});
  EXPECT_THAT(with_roots({{0.25}, {0.75}}), is_close_to(one));
  const std::vector<double> tripled = with_roots({{1}, {2}});
  EXPECT_NEAR(tripled[0], 3 * one[0], 1e-4);
  EXPECT_NEAR(tripled[1], 3 * one[1], 1e-4);
}

TEST(Recipe, AnOptimizersBytesFollowFromItsSlots) {
  const auto optimizer_bytes = [](const Settings& plan, const std::vector<Optimizer::Slot>& slots) {
    const Scenario job = llama_7b_job(plan);
    Recipe recipe = recipe_of(job);
    recipe.optimizer.slots = slots;
    const Program program = compile(job, recipe);
    MemoryReplay replay(program, job.cluster, MemoryTracker::Limit::none);
    replay.reach_steady_state();
    return static_cast<double>(replay.summary().optimizer) / kLlama7bParameters;
  };
  EXPECT_DOUBLE_EQ(optimizer_bytes({}, {{"momentum"}}), 4 + 4);
  EXPECT_DOUBLE_EQ(optimizer_bytes({"plan.zero=1"}, {{"means", DType::uint8}, {"variances", DType::bf16}}),
                   (4 + 1 + 2) / 8.0);
  EXPECT_DOUBLE_EQ(optimizer_bytes({"plan.zero=1", "plan.offload=optimizer"}, {{"momentum"}}), 0);
}

/// The model goes down the stages and back up, as in DualPipeV. All forward passes come first.
std::vector<PipelinePass> down_and_back(int /*stage*/, int micro_batches) {
  std::vector<PipelinePass> order;
  for (const auto& [kind, chunk] : {std::pair{ActionKind::forward, 0},
                                    {ActionKind::forward, 1},
                                    {ActionKind::backward, 1},
                                    {ActionKind::backward, 0}}) {
    for (int micro_batch = 0; micro_batch < micro_batches; ++micro_batch) order.push_back({kind, chunk, micro_batch});
  }
  return order;
}

TEST(Recipe, AScheduleMayPlaceItsChunksInAV) {
  const auto v_shape = [](Recipe& recipe) {
    recipe.schedule = {{{0, 1}, {1, 1}, {2, 1}, {2, 1}, {1, 1}, {0, 1}}, down_and_back};
  };
  for (const char* tied : {"model.tied=false", "model.tied=true"}) {
    const Settings job = {"model.layers=6", tied};
    EXPECT_THAT(curve_of(job + Settings{"cluster.cards=6", "plan.pp=3"}, v_shape), is_close_to(curve_of(job, {})))
        << tied;
  }
}

}  // namespace
}  // namespace shardlab::testing
