// A run's steps as Megatron-LM prints them, for tools that read its logs.
#pragma once

#include <chrono>

#include "training/resilience/step_loop.h"

namespace shardlab::report {

class MegatronLog {
 public:
  /// The time stamps run on the emulated clock from `began`.
  explicit MegatronLog(std::chrono::system_clock::time_point began) : began_(began) {}

  /// The iteration line and, until two steps have been applied under a plan, each stage's memory line.
  std::string lines(const WatchedAttempt& attempt);

 private:
  std::chrono::system_clock::time_point began_;
  int steps_applied_ = 0;
};

}  // namespace shardlab::report
