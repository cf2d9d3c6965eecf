// The policies that change a job's scenario. All keep the global batch, and stay within what the framework can launch.
#pragma once

#include "scenario/scenario.h"

namespace shardlab {

struct PlanChange {
  Scenario scenario;
  std::string text;
};

/// What the failed step had to cope with, which a new plan must leave room for.
struct Burden {
  int64_t held_bytes = 0;
  double length_factor = 1;
  int earlier_tries = 0;
};

/// Nothing if the policy has nothing more to give.
std::optional<PlanChange> change_plan(Policy policy, const Scenario& scenario, const Burden& burden = {});

}  // namespace shardlab
