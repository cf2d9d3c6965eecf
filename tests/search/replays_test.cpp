// Stages replayed apart on several threads, against one replay of them all.
#include "training/search/replays.h"

#include <gtest/gtest.h>

#include <atomic>

#include "tests/support/jobs.h"
#include "training/compile/compile.h"
#include "training/predict/estimate.h"

namespace shardlab::search {
namespace {

using shardlab::testing::Settings;

auto figures(const Estimate& estimate) {
  const MemoryBytes& memory = estimate.memory;
  return std::tuple(estimate.step_s, estimate.sent.card_link, memory.budget, memory.weights, memory.activations,
                    memory.resident, memory.peak_allocated, memory.peak_reserved, memory.communicators, memory.host);
}

TEST(Replays, GiveTheFiguresOfAnEstimate) {
  const Settings job = {"model.from=llama-2-7b", "model.layers=8", "cluster.cards=4", "train.global_batch=8",
                        "train.seq=1024"};
  std::vector<Scenario> scenarios;
  for (Settings settings : {Settings{"plan.zero=3"}, Settings{"plan.pp=4", "plan.vpp=2"},
                            Settings{"plan.pp=4", "plan.stage_layers=[1,1,5,1]"},
                            Settings{"plan.pp=4", "plan.stage_layers=[1,1,1,5]", "cluster.hbm=16GiB"},
                            Settings{"plan.pp=2", "plan.zero=1", "plan.offload=[optimizer]"}}) {
    settings.insert(settings.end(), job.begin(), job.end());
    scenarios.push_back(load_for_search({}, settings));
  }
  Workers workers(3);
  const std::vector<std::optional<Estimate>> estimates = estimate_those_that_fit(scenarios, 0, workers);
  EXPECT_EQ(std::ranges::count(estimates, false, &std::optional<Estimate>::has_value), 1);
  for (std::size_t i = 0; i < scenarios.size(); ++i) {
    const Program program = compile(scenarios[i]);
    const Estimate whole = estimate_program(scenarios[i], program, Links(program, scenarios[i].cluster));
    ASSERT_EQ(estimates[i].has_value(), whole.fits) << i;
    EXPECT_EQ(figures(estimates[i].value_or(whole)), figures(whole)) << i;
  }
}

TEST(Workers, FinishEveryTaskAndThrowWhatTheFirstThrew) {
  for (const int threads : {1, 4}) {
    std::atomic<int> done = 0;
    const auto work = [&](std::size_t index) {
      ++done;
      if (index == 3) throw std::out_of_range("first");
      if (index > 3) throw std::runtime_error("later");
    };
    EXPECT_THROW(Workers(threads).for_each(20, work), std::out_of_range);
    EXPECT_EQ(done, 20);
  }
}

}  // namespace
}  // namespace shardlab::search
