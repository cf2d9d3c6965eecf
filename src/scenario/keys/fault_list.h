// The value of the key `faults`.
#pragma once

#include "scenario/keys/keys.h"

namespace shardlab {

namespace fields {
Field faults();
}

/// Refuses a fault whose step, card or link the job does not have. It is no rule of `validate`, since a search and a
/// recovery change the cluster under the faults.
void check_faults(const Scenario& scenario, const Settings& written);

}  // namespace shardlab
