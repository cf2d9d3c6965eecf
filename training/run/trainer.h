#pragma once

#include "training/compile/miniature.h"
#include "training/execute/executor.h"
#include "training/run/compiled_job.h"

namespace shardlab {

/// The job itself, or its miniature of that size.
std::shared_ptr<const CompiledJob> job_to_train(const std::shared_ptr<const CompiledJob>& full,
                                                const std::optional<MiniatureSize>& miniature);

/// The cards that really train, from one set-up to the next: the job itself, or its miniature.
class Trainer {
 public:
  /// With no state, it starts from the initial weights.
  Trainer(std::shared_ptr<const CompiledJob> full, const std::optional<MiniatureSize>& miniature,
          std::optional<WholeState> state, Processes& processes, std::function<void(const OpContext&)> after_op);

  StepReport set_up();

  [[nodiscard]] const CompiledJob& compiled() const { return *trained_; }
  [[nodiscard]] std::optional<Miniature> miniature() const;
  [[nodiscard]] const TokenSource& tokens() const { return *tokens_; }
  Executor& executor() { return executor_; }

  /// The trained card that stands for a full-size one, and the first full-size card that a trained one stands for.
  [[nodiscard]] int trained_card(int full_size_card) const;
  [[nodiscard]] int full_size_card(int trained_card) const;

 private:
  std::shared_ptr<const CompiledJob> full_;
  std::shared_ptr<const CompiledJob> trained_;
  std::optional<WholeState> state_;
  std::unique_ptr<TokenSource> tokens_;
  Workload workload_;
  Executor executor_;
};

}  // namespace shardlab
