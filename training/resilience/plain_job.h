#pragma once

#include "scenario/scenario.h"

namespace shardlab {

/// The same model and data with nothing of the plan: what a port is checked against.
Scenario plainly(Scenario scenario);

}  // namespace shardlab
