// The Trace Event Format of Chromium, which Perfetto and MindStudio Insight open. docs/watching.md says what is in it.
#pragma once

#include "training/predict/picture/step_picture.h"

namespace shardlab::report {

/// A run adds a process for its steps and events.
std::string trace_json(const Scenario& scenario, const StepPicture& picture, const RunResult* run = nullptr);

}  // namespace shardlab::report
