#include "training/search/replays.h"

#include <atomic>
#include <numeric>

#include "training/compile/compile.h"
#include "training/predict/estimate.h"
#include "training/predict/memory_replay.h"

namespace shardlab::search {
namespace {

/// Stages share no memory, so a stage's replay is the same with the others idle.
Program with_others_idle(Program program, int stage) {
  for (int other = 0; other < std::ssize(program.stages); ++other) {
    if (other == stage) continue;
    program.stages[other].setup.clear();
    program.stages[other].step.clear();
  }
  return program;
}

/// One scenario's tasks: a replay for each stage that can be the fullest, and then its timeline.
class Check {
 public:
  void prepare(const Scenario& scenario) {
    scenario_ = &scenario;
    program_ = compile(scenario);
    stages_ = stages_to_replay(program_);
    memory_.resize(stages_.size());
  }

  [[nodiscard]] std::size_t tasks() const { return stages_.size() + 1; }

  void run(std::size_t task) {
    if (exhausted_) return;
    if (task == stages_.size()) {
      estimate_ = estimate_without_memory(*scenario_, program_, Links(program_, scenario_->cluster));
      return;
    }
    const Program alone = with_others_idle(program_, stages_[task]);
    MemoryReplay replay(alone, scenario_->cluster);
    if (replay.reach_steady_state()) exhausted_ = true;
    memory_[task] = replay.summary();
  }

  [[nodiscard]] std::optional<Estimate> result() const {
    if (exhausted_) return std::nullopt;
    Estimate estimate = estimate_;
    estimate.memory = std::accumulate(memory_.begin(), memory_.end(), memory_.front(), fuller);
    return estimate;
  }

 private:
  const Scenario* scenario_ = nullptr;
  Program program_;
  std::vector<int> stages_;
  std::vector<MemoryBytes> memory_;  ///< by replayed stage
  Estimate estimate_;
  std::atomic<bool> exhausted_ = false;
};

}  // namespace

std::vector<std::optional<Estimate>> estimate_those_that_fit(const std::vector<Scenario>& scenarios, Workers& workers) {
  std::vector<Check> checks(scenarios.size());
  workers.for_each(checks.size(), [&](std::size_t i) { checks[i].prepare(scenarios[i]); });
  std::vector<std::pair<Check*, std::size_t>> tasks;
  for (Check& check : checks) {
    for (std::size_t task = 0; task < check.tasks(); ++task) tasks.emplace_back(&check, task);
  }
  workers.for_each(tasks.size(), [&](std::size_t i) { tasks[i].first->run(tasks[i].second); });
  std::vector<std::optional<Estimate>> estimates;
  estimates.reserve(checks.size());
  for (const Check& check : checks) estimates.push_back(check.result());
  return estimates;
}

}  // namespace shardlab::search
