// The real framework that a job would run under, for a scenario that names none.
#pragma once

#include "io/document.h"
#include "scenario/scenario.h"

namespace shardlab {

/// Those that people train such a job with on its card, the likeliest first.
Names usual_frameworks(const Scenario& scenario);

/// Those that are taken only for a plan that none of the usual ones can launch.
Names fallback_frameworks(const Scenario& scenario);

/// The first of both lists that can launch the plan. If none can, the one that its method and ZeRO stage point to.
std::string usual_framework(const Scenario& scenario);

/// The shipped profile's counterpart on a card of the other vendor, or else the profile itself.
std::string framework_for_card(const std::string& profile, bool ascend);

/// Whether one profile is of Megatron's family and the other of the Trainer's.
bool are_unrelated(const std::string& profile, const std::string& other);

}  // namespace shardlab
