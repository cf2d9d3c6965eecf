#include "training/resilience/policies/policies.h"

#include <gtest/gtest.h>

#include "tests/support/jobs.h"
#include "training/compile/compile.h"
#include "training/predict/memory/least_memory.h"
#include "training/predict/remedies.h"

namespace shardlab::testing {
namespace {

// Below ZeRO-3 the Trainer loads all 135 GiB onto each card, so the way that it loads must change with the stage.
TEST(PlanChanges, CureTheLoadingThatARemedyCures) {
  for (const char* file : {"/examples/qwen2_72b_lora.yaml", "/configs/scenarios/qwen2-72b-lora.yaml"}) {
    const Scenario job = load_scenario({SHARDLAB_SOURCE_DIR + std::string(file)}, {"cluster.cards=16", "plan.zero=2"});
    ASSERT_FALSE(fits_cards(compile(job), job.cluster));
    EXPECT_EQ(find_remedies(job).at(0).settings, Settings{"plan.zero=3"});
    for (const Policy policy : {Policy::shard_more, Policy::replan}) {
      SCOPED_TRACE(fmt::format("{} {}", file, name_of(policy)));
      const Scenario changed = change_plan(policy, job).value().scenario;
      EXPECT_EQ(changed.plan.zero, 3);
      EXPECT_EQ(changed.load.weights, LoadMode::sharded);
      EXPECT_TRUE(fits_cards(compile(changed), changed.cluster));
    }
  }
}

}  // namespace
}  // namespace shardlab::testing
