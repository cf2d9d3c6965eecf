// What --report writes for each command.
#pragma once

#include "app/report/drill.h"
#include "app/report/plan.h"
#include "training/predict/picture/step_picture.h"

namespace shardlab::report {

std::string estimate_page(const Scenario& scenario, const Estimate& estimate, const StepPicture& picture);

/// The estimate and the picture are of the plan that the run began with. A live result has only its steps and events
/// so far, and its miniature.
std::string run_page(const Scenario& scenario, const Estimate& estimate, const StepPicture& picture,
                     const RunResult& result, bool is_live = false);

/// The plan that fits and trains the most tokens a second, or else the nearest miss.
const PlannedJob& featured_plan(const PlanReport& report);
/// `picture` is of that plan.
std::string plan_page(const PlanReport& report, const StepPicture& picture);

/// `options` are those of the drill's own that it was run with.
std::string drill_page(const Scenario& scenario, const DrillReport& report, const StepPicture& picture,
                       const std::string& options);

}  // namespace shardlab::report
