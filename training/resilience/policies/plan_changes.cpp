#include <fmt/core.h>

#include <cmath>

#include "training/edits/catalogue.h"
#include "training/resilience/policies/policies.h"
#include "training/search/planner.h"

namespace shardlab {
namespace {

/// To the winner of a search, if there is one. Each further try leaves more of the budget free, or it would find the
/// plan that has just failed.
Alternatives replan(Scenario job, const Burden& burden) {
  job.framework.is_named = true;  // a job that has started keeps its framework
  job.cluster.card.usable_hbm_bytes = std::max<int64_t>(1, job.cluster.card.usable_hbm_bytes - burden.held_bytes);
  job.train.seq *= static_cast<int64_t>(std::ceil(burden.length_factor));
  if (!job.model.arch.has_rope) job.model.positions = std::max(job.model.positions, job.train.seq);
  const search::Space space(std::move(job), {});
  search::Planner planner(space, std::min(0.9, 0.05 + 0.15 * burden.earlier_tries), 1);
  std::vector<search::Found> found = planner.fastest({});
  if (found.empty()) found = planner.fastest({.offloading = true});
  if (found.empty()) return {};
  const Plan& plan = found.front().plan;
  return {{.outcome =
               fmt::format("the plan is now tp {}, cp {}, pp {}, ZeRO-{}, micro-batch {}{}", plan.tp, plan.cp, plan.pp,
                           plan.zero, plan.micro_batch, plan.recompute == Recompute::none ? "" : ", with recompute"),
           .change_plan = [=](Plan& changed) { changed = plan; }}};
}

}  // namespace

std::optional<PlanChange> change_plan(Policy policy, const Scenario& scenario, const Burden& burden) {
  Scenario job = scenario;
  // The faults name cards that a smaller job may lack.
  job.faults.clear();
  for (const PlanEdit& edit : policy == Policy::replan ? replan(job, burden) : recovery_edits(job, policy)) {
    if (std::optional<Scenario> changed = try_edit(job, edit)) return PlanChange{std::move(*changed), edit.outcome};
  }
  return std::nullopt;
}

}  // namespace shardlab
