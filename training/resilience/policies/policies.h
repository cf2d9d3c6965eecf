#pragma once

#include "training/resilience/faults/fault_injector.h"
#include "training/resilience/policies/escalation.h"
#include "training/resilience/policies/restorer.h"

namespace shardlab {

enum class Incident : std::uint8_t { out_of_memory, non_finite, spike, card_loss, hang };

/// What a policy did about a failed attempt.
struct Response {
  Policy policy = Policy::ignore;
  std::string text;
};

/// A run's lists of policies. Every process sees the same attempts, and so makes the same choice.
class Policies {
 public:
  Policies(TrainingJob& job, FaultInjector& faults);

  /// Keeps the job's first state, if a policy may return to it.
  void after_set_up();
  /// Keeps the state that the step starts from, and applies what earlier recoveries have changed.
  void before_step(StepOrders& orders);

  [[nodiscard]] bool covers(Incident incident) const { return !escalation(incident).empty(); }
  [[nodiscard]] bool would_ignore(Incident incident) const { return escalation(incident).current() == Policy::ignore; }

  /// Applies the first policy that has something left to try. Nothing if none has.
  std::optional<Response> respond(Incident incident, const Attempt& attempt);
  void record_clean_step(int step);

 private:
  [[nodiscard]] const Escalation& escalation(Incident incident) const {
    return escalations_.at(static_cast<std::size_t>(incident));
  }
  // Each returns what it did, or nothing if the policy has no more to give.
  std::optional<std::string> apply(Policy policy, Incident incident, const Attempt& attempt);
  std::optional<std::string> drop_update(Policy policy, const Attempt& attempt);
  std::optional<std::string> roll_back(Policy policy, std::size_t age, const Attempt& attempt);
  std::optional<std::string> restart(Policy policy, Incident incident);

  TrainingJob& job_;
  FaultInjector& faults_;
  const Recovery& settings_;
  Restorer restorer_;
  std::array<Escalation, 5> escalations_;  ///< by incident
  int recoveries_ = 0;
  int spares_used_ = 0;
};

}  // namespace shardlab
