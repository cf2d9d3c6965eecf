// Whether a plan can place its model on its cards. Nothing here throws, so a search can try many plans.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scenario/scenario.h"

namespace shardlab {

struct PlanFault {
  KeyNames keys;       ///< that disagree, the likeliest culprit first
  std::string reason;  ///< ends with the nearest valid values
};

/// What the sequence must be a multiple of. The ring gives each card an early and a late piece, to balance the mask.
int64_t seq_unit(const Plan& plan, int64_t cp, int64_t tp);

/// The first rule that the plan breaks. Each key must already be within its own range.
std::optional<PlanFault> plan_fault(const Scenario& scenario);

/// The settings that are valid but have nothing to act on, such as `sp` without tensor parallelism.
std::vector<std::string> idle_settings(const Scenario& scenario);

}  // namespace shardlab
