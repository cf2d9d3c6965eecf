// Runs a lesson's jobs as any user's would be run.
#pragma once

#include "collectives/transport/processes.h"
#include "scenario/scenario.h"
#include "shardlab/results.h"
#include "training/lessons/lesson.h"

namespace shardlab {

struct KeyChange {
  std::string key;
  std::string before;  ///< empty where the scenario leaves it out
  std::string after;
};

struct TaughtJob {
  std::string name;
  Scenario scenario;
  std::vector<KeyChange> changes;  ///< from the job before
  Estimate estimate;
  std::vector<RunResult> runs;  ///< one for each seed

  [[nodiscard]] const RunResult& run() const { return runs.front(); }
  /// What the detectors said, of the program and of the first run, and no fault or policy. Each kind comes once.
  [[nodiscard]] std::vector<Event> evidence() const;
};

/// A job that is only estimated, and the fewest nodes on which the same plan fits.
struct SizedJob {
  Scenario scenario;
  Estimate estimate;
  int fewest_cards = 0;
  Estimate on_fewest;
};

struct Taught {
  Lesson lesson;
  std::vector<TaughtJob> jobs;
  std::vector<SizedJob> sized;
};

/// All the processes call it together.
Taught teach(const Lesson& lesson, Processes& processes);

}  // namespace shardlab
