#pragma once

#include <algorithm>
#include <set>

#include "training/resilience/faults/fault_injector.h"
#include "training/resilience/policies/restorer.h"

namespace shardlab {

enum class Incident : std::uint8_t { out_of_memory, non_finite, spike, card_loss, hang };
inline constexpr std::size_t kIncidents = 5;

/// What a policy did about a failed attempt.
struct Response {
  Policy policy = Policy::ignore;
  std::string text;
};

struct PlanChange {
  Scenario scenario;
  std::string text;
};

/// What the failed step had to cope with, which a new plan must leave room for.
struct Burden {
  int64_t held_bytes = 0;
  double length_factor = 1;
  int earlier_tries = 0;
};

/// For the policies that change a job's scenario. All keep the global batch, and stay within what the framework can
/// launch. Nothing if the policy has nothing more to give.
std::optional<PlanChange> change_plan(Policy policy, const Scenario& scenario, const Burden& burden = {});

struct EscalationHistory {
  std::vector<Policy> policies;
  std::size_t level = 0;
  int tries_used = 0;
  int failed_step = 0;
};

struct PolicyHistory {
  int recoveries = 0;
  int spares_used = 0;
  std::array<EscalationHistory, kIncidents> escalations;
  std::set<Policy> changed_job;  ///< those that have changed the plan, the cluster or the dtype
};

/// How far one list of policies has escalated. An incident lasts until the run gets cleanly past the step where it
/// last failed, and the next one starts again at the first level.
class Escalation {
 public:
  Escalation(const std::vector<Policy>& policies, int tries) : policies_(policies), tries_(tries) {}

  [[nodiscard]] const std::vector<Policy>& policies() const { return policies_; }
  [[nodiscard]] std::optional<Policy> current() const {
    return level_ < policies_.size() ? std::optional(policies_[level_]) : std::nullopt;
  }
  /// Of the current policy, in this incident.
  [[nodiscard]] int tries_used() const { return tries_used_; }

  void record_try(int step, bool is_repeatable) {
    failed_step_ = std::max(failed_step_, step);
    if (++tries_used_ >= tries_ || !is_repeatable) escalate();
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

  [[nodiscard]] EscalationHistory history() const { return {policies_, level_, tries_used_, failed_step_}; }
  /// Another list of policies starts from its top.
  void restore(const EscalationHistory& saved) {
    if (saved.policies != policies_) return;
    level_ = saved.level;
    tries_used_ = saved.tries_used;
    failed_step_ = saved.failed_step;
  }

 private:
  std::vector<Policy> policies_;
  int tries_;
  std::size_t level_ = 0;
  int tries_used_ = 0;
  int failed_step_ = 0;
};

/// A run's lists of policies. Every process sees the same attempts, and so makes the same choice.
class Policies {
 public:
  Policies(TrainingJob& job, FaultInjector& faults);

  /// Keeps the job's first state, if a policy may return to it.
  void after_set_up();
  /// Keeps the state that the step starts from, and applies what earlier recoveries have changed.
  void before_step(StepRequest& request);

  [[nodiscard]] bool covers(Incident incident) const { return !escalation(incident).policies().empty(); }
  [[nodiscard]] bool would_ignore(Incident incident) const { return escalation(incident).current() == Policy::ignore; }

  /// Applies the first policy that has something left to try. Nothing if none has.
  std::optional<Response> respond(Incident incident, const Attempt& attempt);
  void record_clean_step(int step);

  [[nodiscard]] PolicyHistory history() const;
  void restore(const PolicyHistory& saved);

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
  std::array<Escalation, kIncidents> escalations_;  ///< by incident
  int recoveries_ = 0;
  int spares_used_ = 0;
  std::set<Policy> changed_job_;
};

}  // namespace shardlab
