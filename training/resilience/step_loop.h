#pragma once

#include <span>

#include "scenario/scenario.h"
#include "shardlab/job.h"

namespace shardlab {

struct ClusterReading;

/// An attempt at a step or at the set-up, once the detectors and policies have had their say.
struct WatchedAttempt {
  int step = 0;                        ///< 0 is a set-up, or the run's end
  const StepRecord* record = nullptr;  ///< null unless the step was finished
  std::span<const Event> events;       ///< since the last attempt
  double clock_s = 0;                  ///< emulated, with the waits that it has caused
  const ClusterReading& cards;
};

/// Onlookers, who change no result.
struct RunWatch {
  std::function<void(double clock_s)> pace;  ///< called before anything at that emulated time is told
  std::function<void(const WatchedAttempt&)> on_attempt;
};

/// Trains the scenario, or its miniature, until the last step, a stop, or a failure that no policy answers.
RunResult run_steps(const Scenario& scenario, Processes& processes, const RunOptions& options,
                    const RunWatch& watch = {});

}  // namespace shardlab
