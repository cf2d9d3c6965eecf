#pragma once

#include <chrono>
#include <string>

#include "app/report/text/text.h"
#include "scenario/scenario.h"
#include "shardlab/job.h"

namespace shardlab::report {

/// What `run` prints before, during and after training.
class RunText {
 public:
  /// The scenario must outlive it.
  RunText(const Scenario& scenario, Estimate estimate, const std::optional<Miniature>& miniature);

  [[nodiscard]] std::string header(Verbosity verbosity = Verbosity::brief) const;
  /// Goes before the first step's line.
  [[nodiscard]] std::string column_titles() const;
  /// Steps and events must come in order: a step that is run again is marked, and the estimate's traffic
  /// is left out once an event has made it untrue.
  std::string step_line(const StepRecord& record);
  std::string event_line(const Event& event);
  /// The last two are what the run cost the machine that it really ran on.
  [[nodiscard]] std::string summary(const RunResult& result, int processes, double elapsed_s) const;

 private:
  [[nodiscard]] bool scales_loss() const { return scenario_->precision.loss_scale.rule != ScalerRule::none; }
  [[nodiscard]] std::string trained_lines(const RunResult& result) const;
  [[nodiscard]] std::string emulated_lines(const RunResult& result) const;

  const Scenario* scenario_;
  Estimate estimate_;
  std::optional<Miniature> miniature_;
  int furthest_step_ = 0;
  bool plan_changed_ = false;
};

/// "Completed 50 steps."
std::string outcome_line(const Scenario& scenario, const RunResult& result);
/// Whether a recovery changed the plan.
bool changes_plan(const RunResult& result);
/// Changes to the plan are checked only where no fault had a part in the failure.
bool tried_remedies(const Scenario& scenario, const OutOfMemory& failure);

/// One line with no newline, such as "[#####-----] 25/50 steps, about 4 s left on this host". After a resume or a
/// rollback, the steps run in `elapsed_s` differ from those done.
std::string progress_bar(int steps_done, int steps, int64_t steps_run, double elapsed_s);

/// A run's steps as Megatron-LM prints them, for tools that read its logs.
class MegatronLog {
 public:
  /// The time stamps run on the emulated clock from `began`.
  MegatronLog(std::chrono::system_clock::time_point began, bool has_timers) : began_(began), has_timers_(has_timers) {}

  /// The iteration line and, until two steps have been applied under a plan, each stage's memory line. For an attempt
  /// that failed, the lines that a real job would print.
  std::string lines(const ObservedAttempt& attempt);

 private:
  std::chrono::system_clock::time_point began_;
  bool has_timers_;
  bool is_set_up_anew_ = false;
  int steps_applied_ = 0;
};

std::string megatron_failure_lines(const ObservedAttempt& observed);

}  // namespace shardlab::report
