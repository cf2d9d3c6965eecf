#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "core/units.h"
#include "tests/support/runs.h"
#include "training/predict/memory/memory_replay.h"
#include "training/predict/remedies.h"

namespace shardlab::testing {
namespace {

TEST(ZeroArithmetic, StateTakesTheTextbookBytesForEachParameter) {
  for (const int cards : {7, 8, 64}) {
    const double n = cards;
    const std::array<double, 4> expected = {16, 4 + 12 / n, 2 + 14 / n, 16 / n};
    for (int stage = 0; stage <= 3; ++stage) {
      const MemoryBytes memory = estimate(llama_7b_job({"precision.grad_dtype=bf16", fmt::format("plan.zero={}", stage),
                                                        fmt::format("cluster.cards={}", cards)}))
                                     .memory;
      const auto state_bytes = static_cast<double>(memory.weights + memory.gradients + memory.optimizer);
      EXPECT_NEAR(state_bytes / kLlama7bParameters / expected[stage], 1, 0.01) << cards << " cards, stage " << stage;
      EXPECT_NEAR(static_cast<double>(memory.resident) / state_bytes, 1, 0.01);
    }
  }
}

TEST(ZeroArithmetic, OnOneMicroBatchOnlyStageThreeSendsMore) {
  const auto sent = [](int stage) {
    const Settings plan = {"precision.grad_dtype=bf16", "train.global_batch=8", fmt::format("plan.zero={}", stage)};
    return static_cast<double>(estimate(llama_7b_job(plan)).sent.card_link);
  };
  EXPECT_NEAR(sent(0) / (2 * 7.0 / 8 * 2 * kLlama7bParameters), 1, 1e-6);
  EXPECT_NEAR(sent(1) / sent(0), 1, 1e-6);
  EXPECT_NEAR(sent(2) / sent(0), 1, 1e-6);
  EXPECT_NEAR(sent(3) / sent(0), 1.5, 1e-6);
}

/// What one more layer adds to the activations at the peak, in bytes for each token and hidden unit.
double activation_bytes_per_layer(const Settings& plan) {
  const auto at_depth = [&](int layers) {
    const Settings job = {"model=gpt2-xl", "train.seq=1024", fmt::format("model.layers={}", layers)};
    return static_cast<double>(estimate(parse_scenario("{}", job + plan)).memory.activations);
  };
  return (at_depth(16) - at_depth(8)) / 8 / (1024 * 1600);
}

// Korthikanti et al. (2022) give 34 + 5as/h with dropout. Its masks and its output are 2 + 3as/h of that.
TEST(Activations, ALayerKeepsTheTextbookBytes) {
  constexpr double kHeadsTimesSeqOverHidden = 25.0 * 1024 / 1600;
  EXPECT_NEAR(activation_bytes_per_layer({"plan.flash=false"}), 32 + 2 * kHeadsTimesSeqOverHidden, 0.02);
  EXPECT_NEAR(activation_bytes_per_layer({"plan.flash=false", "plan.recompute=selective"}), 32, 0.02);
  EXPECT_NEAR(activation_bytes_per_layer({}), 32 + 4.0 / 64, 0.02);
  EXPECT_NEAR(activation_bytes_per_layer({"plan.recompute=full"}), 2, 1e-9);
  EXPECT_NEAR(activation_bytes_per_layer({"plan.recompute=full", "plan.recompute_interval=4"}), 0.5, 1e-9);
}

TEST(Activations, AFusedLossKeepsNoFp32Logits) {
  const auto activations = [](const Settings& plan) { return estimate(llama_7b_job(plan)).memory.activations; };
  const int64_t saved = activations({"plan.recompute=full", "model.vocab=128000"}) -
                        activations({"plan.recompute=full", "model.vocab=128000", "plan.fuse_loss=true"});
  EXPECT_NEAR(static_cast<double>(saved) / (4.0 * 4096 * 128000), 1, 0.02);
}

TEST(MemoryReplay, SkippingAheadEqualsTheFullReplay) {
  for (const Settings& plan :
       std::vector<Settings>{{"plan.zero=1"},
                             {"plan.zero=2", "plan.flash=false", "plan.recompute=selective"},
                             {"plan.zero=3", "cluster.allocator=expandable"},
                             {"plan.zero=3", "plan.recompute=full", "plan.recompute_interval=3"}}) {
    const Scenario scenario = llama_7b_job(plan + Settings{"train.global_batch=200"});
    const Program program = compile(scenario);
    MemoryReplay quick(program, scenario.cluster, MemoryTracker::Limit::none);
    MemoryReplay full(program, scenario.cluster, MemoryTracker::Limit::none, MemoryReplay::Skipping::never);
    ASSERT_FALSE(quick.reach_steady_state() || full.reach_steady_state());
    EXPECT_EQ(quick.summary(), full.summary()) << describe(plan);
  }
}

/// Over these sizes a job goes from failing in its set-up, through fitting only once the cache is released, to ease.
TEST(MemoryReplay, OfOnlyTheStagesThatAreShortOfRoomEqualsThatOfAll) {
  Scenario scenario =
      llama_7b_job({"plan={pp: 4, zero: 1, fuse_update: false}", "train={global_batch: 16, seq: 3000}"});
  const Program program = compile(scenario);
  MemoryReplay unlimited(program, scenario.cluster, MemoryTracker::Limit::none);
  unlimited.reach_steady_state();
  const int64_t outside_bytes = scenario.cluster.card.usable_hbm_bytes - unlimited.summary().budget;
  std::set<std::string> outcomes;
  for (const double share : {0.1, 0.5, 0.8, 0.9, 0.96, 0.98, 0.99, 0.995, 0.999, 1.1}) {
    const int64_t budget_bytes = std::llround(share * static_cast<double>(unlimited.most_reserved_bytes()));
    scenario.cluster.card.usable_hbm_bytes = outside_bytes + budget_bytes;
    MemoryReplay whole(program, scenario.cluster);
    const std::optional<FailedAllocation> expected = whole.reach_steady_state();
    const SteadyState found = replay_steady_state(program, scenario.cluster);
    const auto place = [](const std::optional<FailedAllocation>& failure) {
      const FailedAllocation at = failure.value_or(FailedAllocation{.card = -1});
      return std::tuple(at.card, at.step, at.tensor, at.reserved_bytes);
    };
    EXPECT_EQ(place(found.failure), place(expected)) << share;
    EXPECT_EQ(found.memory.peak_reserved, (expected ? unlimited : whole).summary().peak_reserved) << share;
    outcomes.insert(expected ? "fails" : (share < 1 ? "releases" : "has room"));
  }
  EXPECT_EQ(outcomes.size(), 3);
}

TEST(OutOfMemory, TheReportAddsUp) {
  const Estimate result = estimate(llama_7b_job());
  ASSERT_FALSE(result.fits);
  const OutOfMemory failure = result.out_of_memory.value_or(OutOfMemory{});
  // 10 bytes a parameter are 62.8 GiB, so the card is full before the moments are made.
  EXPECT_EQ(failure.step, 0);
  EXPECT_EQ(failure.capacity_bytes, llama_7b_job().cluster.card.usable_hbm_bytes - result.memory.communicators);
  EXPECT_GT(failure.reserved_bytes + failure.requested_bytes + 2 * kMiB, failure.capacity_bytes);
  int64_t held_bytes = 0;
  for (const MemoryHolder& holder : failure.holders) held_bytes += holder.bytes;
  EXPECT_NEAR(static_cast<double>(held_bytes) / static_cast<double>(failure.allocated_bytes), 1, 0.01);
  EXPECT_GT(result.memory.peak_allocated, 18 * kLlama7bParameters);
}

TEST(OutOfMemory, MomentsThatFitAloneCanStillBreakTheSecondStep) {
  const Estimate result = estimate(llama_7b_job({"plan.zero=3", "cluster.hbm=30 GiB"}));
  EXPECT_EQ(result.out_of_memory.value_or(OutOfMemory{}).step, 2);
}

TEST(OutOfMemory, EveryRemedyFitsWhenItIsTypedAndTheyComeFastestFirst) {
  for (const Settings& job : std::vector<Settings>{
           {}, {"plan.zero=3", "plan.micro_batch=8"}, {"plan.flash=false", "plan.zero=1"}, {"model=llama-2-70b"}}) {
    const std::vector<Remedy> remedies = find_remedies(llama_7b_job(job));
    ASSERT_FALSE(remedies.empty()) << describe(job);
    EXPECT_TRUE(std::ranges::is_sorted(remedies, {}, &Remedy::step_s));
    for (const Remedy& remedy : remedies) {
      const Estimate changed = estimate(llama_7b_job(job + remedy.settings));
      EXPECT_TRUE(changed.fits) << describe(job + remedy.settings);
      EXPECT_EQ(changed.step_s, remedy.step_s);
    }
  }
}

TEST(OutOfMemory, MoreCardsComeWithWhatThePlanNeedsToUseThem) {
  const auto first_remedy = [](const Settings& plan) {
    const Settings small_cards = {"cluster.hbm=8 GiB", "cluster.host_memory=1 GiB"};
    const Settings job = small_cards + Settings{"train.seq=512", "train.global_batch=8", "plan.zero=3"} + plan;
    const Scenario before = llama_7b_job(job);
    std::vector<Scenario> same_layout;
    for (const Remedy& remedy : find_remedies(before)) {
      Scenario after = llama_7b_job(job + remedy.settings);
      if (after.plan.tp == before.plan.tp && after.plan.pp == before.plan.pp) same_layout.push_back(std::move(after));
    }
    Scenario changed = same_layout.at(0);
    EXPECT_TRUE(estimate(changed).fits) << describe(plan);
    EXPECT_GT(changed.cluster.cards, 8) << describe(plan);
    return changed;
  };
  const Scenario interleaved = first_remedy({"plan.pp=4", "plan.vpp=2"});
  EXPECT_EQ(interleaved.train.global_batch, 4 * interleaved.replicas());
  const Scenario hybrid = first_remedy({"plan.shard_group=8"});
  EXPECT_EQ(hybrid.plan.shard_group, hybrid.cluster.cards);
}

}  // namespace
}  // namespace shardlab::testing
