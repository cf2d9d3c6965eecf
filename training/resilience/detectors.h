// What a job could find out about itself. No detector is told which faults are at work.
#pragma once

#include <deque>
#include <set>

#include "training/execute/executor.h"
#include "training/resilience/step_timer.h"

namespace shardlab {

inline constexpr int kOverflowsWhenStuck = 3;

/// Each method takes one step's readings and returns what is newly worth saying. The step is filled in later.
class Detectors {
 public:
  std::vector<Event> on_memory(const Recovery& settings, int step, const MemoryBytes& memory);
  std::vector<Event> on_time(const TimedStep& timed);
  std::optional<Event> on_replicas(const std::optional<ReplicaMismatch>& mismatch);

  /// For a step whose gradient is finite.
  std::optional<Event> on_gradient_norm(double norm);
  /// Overflows are usual while a scale first comes down, and singly after that.
  std::optional<Event> on_scale(const StepRecord& record);
  /// Whether this overflow is one of several in a row that no lower scale can answer.
  bool scale_is_stuck(const LossScale& settings, const StepRecord& record);
  /// Whether no clean step has come since it was.
  [[nodiscard]] bool scale_is_still_stuck() const;

  /// The processes have restarted, or the plan has changed.
  void forget() { *this = {}; }

 private:
  /// True when `holds` is, and was not the last time.
  bool begins(const std::string& finding, bool holds);

  std::set<std::string> standing_;
  std::deque<int64_t> resident_bytes_;
  std::deque<double> recent_norms_;
  double last_clean_scale_ = 0;
  int overflows_at_floor_ = 0;
};

/// An event if the loss is far above the recent ones.
std::optional<Event> find_spike(const Recovery& settings, const std::vector<double>& recent_losses, double loss);
void remember_loss(std::vector<double>& recent_losses, double loss);

/// "q, from linear in the layer forward (layer 2)"
std::string place_of(const Program& program, const Spot& spot);

/// A card that has gone past a collective in which another waits for it, and where the two are.
std::optional<Event> find_skipped_collective(const Program& program, const std::vector<Stall>& stalls);

/// "linear in the layer forward (layer 2), micro-batch 0, gave an infinity in q"
std::string describe(const Program& program, const NonFinite& first);

/// Who waits for whom, and where.
std::string describe(const std::vector<Stall>& stalls);

}  // namespace shardlab
