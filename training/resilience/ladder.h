#pragma once

#include <algorithm>

#include "scenario/resilience.h"

namespace shardlab {

/// How far one list of policies has got. An incident lasts until the run gets cleanly past the step where it last
/// struck; the next starts again from the top.
class Ladder {
 public:
  Ladder(const std::vector<Policy>& policies, int tries) : policies_(policies), tries_(tries) {}

  [[nodiscard]] bool empty() const { return policies_.empty(); }
  [[nodiscard]] std::optional<Policy> current() const {
    return rung_ < policies_.size() ? std::optional(policies_[rung_]) : std::nullopt;
  }
  /// Of the current policy, in this incident.
  [[nodiscard]] int tries_used() const { return used_; }

  void record_try(int step, bool is_repeatable) {
    step_ = std::max(step_, step);
    if (++used_ == tries_ || !is_repeatable) pass_over();
  }
  void pass_over() {
    ++rung_;
    used_ = 0;
  }
  void record_clean_step(int step) {
    if (step < step_) return;
    rung_ = 0;
    used_ = step_ = 0;
  }

 private:
  std::vector<Policy> policies_;
  int tries_;
  std::size_t rung_ = 0;
  int used_ = 0;
  int step_ = 0;
};

}  // namespace shardlab
