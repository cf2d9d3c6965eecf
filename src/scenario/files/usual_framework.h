// The real framework that a job would run under, for a scenario that names none.
#pragma once

#include "io/document.h"
#include "scenario/scenario.h"

namespace shardlab {

/// Without its figures.
const Framework& shipped_framework(const std::string& name);

/// The profiles that people train such a job with on its card, the likeliest first.
Names usual_frameworks(const Scenario& scenario);

/// The profiles that are tried only for a plan that no usual one can launch.
Names fallback_frameworks(const Scenario& scenario);

/// The first of both lists that can launch the plan. If none can, the one that its method and ZeRO stage point to.
std::string usual_framework(const Scenario& scenario);

/// The name of the framework's counterpart on such a card, or its own if it runs there.
std::string framework_for_card(const Framework& framework, bool ascend);

/// Whether each belongs to a family, and not to the same one.
bool are_unrelated(const Framework& one, const Framework& other);

}  // namespace shardlab
