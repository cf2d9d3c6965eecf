// Detectors of a step that is wrong although nothing failed. None is told of the scenario's pitfalls.
#pragma once

#include "training/run/training_job.h"

namespace shardlab {

/// What rank 0 holds beside its cards, to check a small job's first gradient against one card's in fp32.
int64_t audit_host_bytes(const CompiledJob& trained);

/// Reports each kind of finding once. An event has no step yet, and its card is one of those that really train.
class Audit {
 public:
  Audit(TrainingJob& job, Processes& processes) : job_(job), processes_(processes) {}

  std::vector<Event> after_set_up(bool inspects);
  /// For a step whose gradient is finite.
  std::vector<Event> after_step(const Attempt& attempt);

  /// The relative distance of the first gradient from that of one card in fp32. None if it was not compared.
  [[nodiscard]] std::optional<double> gradient_error() const { return gradient_error_; }
  /// The kinds of finding that have been reported.
  std::set<std::string>& reported() { return reported_; }

 private:
  void report_once(const std::string& kind, std::string message, std::optional<int> card = std::nullopt);
  void compare_cards(const Attempt& attempt);
  void inspect(const Attempt& attempt);
  void compare_with_reference(const Attempt& attempt, const InspectionTotals& totals);

  TrainingJob& job_;
  Processes& processes_;
  std::set<std::string> reported_;
  std::vector<Event> events_;
  std::optional<double> gradient_error_;
};

}  // namespace shardlab
