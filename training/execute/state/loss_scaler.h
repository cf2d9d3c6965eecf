#pragma once

#include "scenario/scenario.h"
#include "training/execute/state/training_state.h"

namespace shardlab {

/// The loss scale over the steps, by the rule of PyTorch's GradScaler, DeepSpeed or Megatron.
class LossScaler {
 public:
  /// DeepSpeed without ZeRO uses another optimizer wrapper, with a rule of its own.
  LossScaler(const LossScale& settings, int zero_stage);

  void record_step(bool overflowed);

  /// Nothing unless the scale is dynamic, and only a dynamic one takes a state.
  [[nodiscard]] std::optional<ScalerState> state() const;
  void restore(const std::optional<ScalerState>& state);

  [[nodiscard]] double scale() const { return scale_; }
  [[nodiscard]] bool skips_overflows() const { return settings_.rule != ScalerRule::none; }
  /// DeepSpeed's ZeRO ends the job when it would have to halve at the floor.
  [[nodiscard]] bool gave_up() const { return gave_up_; }

 private:
  [[nodiscard]] bool is_dynamic() const {
    return settings_.rule != ScalerRule::none && settings_.rule != ScalerRule::fixed;
  }
  void record_overflow();
  void record_clean_step();

  LossScale settings_;
  bool raises_at_floor_;
  double scale_;
  int64_t clean_steps_ = 0;  ///< since the last overflow
  int tolerance_;            ///< the hysteresis counter
  bool gave_up_ = false;
};

}  // namespace shardlab
