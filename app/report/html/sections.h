// The sections and charts that several kinds of page share.
#pragma once

#include "app/report/html/page.h"
#include "app/report/html/pages.h"
#include "app/report/text/sections.h"

namespace shardlab::report {

// step_sections.cpp

/// "llama-2-7b on 8 x ascend-910b3"
std::string subject_of(const Scenario& scenario);

std::string bottleneck_of(const Estimate& estimate, const std::string& whose = "");
std::vector<Headline> estimate_headlines(const Estimate& estimate);

void add_unmodelled(Page& page, const Scenario& scenario);

/// A row of parts for each name.
Bars parts_chart(const std::string& title, const std::vector<std::string>& names, const std::vector<StepParts>& parts);
Plot memory_chart(const std::string& title, const StepPicture& picture);

/// What each page of a job ends with: a step's memory, time and links, and then the scenario. `command` is what to run
/// on its text, such as "estimate job.yaml".
void add_step_and_scenario(Page& page, const Scenario& scenario, const StepPicture& picture, const Names& notes,
                           const std::string& command, const std::string& yaml);

// training_charts.cpp

inline Origin origin_of(const RunResult& result) { return result.miniature ? Origin::miniature : Origin::trained; }

/// "loss (nats, miniature)"
std::string trained_axis(const RunResult& result, const std::string& quantity, const std::string& unit = "");

/// The line breaks where the run goes back to an earlier step.
std::vector<Point> by_step(const RunResult& result, double StepRecord::*value);

/// Nothing is drawn for a single replica.
std::vector<Point> by_step(const RunResult& result, std::optional<double> StepRecord::*value);

/// Of a few layers, in the last step. Nothing for a model without experts.
void add_expert_loads(Page& page, const std::string& title, const RunResult& result);

void add_replica_losses(Page& page, const std::string& title, const RunResult& result);

/// Loss, gradient norm and loss scale, with the events marked and listed.
void add_training_sections(Page& page, const Scenario& scenario, const RunResult& result);

}  // namespace shardlab::report
