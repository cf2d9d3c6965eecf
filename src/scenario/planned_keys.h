// Keys of the scenario format whose features this version lacks. They are refused, never ignored.
#pragma once

#include "scenario/document.h"

namespace shardlab {

struct PlannedKey {
  std::string path;
  std::string feature;
  std::string neutral;  ///< the one value that asks for nothing, if there is one
};

const std::vector<PlannedKey>& planned_keys();

/// False for any other key. True for a planned key, or one inside it, that asks for nothing; otherwise refuses.
bool check_if_planned(const std::string& key, const Value& value);

}  // namespace shardlab
