// What a job could find out about itself. No detector is told which faults are at work.
#pragma once

#include <deque>
#include <set>

#include "training/run/attempt.h"

namespace shardlab {

inline constexpr int kOverflowsWhenStuck = 3;

/// What the detectors remember of earlier steps.
struct DetectorHistory {
  std::set<std::string> ongoing;
  std::deque<int64_t> resident_bytes;
  std::deque<double> recent_norms;
  std::optional<double> first_norm;
  double last_clean_scale = 0;
  int overflows_at_floor = 0;
};

/// Each reports a condition in the step where it begins, and not again while it lasts. An event has no step yet.
class Detectors {
 public:
  explicit Detectors(DetectorHistory history = {}) : history_(std::move(history)) {}

  [[nodiscard]] const DetectorHistory& history() const { return history_; }

  /// Checks a finished step's memory, time, loss scale and gradient norm.
  std::vector<Event> check_step(const Recovery& settings, const Attempt& attempt);
  std::optional<Event> check_replicas(const std::optional<ReplicaMismatch>& mismatch);

  /// Counts a step. True at every few overflows in a row that no lower scale can answer.
  bool count_overflow_at_floor(const LossScale& settings, const StepRecord& record);
  [[nodiscard]] bool is_scale_stuck() const { return history_.overflows_at_floor >= kOverflowsWhenStuck; }

 private:
  void check_memory(const Recovery& settings, int step, const MemoryBytes& memory);
  void check_time(const TimedStep& timed);
  void check_scale(const StepRecord& record);
  void check_gradient_norm(double norm, bool has_pairs);
  /// True when `holds` is, and was not the last time.
  bool begins(const std::string& condition, bool holds);

  std::vector<Event> events_;
  DetectorHistory history_;
};

/// An event if the loss is far above the recent ones.
std::optional<Event> find_spike(const Scenario& scenario, const std::vector<double>& recent_losses, double loss);
void remember_loss(std::vector<double>& recent_losses, double loss);

/// "q, from linear in the layer forward (layer 2)"
std::string place_of(const Program& program, const ResultSite& spot);

/// A card that has gone past a collective in which another waits for it, and where the two are.
std::optional<Event> find_skipped_collective(const Program& program, const std::vector<Stall>& stalls);

/// "linear in the layer forward (layer 2), micro-batch 0, gave an infinity in q"
std::string describe(const Program& program, const NonFinite& first);

/// Who waits for whom, and where.
std::string describe(const std::vector<Stall>& stalls);

}  // namespace shardlab
