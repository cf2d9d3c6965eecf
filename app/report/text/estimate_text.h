#pragma once

#include <string>

#include "scenario/scenario.h"
#include "shardlab/results.h"

namespace shardlab::report {

inline constexpr int64_t kDefaultTrainingTokens = 1'000'000'000'000;

/// All that `estimate` prints, with the days to train on `tokens`.
std::string estimate_text(const Scenario& scenario, const Estimate& estimate, int64_t tokens = kDefaultTrainingTokens);

/// "Fits under mindspeed", with no full stop.
std::string verdict_of(const Scenario& scenario, const Estimate& estimate);

/// Its lines on each subject, which `run` prints too.
std::string speed_lines(const Estimate& estimate);
std::string memory_lines(const MemoryBytes& memory);
std::string host_memory_lines(const Cluster& cluster, const MemoryBytes& memory);
std::string traffic_lines(const SentBytes& sent);
/// A section of its own, or nothing.
std::string findings_text(const std::vector<Finding>& findings);

}  // namespace shardlab::report
