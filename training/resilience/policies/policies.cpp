#include "training/resilience/policies/policies.h"

#include <fmt/core.h>

namespace shardlab {
namespace {

/// Whether a second try on the same incident can do what the first did not.
bool is_repeatable(Policy policy) { return policy != Policy::empty_cache && policy != Policy::expandable_segments; }

/// The other changes of plan need new processes: an environment variable, new groups or another layout of the state.
bool works_in_process(Policy policy) { return policy == Policy::shrink_micro_batch || policy == Policy::recompute; }

Burden burden_of(FaultInjector& faults, int earlier_tries) {
  Burden burden{.held_bytes = faults.memory().leaked_bytes(),
                .length_factor = faults.length_factor(),
                .earlier_tries = earlier_tries};
  for (const ActiveFault& active : faults.active()) {
    if (active.is(FaultKind::hbm_pressure)) burden.held_bytes += active.fault->bytes;
  }
  return burden;
}

bool rolls_back(Policy policy) {
  return policy == Policy::rollback || policy == Policy::rollback_skip_data || policy == Policy::restart ||
         policy == Policy::shrink;
}

}  // namespace

Policies::Policies(TrainingJob& job, FaultInjector& faults)
    : job_(job),
      faults_(faults),
      settings_(job.initial_scenario().recovery),
      restorer_(job, faults.memory()),
      escalations_{Escalation(settings_.on_oom, settings_.tries), Escalation(settings_.on_nan, settings_.tries),
                   Escalation(settings_.on_spike, settings_.tries), Escalation(settings_.on_card_loss, settings_.tries),
                   Escalation(settings_.on_hang, settings_.tries)} {}

void Policies::after_set_up() {
  const auto may_roll_back = [](const Escalation& each) { return std::ranges::any_of(each.policies(), rolls_back); };
  if (std::ranges::any_of(escalations_, may_roll_back) && !job_.checkpoints().keeps_in_memory())
    job_.checkpoints().keep_in_memory(job_.snapshot());
}

void Policies::before_step(StepRequest& request) {
  if (settings_.has_policies()) restorer_.remember_state();
  const TrainingProgress& progress = job_.progress();
  if (const int since = request.step - progress.rewarm_from; progress.rewarm_from > 0 && since > 0) {
    request.lr_factor *= std::min(1.0, static_cast<double>(since) / settings_.rewarm_steps);
  }
  if (progress.clips_tightly) request.clip_factor = settings_.clip_factor;
  request.applies_non_finite = would_ignore(Incident::non_finite);
}

void Policies::record_clean_step(int step) {
  for (Escalation& each : escalations_) each.record_clean_step(step);
}

PolicyHistory Policies::history() const {
  PolicyHistory history{.recoveries = recoveries_, .spares_used = spares_used_, .changed_job = changed_job_};
  std::ranges::transform(escalations_, history.escalations.begin(), &Escalation::history);
  return history;
}

void Policies::restore(const PolicyHistory& saved) {
  recoveries_ = saved.recoveries;
  spares_used_ = saved.spares_used;
  changed_job_ = saved.changed_job;
  for (std::size_t index = 0; index < kIncidents; ++index) escalations_.at(index).restore(saved.escalations.at(index));
}

std::optional<Response> Policies::respond(Incident incident, const Attempt& attempt) {
  Escalation& own = escalations_.at(static_cast<std::size_t>(incident));
  while (const std::optional<Policy> policy = own.current()) {
    // `ignore` never fails, so it uses up no tries.
    if (*policy == Policy::ignore) {
      job_.accept_step();
      return Response{*policy, "training goes on regardless"};
    }
    if (recoveries_ >= settings_.limit) break;
    if (std::optional<std::string> text = apply(*policy, incident, attempt)) {
      ++recoveries_;
      own.record_try(attempt.step, is_repeatable(*policy));
      return Response{*policy, std::move(*text)};
    }
    own.escalate();
  }
  return std::nullopt;
}

std::optional<std::string> Policies::apply(Policy policy, Incident incident, const Attempt& attempt) {
  const int earlier_tries = escalation(incident).tries_used();
  switch (policy) {
    case Policy::empty_cache:
      if (!job_.is_set_up()) return std::nullopt;
      restorer_.undo_attempt();
      faults_.memory().empty_caches(job_.memory());
      return "cached segments are released, and the step is tried again";
    case Policy::skip_batch:
      if (!job_.is_set_up()) return std::nullopt;
      restorer_.undo_attempt();
      return fmt::format("batch {} is left out", attempt.step + job_.progress().batches_skipped++);
    case Policy::skip:
    case Policy::tighten_clip:
    case Policy::lower_lr:
    case Policy::rewarm: return drop_update(policy, attempt);
    case Policy::rollback:
    case Policy::rollback_skip_data: return roll_back(policy, earlier_tries, attempt);
    case Policy::restart:
    case Policy::shrink: return restart(policy, incident);
    default: break;
  }
  std::optional<PlanChange> change = change_plan(policy, job_.scenario(), burden_of(faults_, earlier_tries));
  if (!change) return std::nullopt;
  restorer_.switch_plan(std::move(change->scenario), !works_in_process(policy));
  changed_job_.insert(policy);
  return std::move(change->text);
}

/// A real job sees the loss and the norm before it updates. Ours has updated already, and undoes it.
std::optional<std::string> Policies::drop_update(Policy policy, const Attempt& attempt) {
  if (policy == Policy::tighten_clip && job_.scenario().train.clip == 0) return std::nullopt;
  TrainingProgress& progress = job_.progress();
  if (attempt.report.outcome.applied) {
    restorer_.undo_attempt();
    ++progress.step;
  } else {
    job_.accept_step();
  }
  const std::string skipped = "the update is skipped";
  if (policy == Policy::tighten_clip) {
    progress.clips_tightly = true;
    return fmt::format("{}, and gradients are clipped at {:g} while any passes {:g}", skipped,
                       job_.scenario().train.clip * settings_.clip_factor, settings_.large_gradient);
  }
  if (policy == Policy::lower_lr) {
    progress.lr_factor *= settings_.lr_factor;
    return fmt::format("{}, and the learning rate is {:g} of the schedule's", skipped, progress.lr_factor);
  }
  if (policy != Policy::rewarm) return skipped;
  progress.rewarm_from = attempt.step;
  return fmt::format("{}, and the learning rate warms up again over {} steps", skipped, settings_.rewarm_steps);
}

std::optional<std::string> Policies::roll_back(Policy policy, std::size_t age, const Attempt& attempt) {
  const int64_t failed_batch = attempt.step + job_.progress().batches_skipped;
  if (!restorer_.roll_back(age)) return std::nullopt;
  TrainingProgress& progress = job_.progress();
  const std::string text = fmt::format("back to the checkpoint of step {}", progress.step);
  if (policy == Policy::rollback) return text;
  const int64_t first_skipped = progress.step + progress.batches_skipped + 1;
  progress.batches_skipped = failed_batch - progress.step;
  return fmt::format("{}, leaving out batches {} to {}", text, first_skipped, failed_batch);
}

std::optional<std::string> Policies::restart(Policy policy, Incident incident) {
  const bool needs_spare = policy == Policy::restart && incident == Incident::card_loss;
  if (needs_spare && spares_used_ >= settings_.spares) return std::nullopt;
  std::optional<PlanChange> change =
      PlanChange{job_.scenario(), needs_spare ? "a spare card joins" : "the job restarts"};
  if (policy == Policy::shrink) change = change_plan(policy, job_.scenario());
  if (!change || !restorer_.roll_back(0, std::move(change->scenario))) return std::nullopt;
  if (policy == Policy::shrink) changed_job_.insert(policy);
  spares_used_ += needs_spare ? 1 : 0;
  return fmt::format("{}, from the checkpoint of step {}", change->text, job_.progress().step);
}

}  // namespace shardlab
