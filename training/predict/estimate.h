#pragma once

#include "scenario/scenario.h"
#include "training/predict/links.h"

namespace shardlab {

/// Where it does not fit, the report has no remedies yet.
Estimate estimate_program(const Scenario& scenario, const Program& program, const Links& links);

}  // namespace shardlab
