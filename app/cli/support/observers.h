#pragma once

#include <chrono>

#include "app/cli/support/output_file.h"
#include "app/monitor/monitor.h"
#include "app/report/json/json.h"
#include "app/report/text/run_text.h"
#include "io/durable_file.h"

namespace shardlab::cli {

/// Shows a run as it goes: a line for each step and event and, on a terminal, a progress bar below them.
class RunDisplay {
 public:
  /// The scenario must outlive it.
  RunDisplay(const Scenario& scenario, std::FILE* stream, std::optional<report::MegatronLog> megatron,
             report::Verbosity verbosity);
  ~RunDisplay();

  void start(const Estimate& estimate, const std::optional<Miniature>& miniature);
  void step(const StepRecord& record);
  void event(const Event& event);
  /// Whether it takes attempt() in place of step() and event().
  [[nodiscard]] bool needs_attempts() const { return megatron_.has_value(); }
  void attempt(const ObservedAttempt& attempt);
  void finish(const RunResult& result, int processes);

 private:
  using Clock = std::chrono::steady_clock;

  void print_above_bar(const std::string& text);
  /// The titles of the columns, the first time.
  std::string titles();
  [[nodiscard]] double elapsed_s() const { return std::chrono::duration<double>(Clock::now() - began_).count(); }

  const Scenario* scenario_;
  std::FILE* stream_;
  report::Verbosity verbosity_;
  bool on_terminal_;
  bool bar_shown_ = false;
  bool titles_shown_ = false;
  int steps_done_ = 0;
  int64_t steps_run_ = 0;
  Clock::time_point began_ = Clock::now();
  std::optional<report::RunText> text_;
  std::optional<report::MegatronLog> megatron_;
};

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
