#pragma once

#include "training/compile/miniature.h"
#include "training/execute/executor.h"
#include "training/resilience/compiled.h"
#include "training/resilience/corruption.h"
#include "training/resilience/fault_schedule.h"

namespace shardlab {

/// The job itself, or its miniature of that size.
std::shared_ptr<const Compiled> job_to_train(const std::shared_ptr<const Compiled>& full,
                                             const std::optional<MiniatureSize>& miniature);

/// The cards that really train, from one set-up to the next: the job itself, or its miniature.
class Trainer {
 public:
  /// With no state, it starts from the initial weights.
  Trainer(std::shared_ptr<const Compiled> full, const std::optional<MiniatureSize>& miniature,
          std::optional<WholeState> state, Processes& processes);

  StepReport set_up();
  StepReport run_step(StepOrders orders, const Strikes& strikes);

  [[nodiscard]] const Compiled& compiled() const { return *trained_; }
  [[nodiscard]] std::optional<Miniature> miniature() const;
  [[nodiscard]] const TokenSource& tokens() const { return *tokens_; }
  Executor& executor() { return executor_; }

  /// The trained card that stands for a full-size one, and the first full-size card that a trained one stands for.
  [[nodiscard]] int counterpart(int card) const;
  [[nodiscard]] int original(int trained_card, const Strikes& strikes) const;

 private:
  std::shared_ptr<const Compiled> full_;
  std::shared_ptr<const Compiled> trained_;
  std::optional<WholeState> state_;
  std::unique_ptr<TokenSource> tokens_;
  Workload workload_;
  Corruption corruption_;
  Executor executor_;
};

}  // namespace shardlab
