// Detectors of a step that is wrong although nothing failed. None is told of the scenario's pitfalls.
#pragma once

#include "training/resilience/live_job.h"

namespace shardlab {

/// Each method returns what is newly worth saying. The step is filled in later.
class Audit {
 public:
  explicit Audit(Processes& processes) : processes_(processes) {}

  std::vector<Event> after_set_up(LiveJob& job, const Attempt& attempt);
  /// For a step whose gradient is finite.
  std::vector<Event> after_step(LiveJob& job, const Attempt& attempt);

  /// Of the run's first update, from that of one card in fp32. None if it was not compared.
  [[nodiscard]] std::optional<double> gradient_error() const { return gradient_error_; }

 private:
  void say(const std::string& kind, std::string message, std::optional<int> card = std::nullopt);
  void compare_cards(LiveJob& job, const Attempt& attempt);
  void inspect(LiveJob& job, const Attempt& attempt);
  void compare_with_plain_step(LiveJob& job, const Attempt& attempt, const InspectionTotals& totals);

  Processes& processes_;
  std::set<std::string> said_;
  std::vector<Event> news_;
  std::optional<double> gradient_error_;
};

}  // namespace shardlab
