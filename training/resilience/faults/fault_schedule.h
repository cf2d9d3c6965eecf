#pragma once

#include "core/random.h"
#include "scenario/scenario.h"

namespace shardlab {

/// A fault at work in one attempt at a step.
struct ActiveFault {
  const Fault* fault = nullptr;
  int card = 0;        ///< of the full-size job
  bool is_new = true;  ///< it was not active in the attempt before
  int index = 0;       ///< among the scenario's faults

  [[nodiscard]] bool is(FaultKind kind) const { return fault->kind == kind; }
};

using ActiveFaults = std::vector<ActiveFault>;

/// How far one fault has got.
struct FaultProgress {
  std::string fault;  ///< as a scenario writes it
  bool has_begun = false;
  int attempts_left = 0;  ///< of a fault that lasts
  int card = 0;
};

struct FaultHistory {
  std::uint64_t attempts = 0;
  std::vector<FaultProgress> faults;
};

/// When each fault is active. It depends on the seed and on the attempts so far, and never on the host.
class FaultSchedule {
 public:
  /// The scenario must outlive it.
  explicit FaultSchedule(const Scenario& scenario);

  /// The faults of the next attempt, which reads `batch`.
  ActiveFaults draw(int step, int64_t batch, int cards);
  /// The cards whose memory a fault may ever touch.
  [[nodiscard]] std::vector<int> cards_with_memory_faults(int cards) const;
  [[nodiscard]] ActiveFault as_active(int index, int cards) const;
  [[nodiscard]] bool has_struck(FaultKind kind) const;

  [[nodiscard]] FaultHistory history() const;
  /// A fault that the history lacks has yet to strike.
  void restore(const FaultHistory& history);

 private:
  struct State : FaultProgress {
    const Fault* settings = nullptr;
    RandomStream random;
  };

  [[nodiscard]] bool is_due(const State& state, int step, int64_t batch) const;

  std::vector<State> states_;
  std::uint64_t attempts_ = 0;
};

bool takes_memory(FaultKind kind);

/// How many times longer than usual the samples are.
double length_factor_of(const ActiveFaults& faults);

/// What the fault does, for its event.
std::string describe(const Fault& fault);

}  // namespace shardlab
