// Estimating and running a job. docs/reference/api.md describes the API.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shardlab/errors.h"
#include "shardlab/results.h"

namespace shardlab {

// Not part of the public API
struct ObservedAttempt;
struct Scenario;
class Processes;

/// As `shardlab run --json` spells it.
constexpr std::string_view name_of(RunStatus status) {
  return std::array{"completed", "out_of_memory", "diverged", "hung", "lost_card", "stopped"}.at(
      static_cast<std::size_t>(status));
}
constexpr bool is_failure(RunStatus status) { return status != RunStatus::completed && status != RunStatus::stopped; }

struct RunOptions {
  /// The processes that share the cards. All of them call run() and get the same result. Null is this process alone.
  Processes* processes = nullptr;
  /// Called before the first step with the full-size estimate, and the miniature if one is trained.
  std::function<void(const Estimate&, const std::optional<Miniature>&)> on_start;
  std::function<void(const StepRecord&)> on_step;
  std::function<void(const Event&)> on_event;
  /// Asked after each step. Once it is true in any process, the run saves, if it has a directory, and stops.
  std::function<bool()> should_stop;
  /// Continues from the newest sound checkpoint in `checkpoint.dir`. Keys that are left unset take its values.
  bool resume = false;
  /// Called with the emulated time before anything at that time is reported. It may wait, to slow the run down.
  std::function<void(double clock_s)> pace;
  /// For shardlab's own monitor and logs: called after each attempt at a step, with readings of the cards.
  std::function<void(const ObservedAttempt&)> on_attempt;
};

/// A checked scenario.
class Job {
 public:
  /// `source` is a file, a shipped scenario's name, or empty. Each override is "key=value", and "ignore=NAME" is
  /// `--ignore NAME`. Throws InputError.
  static Job load(const std::string& source, const std::vector<std::string>& overrides = {});
  /// Merges any mix of scenarios, Hugging Face configs, DeepSpeed configs, launch scripts and Megatron logs.
  static Job load(const std::vector<std::string>& sources, const std::vector<std::string>& overrides = {});

  /// Warnings about the job as it was read.
  [[nodiscard]] std::vector<std::string> notes() const;
  /// A sentence for each setting of the user's files that the figures leave out.
  [[nodiscard]] std::vector<std::string> unmodelled() const;

  [[nodiscard]] Estimate estimate() const;
  /// Much quicker for a job that does not fit. It also lacks the findings about the failed allocation.
  [[nodiscard]] Estimate estimate_without_remedies() const;
  [[nodiscard]] RunResult run(const RunOptions& options = {}) const;

  /// The job that run() trains. With `resume` it is loaded again, with the checkpoint's values for unset keys. Where
  /// the samples' lengths are unknown and train.seq tokens do not fit, they are as long as fits, with a note.
  [[nodiscard]] Job for_run(bool resume = false) const;
  /// The "key=value" settings that for_run() took from the checkpoint, where they are not the defaults.
  [[nodiscard]] const std::vector<std::string>& restored_settings() const { return restored_settings_; }

  /// For shardlab's own rooms; the type is not part of the public API.
  [[nodiscard]] const Scenario& scenario() const { return *scenario_; }
  static Job of(Scenario scenario);

 private:
  Job() = default;

  std::shared_ptr<const Scenario> scenario_;
  std::function<Scenario(const std::vector<std::string>& more_overrides)> load_with_;
  std::optional<bool> prepared_to_resume_;  ///< the argument of the for_run() that made this job
  std::vector<std::string> restored_settings_;
};

}  // namespace shardlab
