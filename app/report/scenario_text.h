#pragma once

#include <string>

#include "scenario/scenario.h"

namespace shardlab::report {

/// What was asked for: the model, the cards, the plan, and the defaults and notes that the answer rests on.
std::string scenario_text(const Scenario& scenario, int64_t parameters);

}  // namespace shardlab::report
