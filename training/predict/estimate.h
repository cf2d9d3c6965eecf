#pragma once

#include "scenario/scenario.h"
#include "training/predict/links.h"

namespace shardlab {

/// For a caller that has replayed the memory itself. It says that the program fits.
Estimate estimate_without_memory(const Scenario& scenario, const Program& program, const Links& links);

/// Where it does not fit, the report has no remedies yet.
Estimate estimate_program(const Scenario& scenario, const Program& program, const Links& links);

}  // namespace shardlab
