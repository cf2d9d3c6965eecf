#pragma once

#include "scenario/keys/settings.h"
#include "scenario/scenario.h"

namespace shardlab {

/// Blames the one of `keys` that was written in the latest layer, or the first of those.
[[noreturn]] void blame(const Settings& written, const Names& keys, const std::string& reason);

/// Refuses a scenario whose keys contradict each other, naming the place in `written` that is to blame.
void check_rules(const Scenario& scenario, const Settings& written);

/// The part of that which needs no model.
void check_cluster(const Cluster& cluster, const Settings& written);

/// Checks the rules between keys again, for a scenario that code has changed. Throws InputError.
void validate(const Scenario& scenario);
bool is_valid(const Scenario& scenario);

}  // namespace shardlab
