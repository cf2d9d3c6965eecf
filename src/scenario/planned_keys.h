// Keys of the scenario format whose features this version lacks. They are refused, never ignored.
#pragma once

#include "scenario/settings.h"

namespace shardlab {

struct PlannedKey {
  std::string path;
  std::string feature;
  std::string neutral;  ///< the one value that asks for nothing
};

const std::vector<PlannedKey>& planned_keys();

/// Refuses the first planned key that asks for something.
void refuse_planned_keys(const Settings& settings);

}  // namespace shardlab
