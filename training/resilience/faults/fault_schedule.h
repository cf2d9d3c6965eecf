#pragma once

#include "core/random.h"
#include "scenario/scenario.h"

namespace shardlab {

/// A fault at work in one attempt at a step.
struct ActiveFault {
  const Fault* fault = nullptr;
  int card = 0;        ///< of the full-size job
  bool is_new = true;  ///< it was not active in the attempt before

  [[nodiscard]] bool is(FaultKind kind) const { return fault->kind == kind; }
};

using ActiveFaults = std::vector<ActiveFault>;

/// When each fault is active. It depends on the seed and on the attempts so far, and never on the host.
class FaultSchedule {
 public:
  /// The scenario must outlive it.
  explicit FaultSchedule(const Scenario& scenario);

  /// The faults of the next attempt, which reads `batch`.
  ActiveFaults draw(int step, int64_t batch, int cards);
  /// The cards whose memory a fault may ever touch.
  [[nodiscard]] std::vector<int> cards_with_memory_faults(int cards) const;

 private:
  struct State {
    const Fault* fault = nullptr;
    RandomStream random;
    bool has_begun = false;
    int attempts_left = 0;  ///< of a fault that lasts
    int card = 0;
  };

  [[nodiscard]] bool is_due(const State& state, int step, int64_t batch) const;

  std::vector<State> states_;
  std::uint64_t attempts_ = 0;
};

/// What the fault does, for its event.
std::string describe(const Fault& fault);

}  // namespace shardlab
