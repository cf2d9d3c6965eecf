// Faults, policies, events and the clock, as `run` and `drill` show them.
#pragma once

#include <string>
#include <vector>

#include "scenario/scenario.h"
#include "shardlab/results.h"

namespace shardlab::report {

std::string fault_lines(const Scenario& scenario);
/// "on_nan [skip, rollback]" for each list, or "no policy".
std::vector<std::string> policy_items(const Recovery& recovery);

/// To stand between the lines of the steps.
std::string event_line(const Event& event);
/// "rollback" or "2 x rollback" for each kind, in the order first seen.
std::vector<std::string> event_counts(const std::vector<Event>& events);

std::string clock_lines(const RunClock& clock);
std::string gradient_lines(const std::vector<GradientStats>& gradients);

}  // namespace shardlab::report
