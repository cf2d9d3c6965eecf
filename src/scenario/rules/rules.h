#pragma once

#include "scenario/keys/settings.h"
#include "scenario/scenario.h"

namespace shardlab {

/// Refuses the value of the key that was written in the latest layer; of several such keys, the first.
[[noreturn]] void blame(const Settings& written, const KeyNames& keys, const std::string& reason);

/// Refuses a scenario whose keys contradict each other, naming the place in `written` that is to blame.
void check_rules(const Scenario& scenario, const Settings& written);

/// The rules that need no model.
void check_cluster(const Cluster& cluster, const Settings& written);

/// Checks the rules between keys again, for a scenario that code has changed. Throws InputError.
void validate(const Scenario& scenario);
bool is_valid(const Scenario& scenario);

}  // namespace shardlab
