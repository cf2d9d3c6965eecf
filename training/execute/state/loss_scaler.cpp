#include "training/execute/state/loss_scaler.h"

#include <algorithm>

namespace shardlab {

LossScaler::LossScaler(const LossScale& settings, int zero_stage)
    : settings_(settings),
      raises_at_floor_(settings.rule == ScalerRule::deepspeed && zero_stage > 0),
      scale_(settings.rule == ScalerRule::none ? 1 : settings.initial) {
  if (settings.rule == ScalerRule::deepspeed && zero_stage == 0) settings_.hysteresis = 1;
  tolerance_ = settings_.hysteresis;
}

std::optional<ScalerState> LossScaler::state() const {
  return is_dynamic() ? std::optional(ScalerState{scale_, clean_steps_, tolerance_}) : std::nullopt;
}

void LossScaler::restore(const std::optional<ScalerState>& state) {
  if (!state || !is_dynamic()) return;
  scale_ = state->scale;
  clean_steps_ = state->clean_steps;
  tolerance_ = state->tolerance;
}

void LossScaler::record_step(bool overflowed) {
  if (!is_dynamic()) return;
  if (overflowed) {
    record_overflow();
  } else {
    record_clean_step();
  }
}

void LossScaler::record_overflow() {
  clean_steps_ = 0;
  if (tolerance_ > 1) {
    --tolerance_;
    return;
  }
  gave_up_ = raises_at_floor_ && scale_ <= settings_.min;
  scale_ = std::max(scale_ / 2, settings_.min);
}

void LossScaler::record_clean_step() {
  ++clean_steps_;
  if (settings_.consecutive_hysteresis) tolerance_ = settings_.hysteresis;
  // DeepSpeed counts its first window one step late.
  const int64_t counted = clean_steps_ - (settings_.rule == ScalerRule::deepspeed ? 1 : 0);
  if (counted == 0 || counted % settings_.window != 0) return;
  scale_ = std::min(scale_ * 2, settings_.max);
  tolerance_ = settings_.hysteresis;
}

}  // namespace shardlab
