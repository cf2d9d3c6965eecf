#pragma once

#include "scenario/keys/keys.h"

namespace shardlab {

/// The rows of the key table for `checkpoint`, `faults`, `pitfalls`, `recovery` and `strategies`.
const std::vector<Key>& resilience_keys();

bool is_resilience_key(const std::string& path);

Field fault_list();
/// Refuses a fault whose step, card or link the job does not have. It is no rule of `validate`, since a search and a
/// recovery change the cluster under the faults.
void check_faults(const Scenario& scenario, const Settings& written);

Field pitfall_list();
/// Refuses a pitfall that would change nothing in this scenario.
void check_pitfalls(const Scenario& scenario, const Settings& written);

}  // namespace shardlab
