#pragma once

#include "scenario/keys/keys.h"

namespace shardlab {

namespace fields {
Field pitfalls();
}

/// Refuses a pitfall that would change nothing in this scenario.
void check_pitfalls(const Scenario& scenario, const Settings& written);

}  // namespace shardlab
