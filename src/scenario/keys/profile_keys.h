#pragma once

#include "scenario/keys/keys.h"

namespace shardlab {

/// `profile.memory.*` and `profile.time.*`: a row for each figure of framework.h.
std::vector<Key> profile_keys();

}  // namespace shardlab
