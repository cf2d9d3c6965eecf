#pragma once

#include <chrono>
#include <cstdio>

#include "app/report/text/run_text.h"

namespace shardlab::cli {

enum class LogFormat : std::uint8_t { table, megatron };

/// Shows a run as it goes: a line for each step and event and, on a terminal, a progress bar below them.
class RunDisplay {
 public:
  /// The scenario must outlive it.
  RunDisplay(const Scenario& scenario, std::FILE* stream, LogFormat format);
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
  bool on_terminal_;
  bool bar_shown_ = false;
  bool titles_shown_ = false;
  int steps_done_ = 0;
  int64_t steps_run_ = 0;
  Clock::time_point began_ = Clock::now();
  std::optional<report::RunText> text_;
  std::optional<report::MegatronLog> megatron_;
};

}  // namespace shardlab::cli
