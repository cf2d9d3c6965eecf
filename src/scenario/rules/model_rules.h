#pragma once

#include "scenario/rules/rules.h"

namespace shardlab {

/// Throws InputError unless the `model` keys describe layers that can be built.
void check_model(const Scenario& scenario, const Settings& written);

}  // namespace shardlab
