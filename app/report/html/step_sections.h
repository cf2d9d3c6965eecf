// The sections on one emulated step, and on the scenario, that every kind of page shares.
#pragma once

#include "app/report/html/page.h"

namespace shardlab::report {

/// "llama-2-7b on 8 x ascend-910b3"
std::string subject_of(const Scenario& scenario);

std::string bottleneck_of(const Estimate& estimate, const std::string& whose = "");
std::vector<Headline> estimate_headlines(const Estimate& estimate);

/// Memory, time and links.
void add_step_sections(Page& page, const Scenario& scenario, const StepPicture& picture);

/// A row of parts for each name.
Bars parts_chart(const std::string& title, const std::vector<std::string>& names, const std::vector<StepParts>& parts);
Plot memory_chart(const std::string& title, const StepPicture& picture);

/// `command` is what to run on the file, such as "estimate job.yaml".
void add_scenario_section(Page& page, const std::vector<std::string>& notes, const std::string& command,
                          const std::string& yaml);

}  // namespace shardlab::report
