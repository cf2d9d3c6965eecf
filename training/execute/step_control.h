#pragma once

#include <span>

#include "kernels/adamw.h"
#include "program/program.h"
#include "shardlab/results.h"
#include "training/execute/loss_scaler.h"

namespace shardlab {

/// For the update with this number, from 1. Skipped steps do not count. It rises evenly to the full rate at the last
/// step of the warm-up, and a decay would reach zero one step after the last.
double learning_rate(const Train& train, int64_t update);

enum class Verdict : std::uint8_t { applied, skipped, non_finite, scale_exhausted };

/// What the host of each card decides once a step. All decide alike, as they read the same totals.
class StepControl {
 public:
  explicit StepControl(const Scenario& scenario);

  /// `totals` has the columns that op.h names.
  void decide(std::span<const float> totals);

  [[nodiscard]] double loss_scale() const { return scaler_.scale(); }
  [[nodiscard]] double tokens_per_step() const { return static_cast<double>(train_.global_batch * train_.seq); }

  // Of the last decision
  [[nodiscard]] Verdict verdict() const { return verdict_; }
  [[nodiscard]] StepOutcome outcome() const { return {verdict_ == Verdict::applied, adamw_.count == 1}; }
  [[nodiscard]] const StepRecord& record() const { return record_; }
  [[nodiscard]] const kernels::AdamWStep& adamw() const { return adamw_; }

 private:
  const Train& train_;
  LossScaler scaler_;
  kernels::AdamWStep adamw_;
  Verdict verdict_ = Verdict::applied;
  StepRecord record_;
};

}  // namespace shardlab
