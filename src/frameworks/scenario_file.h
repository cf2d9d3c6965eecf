#pragma once

#include "scenario/scenario.h"

namespace shardlab::emitting {

/// What the user's files and options set, as a scenario that acts as they do. Comments give each key's source, and the
/// notes.
std::string written_yaml(const Scenario& scenario);
std::string written_json(const Scenario& scenario);

/// Likewise, but with the whole plan as it stands now.
std::string planned_yaml(const Scenario& scenario);
std::string planned_json(const Scenario& scenario);

}  // namespace shardlab::emitting
