#pragma once

#include "scenario/keys/keys.h"

namespace shardlab {

/// The rows of the key table for `model.vision`.
std::vector<Key> vision_keys();

/// The rows for what trains, how long the samples are, and how the weights are loaded.
std::vector<Key> fine_tuning_keys();

}  // namespace shardlab
