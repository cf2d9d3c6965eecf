#pragma once

#include <chrono>
#include <optional>
#include <thread>

#include "app/cli/support/stop_signals.h"

namespace shardlab::cli {

/// Holds a run back to a multiple of emulated time, counted from its first call. A host that is behind never waits.
class Pacer {
 public:
  explicit Pacer(double speed) : speed_(speed) {}

  void operator()(double clock_s) {
    if (!began_) began_ = Clock::now() - Seconds(clock_s / speed_);
    const auto due = *began_ + Seconds(clock_s / speed_);
    while (Clock::now() < due && !stop_was_asked())
      std::this_thread::sleep_for(std::min(Seconds(due - Clock::now()), Seconds(0.05)));
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;

  double speed_;
  std::optional<std::chrono::time_point<Clock, Seconds>> began_;
};

}  // namespace shardlab::cli
