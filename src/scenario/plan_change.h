// Gives a scenario another plan, and with it what follows from the plan.
#pragma once

#include "scenario/scenario.h"

namespace shardlab {

/// Whether load.weights changes with the ZeRO stage, as it does where another tool's files or the profile set it.
bool loading_follows_zero(const Scenario& scenario);

/// The scenario is then what loading its files with that plan would give.
void set_plan(Scenario& scenario, const Plan& plan);

}  // namespace shardlab
