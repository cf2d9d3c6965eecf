#pragma once

#include "scenario/keys/keys.h"

namespace shardlab {

/// The rows of the key table for `checkpoint`, `faults`, `pitfalls`, `recovery` and `strategies`.
const std::vector<Key>& resilience_keys();

bool is_resilience_key(const std::string& path);

}  // namespace shardlab
