// What --report writes for each command.
#pragma once

#include "app/report/text/text.h"
#include "training/predict/picture/step_picture.h"

namespace shardlab::report {

std::string estimate_page(const Scenario& scenario, const Estimate& estimate, const StepPicture& picture);

/// The estimate and the picture are of the plan that the run began with. A live result has only its steps and events
/// so far, and its miniature.
std::string run_page(const Scenario& scenario, const Estimate& estimate, const StepPicture& picture,
                     const RunResult& result, bool is_live = false);

/// `picture` is of report.best().
std::string plan_page(const PlanResult& report, const StepPicture& picture);

/// `options` are those of the drill's own that it was run with.
std::string drill_page(const Scenario& scenario, const DrillReport& report, const StepPicture& picture,
                       const std::string& options);

std::string lesson_page(const LessonResult& result);

}  // namespace shardlab::report
