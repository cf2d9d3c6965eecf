#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shardlab/errors.h"
#include "shardlab/results.h"

namespace shardlab {

struct Scenario;
class Processes;

struct RunOptions {
  /// The processes that share the cards. All of them call run() and get the same result. Null is this process alone.
  Processes* processes = nullptr;
  /// Called before the first step with the full-size estimate, and the miniature if one is trained.
  std::function<void(const Estimate&, const std::optional<Miniature>&)> on_start;
  std::function<void(const StepRecord&)> on_step;
  std::function<void(const Event&)> on_event;
  /// Asked after each step. Once it is true in any process, the run saves, if it has a directory, and stops.
  std::function<bool()> should_stop;
  bool resume = false;  ///< from the newest sound checkpoint in `checkpoint.dir`
};

/// A checked scenario.
class Job {
 public:
  /// `source` is a file, a shipped scenario's name, or empty. Each override is "key=value", and "ignore=NAME" is
  /// `--ignore NAME`. Throws InputError.
  static Job load(const std::string& source, const std::vector<std::string>& overrides = {});
  /// Merges any mix of scenarios, Hugging Face configs, DeepSpeed configs, launch scripts and Megatron logs.
  static Job load(const std::vector<std::string>& sources, const std::vector<std::string>& overrides = {});

  [[nodiscard]] Estimate estimate() const;
  [[nodiscard]] RunResult run(const RunOptions& options = {}) const;

  /// For shardlab's own rooms; the type is not part of the public API.
  [[nodiscard]] const Scenario& scenario() const { return *scenario_; }
  static Job of(std::shared_ptr<const Scenario> scenario) { return Job(std::move(scenario)); }

 private:
  explicit Job(std::shared_ptr<const Scenario> scenario) : scenario_(std::move(scenario)) {}

  std::shared_ptr<const Scenario> scenario_;
};

}  // namespace shardlab
