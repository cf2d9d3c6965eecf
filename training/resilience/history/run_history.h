// What a checkpoint records of a supervised run, so that a resumed one meets the same faults and answers them alike.
#pragma once

#include "training/resilience/detectors/detectors.h"
#include "training/resilience/history/recovered_job.h"
#include "training/resilience/policies/policies.h"

namespace shardlab {

/// What the supervisor carries from one step to the next.
struct Suspicions {
  bool has_inspected = false;  ///< the audit has seen a finite gradient
  bool is_spiking = false;
  bool is_ignoring = false;
  bool failed_unscaled = false;  ///< the last gradient was not finite, and there is no scale to blame
};

struct RunHistory {
  JobChanges job;
  FaultHistory faults;
  PolicyHistory policies;

  // These hold only for a resume that is seamless.
  std::optional<MemoryJournal> memory;  ///< only of a job with faults or policies, since it takes time to replay
  DetectorHistory detectors;
  std::set<std::string> audit_findings;
  Suspicions suspicions;
};

nlohmann::json history_json(const RunHistory& history);
nlohmann::json history_json(const FaultHistory& faults);

/// Answers a Recall for the scenario, and leaves in `recalled` what the run should take up.
Resumption recall_history(const Scenario& scenario, const nlohmann::json& history, const nlohmann::json& failure,
                          RunHistory& recalled);

}  // namespace shardlab
