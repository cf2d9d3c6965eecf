// The plans that a real framework can launch. Nothing is refused for it: an estimate carries a note.
#pragma once

#include <optional>
#include <string>

#include "scenario/document.h"
#include "scenario/scenario.h"

namespace shardlab {

/// Why the scenario's framework cannot launch its plan. Cheap enough to ask of every plan in a search.
std::optional<std::string> launch_fault(const Scenario& scenario);

/// How the job would load under another plan. Under the Trainer that follows the ZeRO stage, unless it is stated.
LoadMode load_mode_under(const Scenario& scenario, const Plan& plan);

/// A profile's `launches` section. Each list that it has replaces that list of `inherited`.
Launches read_launches(const Value& section, Launches inherited);

}  // namespace shardlab
