// What --metrics streams: a line for each attempt at a step.
#pragma once

#include "training/resilience/detectors/card_readings.h"

namespace shardlab::report {

enum class MetricsFormat : std::uint8_t { json_lines, csv };

/// Empty for JSON Lines.
std::string metrics_header(MetricsFormat format);

/// Whether a line that lacks its line end has all its fields.
bool is_whole_metrics_line(MetricsFormat format, std::string_view line);

/// Empty for a set-up in which nothing happened.
std::string metrics_line(MetricsFormat format, const ObservedAttempt& attempt, bool is_miniature);

}  // namespace shardlab::report
