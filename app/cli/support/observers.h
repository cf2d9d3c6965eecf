#pragma once

#include "app/cli/support/output_file.h"
#include "app/cli/support/run_display.h"
#include "app/monitor/monitor.h"
#include "app/report/json/metrics_lines.h"
#include "io/durable_file.h"

namespace shardlab::cli {

/// All that observes a run on rank 0: the display, and the metrics file and the monitor where they are asked for.
class Observers {
 public:
  /// Throws InputError for a file that cannot be written or a port that is taken.
  Observers(const Arguments& arguments, const Job& job);

  void attach(RunOptions& options);
  RunDisplay& display() { return display_; }

 private:
  void on_start(const Estimate& estimate, const std::optional<Miniature>& miniature);
  void open_metrics(const OutputFile& file);
  void on_attempt(const ObservedAttempt& attempt);

  RunDisplay display_;
  bool resumes_;
  bool is_miniature_ = false;
  std::optional<OutputFile> metrics_file_;
  report::MetricsFormat metrics_format_ = report::MetricsFormat::json_lines;
  std::optional<checkpoint::Descriptor> metrics_;
  std::optional<monitor::Monitor> monitor_;
};

}  // namespace shardlab::cli
