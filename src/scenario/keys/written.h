#pragma once

#include "scenario/keys/keys.h"

namespace shardlab {

/// The key's value in the scenario as JSON, or nothing where it has none.
std::string json_of(const Key& key, const Scenario& scenario);

/// Null for a key that the user and their files left unset.
const WrittenKey* find_written(const Scenario& scenario, KeyName key);
/// Whether there is a value, and it is a path.
bool names_file(const WrittenKey* written);

/// Fills `stated`, `imported` and `written`. `defaults` are the keys whose value is only a framework's default.
void record_written(Scenario& scenario, const Settings& settings, const KeySet& defaults);

}  // namespace shardlab
