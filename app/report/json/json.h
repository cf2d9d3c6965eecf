// The documents of --json and --trace. Each ends with a newline, and writes a number that is not finite as null.
#pragma once

#include "app/report/text/text.h"
#include "training/predict/picture/step_picture.h"

namespace shardlab::report {

std::string estimate_json(const Scenario& scenario, const Estimate& estimate, int64_t tokens = kDefaultTrainingTokens);
std::string run_json(const Scenario& scenario, const RunResult& result);
std::string decode_json(const DecodeEstimate& estimate, const std::optional<DecodeCheck>& check);
std::string plan_json(const PlanResult& report);
std::string drill_json(const Scenario& scenario, const DrillReport& report);
std::string calibration_json(const calibrate::Calibration& calibration, const Names& files, bool with_rows);
std::string lessons_json(const std::vector<Lesson>& lessons);
std::string lesson_json(const LessonResult& result);
std::string program_json(const std::string& pass, const std::string& text);
std::string export_json(const ExportedModel& model, const std::string& out);
std::string kernel_json(const microbench::KernelRequest& request, const microbench::KernelReport& report);
std::string collective_json(const Cluster& cluster, const microbench::Sweep& sweep,
                            const std::vector<microbench::CollectiveRow>& sizes);
std::string link_matrix_json(const Cluster& cluster);
std::string error_json(const std::string& message, const InputPlace& place);
std::string presets_json(const Names& kinds);

/// The Trace Event Format of Chromium, which Perfetto and MindStudio Insight open. docs/reference/outputs.md says what
/// is in it. A run adds a process for its steps and events.
std::string trace_json(const Scenario& scenario, const StepPicture& picture, const RunResult* run = nullptr);

/// What --metrics streams: a line for each attempt at a step.
enum class MetricsFormat : std::uint8_t { json_lines, csv };

/// Empty for JSON Lines.
std::string metrics_header(MetricsFormat format);

/// Whether a line that lacks its line end has all its fields.
bool is_whole_metrics_line(MetricsFormat format, std::string_view line);

/// Empty for a set-up in which nothing happened.
std::string metrics_line(MetricsFormat format, const ObservedAttempt& attempt, bool is_miniature);

}  // namespace shardlab::report
