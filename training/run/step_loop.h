#pragma once

#include "shardlab/job.h"
#include "training/run/training_job.h"

namespace shardlab {

/// Decides what the loop does not: whether a step counts, and what follows from one that fails.
class Supervisor {
 public:
  virtual ~Supervisor() = default;

  virtual void before_step(StepRequest& request) = 0;
  /// Accepts the step, moves the job to another state or plan, or ends the run.
  virtual void judge(const Attempt& attempt) = 0;
  /// Why the job's state must not be saved, or null.
  virtual const char* why_state_is_dead() = 0;
  /// Once the attempt has been judged, and any checkpoint saved.
  virtual void after_attempt(const Attempt& attempt) = 0;
  /// Why a run that reached its last step, or was stopped, has diverged all the same. Null if it has not.
  virtual const char* why_run_is_dead() = 0;
  /// What a checkpoint must hold for a resumed run to be judged as this one would have been.
  virtual nlohmann::json history() = 0;
};

/// Sets the job up, and runs steps and saves checkpoints until the last step, a stop or a failure. It keeps the run's
/// result, and passes each part of it to the callbacks of the options as it comes.
class StepLoop {
 public:
  StepLoop(TrainingJob& job, Processes& processes, const RunOptions& options)
      : job_(job), processes_(processes), options_(options) {}

  void run(Supervisor& supervisor);

  // For the supervisor
  void record_step(const Attempt& attempt, bool drops_update);
  void log(int step, Event event);
  void log(int step, std::string kind, std::string message, std::optional<int> card = std::nullopt);
  /// Logs what the job has to say of its checkpoints.
  void log_notes(int step);
  [[nodiscard]] bool is_running() const { return result_.status == RunStatus::completed; }
  /// A status other than `completed` ends the run.
  RunResult& result() { return result_; }

 private:
  void start();
  Attempt attempt_next(Supervisor& supervisor);
  void save_if_due(Supervisor& supervisor, bool at_end);
  bool is_asked_to_stop();
  void finish(Supervisor& supervisor);

  TrainingJob& job_;
  Processes& processes_;
  const RunOptions& options_;
  RunResult result_;
};

}  // namespace shardlab
