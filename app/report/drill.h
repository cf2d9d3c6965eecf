// What `drill` prints.
#pragma once

#include "app/report/text/layout.h"
#include "training/resilience/drill.h"
#include "training/resilience/goodput.h"

namespace shardlab::report {

struct DrillReport {
  Estimate estimate;
  std::optional<Drill> drill;
  std::optional<Projection> projection;
};

/// The scenario, its faults and its strategies, before anything runs.
std::string drill_header(const Scenario& scenario, const Estimate& estimate, bool runs, bool projects);
/// One line of progress.
std::string drill_run_line(const std::string& name, const DrillRun& run);
/// The titles, and then each strategy's score.
std::vector<Row> drill_rows(const Drill& drill);
inline constexpr const char* kDrillAlignment = "lrrrrrrl";
std::string drill_footnote(const Drill& drill);
std::string drill_text(const Drill& drill);
std::string projection_text(const Projection& projection, const Estimate& estimate);

/// The scenario's, with those that a projection relies on if there is one.
std::vector<AssumedDefault> defaults_behind_drill(const Scenario& scenario, bool runs, bool projects);

std::string drill_json(const Scenario& scenario, const DrillReport& report);

}  // namespace shardlab::report
