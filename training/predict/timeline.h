#pragma once

#include "training/predict/links.h"

namespace shardlab {

struct StepTime {
  double step_s = 0;
  StepParts parts;
};

/// When a step ends, from one card of each stage: the others do the same work at the same time.
StepTime time_step(const Program& program, const Links& links, StepOutcome outcome = {});

}  // namespace shardlab
