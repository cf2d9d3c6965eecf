#pragma once

#include <algorithm>
#include <map>

#include "training/predict/time/stage_log.h"

namespace shardlab {

/// In the kernels of the passes.
inline double work_seconds(const StepParts& parts) { return parts.compute_s + parts.recompute_s; }

struct StepTime {
  double step_s = 0;
  StepParts parts;  ///< of the busiest stage
  std::vector<StepParts> stages;

  [[nodiscard]] int busiest_stage() const {
    return static_cast<int>(std::ranges::max_element(stages, {}, work_seconds) - stages.begin());
  }
};

/// When a step ends, from one card of each stage: the others do the same work at the same time. A stage in
/// `slow_stages` has a card whose kernels take that many times as long, and for which the others wait.
StepTime time_step(const Program& program, const Links& links, StepOutcome outcome = {},
                   const std::map<int, double>& slow_stages = {});

/// Times a healthy step, and fills in a log for each stage.
StepTime log_step(const Program& program, const Links& links, std::vector<StageLog>& logs);

}  // namespace shardlab
