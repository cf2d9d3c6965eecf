#pragma once

#include "scenario/scenario.h"
#include "training/predict/links.h"

namespace shardlab {

/// For a caller that has replayed the memory itself. It says that the program fits.
Estimate estimate_without_memory(const Scenario& scenario, const Program& program, const Links& links);

/// If the job does not fit, the report has no remedies yet.
Estimate estimate_program(const Scenario& scenario, const Program& program, const Links& links);

/// The ranks of a node share what they read of the weights, through the page cache.
LoadPhase estimate_load(const Scenario& scenario, const Program& program, const Links& links);

/// None where the samples have one length. `step_s` is the program's own step time.
std::optional<RaggedBatches> estimate_raggedness(const Scenario& scenario, Program program, const Links& links,
                                                 double step_s);

}  // namespace shardlab
