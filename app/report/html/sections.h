// The sections and charts that several kinds of page share.
#pragma once

#include "app/report/html/page.h"

namespace shardlab::report {

// step_sections.cpp

/// "llama-2-7b on 8 x ascend-910b3"
std::string subject_of(const Scenario& scenario);

std::string bottleneck_of(const Estimate& estimate, const std::string& whose = "");
std::vector<Headline> estimate_headlines(const Estimate& estimate);

void add_unmodelled(Page& page, const Scenario& scenario);

/// Memory, time and links.
void add_step_sections(Page& page, const Scenario& scenario, const StepPicture& picture);

/// A row of parts for each name.
Bars parts_chart(const std::string& title, const std::vector<std::string>& names, const std::vector<StepParts>& parts);
Plot memory_chart(const std::string& title, const StepPicture& picture);

/// `command` is what to run on the file, such as "estimate job.yaml".
void add_scenario_section(Page& page, const std::vector<std::string>& notes, const std::string& command,
                          const std::string& yaml);

// training_charts.cpp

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
