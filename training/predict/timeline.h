#pragma once

#include <map>

#include "training/predict/links.h"

namespace shardlab {

struct StepTime {
  double step_s = 0;
  StepParts parts;
  std::vector<double> work_s_by_stage;  ///< in the kernels of its passes
};

/// When a step ends, from one card of each stage: the others do the same work at the same time. A stage in
/// `slow_stages` has a card whose kernels take that many times as long, and for which the others wait.
StepTime time_step(const Program& program, const Links& links, StepOutcome outcome = {},
                   const std::map<int, double>& slow_stages = {});

}  // namespace shardlab
