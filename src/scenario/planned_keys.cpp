#include "scenario/planned_keys.h"

#include <boost/algorithm/string/predicate.hpp>

#include "core/errors.h"

namespace shardlab {

const std::vector<PlannedKey>& planned_keys() {
  static const std::vector<PlannedKey> keys = {
      {"checkpoint", "saving checkpoints", "{}"},
      {"faults", "fault injection", "[]"},
      {"recovery", "recovery from faults", "{}"},
      {"strategies", "comparing recovery strategies", "{}"},
  };
  return keys;
}

void refuse_planned_keys(const Settings& settings) {
  for (const PlannedKey& planned : planned_keys()) {
    const Setting* value = settings.find(planned.path);
    if (value == nullptr) continue;
    if (boost::iequals(value->shown(), planned.neutral)) continue;
    value->reject(fmt::format("{} is not available in this version; remove {} or set it to {}", planned.feature,
                              planned.path, planned.neutral));
  }
}

}  // namespace shardlab
