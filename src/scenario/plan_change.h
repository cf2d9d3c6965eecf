// Gives a scenario another plan, and with it what follows from the plan.
#pragma once

#include "scenario/scenario.h"

namespace shardlab {

/// Whether the way that the job loads follows its ZeRO stage, as it does under the Trainer unless it is stated.
bool loading_follows_zero(const Scenario& scenario);

/// The scenario is then what loading its files with that plan would give.
void set_plan(Scenario& scenario, const Plan& plan);

}  // namespace shardlab
