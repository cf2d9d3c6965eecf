#include "scenario/plan_change.h"

namespace shardlab {

bool loading_follows_zero(const Scenario& scenario) {
  // DeepSpeed builds the model already sharded under ZeRO-3, where FSDP loads it as the job says at any stage.
  if (scenario.imported.contains("load.weights")) return !scenario.imported.contains("profile.memory.fp32_shards");
  return !scenario.stated.contains("load.weights") && scenario.framework.load_below_zero3;
}

void set_plan(Scenario& scenario, const Plan& plan) {
  if (loading_follows_zero(scenario) && (plan.zero == 3) != (scenario.plan.zero == 3)) {
    const bool is_profiles = !scenario.imported.contains("load.weights");
    const LoadMode whole = is_profiles ? *scenario.framework.load_below_zero3 : LoadMode::card;
    scenario.load.weights = plan.zero == 3 ? LoadMode::sharded : whole;
  }
  scenario.plan = plan;
  for (const PlanFollower& follower : scenario.plan_followers) follower.update(scenario);
}

}  // namespace shardlab
