#include "scenario/wider_layouts.h"

#include <algorithm>

#include "scenario/rules/launches.h"
#include "scenario/rules/plan_rules.h"

namespace shardlab {
namespace {

constexpr int kMostStages = 32;

/// `size` and its doublings, up to `most`.
std::vector<int> doublings(int size, int most) {
  std::vector<int> sizes = {size};
  while (2 * sizes.back() <= most) sizes.push_back(2 * sizes.back());
  return sizes;
}

}  // namespace

std::vector<Plan> wider_layouts(const Scenario& scenario) {
  const Plan& own = scenario.plan;
  Scenario trial = scenario;
  Plan& plan = trial.plan;
  std::vector<Plan> layouts;
  // A tensor group that leaves its node is never worth it.
  for (const int tp : doublings(own.tp, scenario.cluster.cards_per_node)) {
    for (const int pp : doublings(own.pp, kMostStages)) {
      if (tp == own.tp && pp == own.pp) continue;
      plan = own;
      plan.tp = tp;
      plan.pp = pp;
      if (pp != own.pp) plan.stage_layers.clear();
      plan.sp = own.sp || tp != own.tp;
      if (plan_fault(trial) || !adds_no_launch_fault(scenario, trial)) plan.sp = own.sp;
      if (!plan_fault(trial)) layouts.push_back(plan);
    }
  }
  std::ranges::stable_sort(layouts, {}, [](const Plan& each) { return std::pair(each.tp * each.pp, each.pp); });
  return layouts;
}

}  // namespace shardlab
