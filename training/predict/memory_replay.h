#pragma once

#include <map>

#include "training/predict/ledger.h"

namespace shardlab {

/// Runs a program's allocations and frees, with no tensors, on one card of each stage that can be the fullest.
class MemoryReplay {
 public:
  enum class Skipping { when_state_repeats, never };  ///< never also replays every stage

  MemoryReplay(const Program& program, const Cluster& cluster, Ledger::Limit limit = Ledger::Limit::budget,
               Skipping skipping = Skipping::when_state_repeats);

  /// After a failure, only summary() may be called.
  std::optional<Exhaustion> set_up();
  std::optional<Exhaustion> run_step(int step, StepOutcome outcome);
  /// The set-up and two applied steps, after which the moments exist and every pass has run beside them.
  std::optional<Exhaustion> reach_steady_state();

  /// Of the fullest card.
  [[nodiscard]] MemoryBytes summary() const;

 private:
  std::optional<Exhaustion> run_stages(std::vector<Action> Stage::*actions, int step, StepOutcome outcome);
  std::optional<Exhaustion> run(const std::vector<Action>& actions, StepOutcome outcome, Ledger& ledger) const;
  std::optional<Exhaustion> run(const Action& action, Ledger& ledger) const;

  const Program& program_;
  Skipping skipping_;
  std::map<int, Ledger> ledgers_;  ///< by stage
};

}  // namespace shardlab
