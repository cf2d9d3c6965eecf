// Curves of what was really trained.
#pragma once

#include "app/report/html/page.h"

namespace shardlab::report {

inline Origin origin_of(const RunResult& result) { return result.miniature ? Origin::miniature : Origin::trained; }

/// "loss (nats, miniature)"
std::string trained_axis(const RunResult& result, const std::string& quantity, const std::string& unit = "");

/// The line breaks where the run goes back to an earlier step.
std::vector<Point> by_step(const RunResult& result, double StepRecord::*value);

/// Nothing is drawn for a single replica.
void add_replica_losses(Page& page, const std::string& title, const RunResult& result);

/// Loss, gradient norm and loss scale, with the events marked and listed.
void add_training_sections(Page& page, const Scenario& scenario, const RunResult& result);

}  // namespace shardlab::report
