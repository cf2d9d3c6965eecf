// The plans that a real framework can launch. Another is still estimated, and its verdict says so.
#pragma once

#include <optional>
#include <string>

#include "io/document.h"
#include "scenario/scenario.h"

namespace shardlab {

/// Why the scenario's framework cannot launch its plan. Cheap enough to ask of every plan in a search.
std::optional<std::string> launch_fault(const Scenario& scenario);

/// What the job asks for that a framework with these `launches` cannot do, such as "ZeRO-3".
std::optional<std::string> launch_obstacle(const Scenario& scenario, const Launches& launches);

/// Whether the framework can launch `changed`, or else could not launch `original` for the very same reason.
bool adds_no_launch_fault(const Scenario& original, const Scenario& changed);

/// A profile's `launches` section. Each list that it has replaces that list of `inherited`.
Launches read_launches(const Value& section, Launches inherited);

}  // namespace shardlab
