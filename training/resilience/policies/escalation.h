#pragma once

#include <algorithm>

#include "scenario/resilience.h"

namespace shardlab {

/// How far one list of policies has escalated. An incident lasts until the run gets cleanly past the step where it
/// last failed, and the next one starts again at the first level.
class Escalation {
 public:
  Escalation(const std::vector<Policy>& policies, int tries) : policies_(policies), tries_(tries) {}

  [[nodiscard]] bool empty() const { return policies_.empty(); }
  [[nodiscard]] std::optional<Policy> current() const {
    return level_ < policies_.size() ? std::optional(policies_[level_]) : std::nullopt;
  }
  /// Of the current policy, in this incident.
  [[nodiscard]] int tries_used() const { return tries_used_; }

  void record_try(int step, bool is_repeatable) {
    failed_step_ = std::max(failed_step_, step);
    if (++tries_used_ == tries_ || !is_repeatable) escalate();
  }
  void escalate() {
    ++level_;
    tries_used_ = 0;
  }
  void record_clean_step(int step) {
    if (step < failed_step_) return;
    level_ = 0;
    tries_used_ = failed_step_ = 0;
  }

 private:
  std::vector<Policy> policies_;
  int tries_;
  std::size_t level_ = 0;
  int tries_used_ = 0;
  int failed_step_ = 0;
};

}  // namespace shardlab
