// The documents of --json. Each ends with a newline, and writes a number that is not finite as null.
#pragma once

#include "app/report/text/text.h"

namespace shardlab::report {

std::string estimate_json(const Scenario& scenario, const Estimate& estimate, int64_t tokens = kDefaultTrainingTokens);
std::string run_json(const Scenario& scenario, const RunResult& result);
std::string plan_json(const PlanResult& report);
std::string drill_json(const Scenario& scenario, const DrillReport& report);
std::string calibration_json(const calibrate::Calibration& calibration, const Names& files, bool with_rows);
std::string lessons_json(const std::vector<Lesson>& lessons);
std::string lesson_json(const LessonResult& result);
std::string export_json(const ExportedModel& model, const std::string& out);
std::string kernel_json(const CardSpec& card, const microbench::KernelReport& report);
std::string collective_json(const Cluster& cluster, const microbench::CollectiveTable& sweep);
std::string link_matrix_json(const Cluster& cluster);
std::string error_json(const std::string& message, const InputPlace& place);
std::string presets_json(const std::vector<PresetGroup>& groups);

}  // namespace shardlab::report
