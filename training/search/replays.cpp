#include "training/search/replays.h"

#include <atomic>
#include <deque>
#include <mutex>

#include "training/compile/compile.h"
#include "training/predict/estimate.h"
#include "training/predict/memory/memory_replay.h"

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

/// MemoryReplay::reach_steady_state for one stage, a step at a time, so that three stages divide evenly over two cores.
class StageReplay {
 public:
  static constexpr int kSteps = 2;

  StageReplay(const Program& program, const Cluster& cluster, int stage)
      : program_(with_others_idle(program, stage)), replay_(program_, cluster) {}

  /// Runs the next step, unless this or another stage has run out of memory.
  void advance(std::atomic<bool>& exhausted) {
    const std::scoped_lock lock(mutex_);
    if (exhausted) return;
    const bool first = ++steps_ == 1;
    if ((first && replay_.set_up()) || replay_.run_step(steps_, {.first_applied = first})) exhausted = true;
  }

  [[nodiscard]] MemoryBytes summary() const { return replay_.summary(); }

 private:
  Program program_;
  MemoryReplay replay_;
  std::mutex mutex_;
  int steps_ = 0;
};

struct Check {
  Program program;
  std::deque<StageReplay> stages;
  std::atomic<bool> exhausted = false;
  std::optional<Estimate> estimate;
};

}  // namespace

std::vector<std::optional<Estimate>> estimate_those_that_fit(const std::vector<Scenario>& scenarios, Workers& workers) {
  std::vector<Check> checks(scenarios.size());
  workers.for_each(checks.size(), [&](std::size_t i) {
    const Program& program = checks[i].program = compile(scenarios[i]);
    for (const int stage : stages_to_replay(program))
      checks[i].stages.emplace_back(program, scenarios[i].cluster, stage);
  });

  std::vector<std::function<void()>> tasks;
  for (int step = 0; step < StageReplay::kSteps; ++step) {
    for (Check& check : checks) {
      for (StageReplay& stage : check.stages) tasks.emplace_back([&] { stage.advance(check.exhausted); });
    }
  }
  for (std::size_t i = 0; i < checks.size(); ++i) {
    tasks.emplace_back([&check = checks[i], &scenario = scenarios[i]] {
      if (check.exhausted) return;
      check.estimate = estimate_without_memory(scenario, check.program, Links(check.program, scenario.cluster));
    });
  }
  workers.for_each(tasks.size(), [&](std::size_t i) { tasks[i](); });

  std::vector<std::optional<Estimate>> estimates;
  for (const Check& check : checks) {
    std::optional<Estimate>& estimate = estimates.emplace_back(check.exhausted ? std::nullopt : check.estimate);
    if (!estimate) continue;
    estimate->memory = check.stages.front().summary();
    for (const StageReplay& stage : check.stages) estimate->memory = fuller(estimate->memory, stage.summary());
  }
  return estimates;
}

}  // namespace shardlab::search
