#include "training/resilience/history/recovered_job.h"

#include <fmt/format.h>

#include "core/lists.h"
#include "scenario/keys/keys.h"
#include "scenario/plan_change.h"
#include "scenario/rules/rules.h"
#include "training/resilience/policies/policies.h"

namespace shardlab {
namespace {

constexpr KeyPatterns kOfJob = "plan.* cluster.* load.* precision.* train.optimizer faults pitfalls";
constexpr KeyPatterns kOfLayout = "plan.* cluster.* load.weights";
constexpr KeyPatterns kOfPlan = "plan.* !plan.framework";
/// Beside the plan: what a recovery sets, and what may follow from its plan. The loss scale follows from the dtype.
constexpr KeyPatterns kOfClusterRecovered = "cluster.cards cluster.allocator load.weights";
constexpr KeyPatterns kOfPrecisionRecovered = "precision.* !precision.loss_scale* load.dtype";

KeyValues values_of_keys(const Scenario& scenario, const KeyPatterns& keys) {
  KeyValues values;
  for (const Key& key : scenario_keys()) {
    if (keys.contains(key.path)) values[key.path] = key.field.show(scenario);
  }
  return values;
}

/// In the order of the table. A key with no value is left as it is.
void set_keys(Scenario& scenario, const KeyValues& values, const KeyPatterns& keys) {
  for (const Key& key : scenario_keys()) {
    const auto found = values.find(key.path);
    if (!keys.contains(key.path) || found == values.end() || found->second.empty()) continue;
    key.field.set(scenario, Setting{parse_document(found->second, "the checkpoint", key.path)});
  }
}

Scenario with_recovered_layout(Scenario scenario, const KeyValues& recovered) {
  // From a plan with nothing set, since a recovery may also take a key's value away.
  KeyValues plan_keys = recovered;
  plan_keys.merge(values_of_keys(scenario, kOfPlan));
  Scenario planned = scenario;
  planned.plan = {};
  set_keys(planned, plan_keys, kOfPlan);
  set_plan(scenario, planned.plan);
  set_keys(scenario, recovered, kOfClusterRecovered);
  return scenario;
}

bool is_listed(const Recovery& recovery, Policy policy) {
  const std::array lists = {&recovery.on_oom, &recovery.on_nan, &recovery.on_spike, &recovery.on_card_loss,
                            &recovery.on_hang};
  return std::ranges::any_of(lists, [&](const auto* list) { return std::ranges::count(*list, policy) > 0; });
}

std::string describe_values(const KeyValues& values) {
  const auto shown = [](const auto& entry) {
    return fmt::format("{} is {}", entry.first, entry.second.empty() ? "unset" : entry.second);
  };
  return fmt::format("{}", fmt::join(mapped(values, shown), ", "));
}

}  // namespace

KeyValues keys_of_job(const Scenario& scenario) { return values_of_keys(scenario, kOfJob); }

KeyValues recovered_keys(const Scenario& given, const Scenario& recovered) {
  KeyValues changed;
  for (const KeyPatterns& keys : {kOfPlan, kOfClusterRecovered, kOfPrecisionRecovered}) {
    std::ranges::set_difference(values_of_keys(recovered, keys), values_of_keys(given, keys),
                                std::inserter(changed, changed.end()));
  }
  return changed;
}

bool has_values(const KeyValues& job, const KeyValues& values) {
  // A key that one of the two versions lacks makes no difference.
  return std::ranges::all_of(values, [&](const auto& entry) {
    const auto own = job.find(entry.first);
    return own == job.end() || own->second == entry.second;
  });
}

std::optional<Scenario> with_changes(const Scenario& scenario, const JobChanges& changes, std::set<Policy>& made_by,
                                     Names& notes) {
  const std::set<Policy> before = std::exchange(made_by, {});
  std::set<Policy> of_layout = before;
  of_layout.erase(Policy::switch_to_bf16);
  const auto is_still_listed = [&](Policy policy) { return is_listed(scenario.recovery, policy); };
  Scenario job = scenario;
  job.faults.clear();  // they name cards that a smaller job may lack
  if (before.contains(Policy::switch_to_bf16) && is_still_listed(Policy::switch_to_bf16)) {
    if (std::optional<PlanChange> change = change_plan(Policy::switch_to_bf16, job)) {
      job = std::move(change->scenario);
      made_by.insert(Policy::switch_to_bf16);
    }
  }
  if (!of_layout.empty() && std::ranges::all_of(of_layout, is_still_listed) &&
      has_values(values_of_keys(scenario, kOfLayout), changes.given)) {
    Scenario changed = with_recovered_layout(job, changes.recovered);
    if (made_by.size() + of_layout.size() == before.size() &&
        has_values(values_of_keys(scenario, kOfPrecisionRecovered), changes.given)) {
      set_keys(changed, changes.recovered, kOfPrecisionRecovered);
    }
    if (is_valid(changed)) {
      job = std::move(changed);
      made_by.merge(of_layout);
    }
  }
  const KeyValues kept = recovered_keys(scenario, job);
  if (!kept.empty()) notes.push_back("as recoveries left it, " + describe_values(kept));
  Names lapsed;
  for (const Policy policy : before) {
    if (!made_by.contains(policy)) lapsed.emplace_back(name_of(policy));
  }
  if (!lapsed.empty()) {
    notes.push_back(fmt::format("the job or its policies are not as they were, so what {} changed is not kept",
                                fmt::join(lapsed, " and ")));
  }
  return made_by.empty() ? std::nullopt : std::optional(std::move(job));
}

}  // namespace shardlab
