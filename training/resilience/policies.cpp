#include "training/resilience/policies.h"

#include <fmt/core.h>

#include "training/resilience/policies/plan_changes.h"

namespace shardlab {
namespace {

/// Whether a second try on the same incident can do what the first did not.
bool is_repeatable(Policy policy) { return policy != Policy::empty_cache && policy != Policy::expandable_segments; }

/// The others need new processes: an environment variable, new groups or another layout of the state.
bool works_in_process(Policy policy) { return policy == Policy::shrink_micro_batch || policy == Policy::recompute; }

Burden burden_of(const Attempt& attempt, const LiveJob& job, int earlier_tries) {
  Burden burden{.held_bytes = job.leaked_bytes(), .earlier_tries = earlier_tries};
  for (const Strike& strike : attempt.strikes) {
    if (strike.is(FaultKind::hbm_pressure)) burden.held_bytes += strike.fault->bytes;
    if (strike.is(FaultKind::long_batch)) burden.length_factor = strike.fault->factor;
  }
  return burden;
}

std::optional<std::string> roll_back(Policy policy, std::size_t age, const Attempt& attempt, LiveJob& job) {
  const int64_t failed_batch = attempt.step + job.progress().batches_skipped;
  if (!job.roll_back(age)) return std::nullopt;
  Progress& progress = job.progress();
  const std::string text = fmt::format("back to the checkpoint of step {}", progress.step);
  if (policy == Policy::rollback) return text;
  const int64_t first_skipped = progress.step + progress.batches_skipped + 1;
  progress.batches_skipped = failed_batch - progress.step;
  return fmt::format("{}, leaving out batches {} to {}", text, first_skipped, failed_batch);
}

}  // namespace

Policies::Policies(const Recovery& settings)
    : settings_(settings),
      ladders_{Ladder(settings.on_oom, settings.tries), Ladder(settings.on_nan, settings.tries),
               Ladder(settings.on_spike, settings.tries), Ladder(settings.on_card_loss, settings.tries),
               Ladder(settings.on_hang, settings.tries)} {}

void Policies::record_clean_step(int step) {
  for (Ladder& each : ladders_) each.record_clean_step(step);
}

std::optional<Response> Policies::respond(Trouble trouble, const Attempt& attempt, LiveJob& job) {
  Ladder& own = ladders_.at(static_cast<std::size_t>(trouble));
  while (const std::optional<Policy> policy = own.current()) {
    // It never fails, so it uses up no tries.
    if (*policy == Policy::ignore) {
      job.accept_step();
      return Response{*policy, "training goes on regardless"};
    }
    if (recoveries_ == settings_.limit) break;
    if (std::optional<std::string> text = apply(*policy, trouble, attempt, job)) {
      ++recoveries_;
      own.record_try(attempt.step, is_repeatable(*policy));
      return Response{*policy, std::move(*text)};
    }
    own.pass_over();
  }
  return std::nullopt;
}

std::optional<std::string> Policies::apply(Policy policy, Trouble trouble, const Attempt& attempt, LiveJob& job) {
  const int earlier_tries = ladder(trouble).tries_used();
  switch (policy) {
    case Policy::empty_cache:
      if (!job.is_set_up()) return std::nullopt;
      job.undo_attempt();
      job.empty_caches();
      return "cached segments are released, and the step is tried again";
    case Policy::skip_batch:
      if (!job.is_set_up()) return std::nullopt;
      job.undo_attempt();
      return fmt::format("batch {} is left out", attempt.step + job.progress().batches_skipped++);
    case Policy::skip:
    case Policy::tighten_clip:
    case Policy::lower_lr:
    case Policy::rewarm: return drop_update(policy, attempt, job);
    case Policy::rollback:
    case Policy::rollback_skip_data: return roll_back(policy, earlier_tries, attempt, job);
    case Policy::restart:
    case Policy::shrink: return start_again(policy, trouble, job);
    default: break;
  }
  std::optional<PlanChange> change = change_plan(policy, job.full().scenario, burden_of(attempt, job, earlier_tries));
  if (!change) return std::nullopt;
  job.change(std::move(change->scenario), !works_in_process(policy));
  return std::move(change->text);
}

/// A real job sees the loss and the norm before it updates. Ours has updated already, and undoes it.
std::optional<std::string> Policies::drop_update(Policy policy, const Attempt& attempt, LiveJob& job) const {
  if (policy == Policy::tighten_clip && job.full().scenario.train.clip == 0) return std::nullopt;
  Progress& progress = job.progress();
  if (attempt.report.outcome.applied) {
    job.undo_attempt();
    ++progress.step;
  } else {
    job.accept_step();
  }
  const std::string skipped = "the update is skipped";
  if (policy == Policy::tighten_clip) {
    progress.clips_tightly = true;
    return fmt::format("{}, and gradients are clipped at {:g} while any passes {:g}", skipped,
                       job.full().scenario.train.clip * settings_.clip_factor, settings_.large_gradient);
  }
  if (policy == Policy::lower_lr) {
    progress.lr_factor *= settings_.lr_factor;
    return fmt::format("{}, and the learning rate is {:g} of the schedule's", skipped, progress.lr_factor);
  }
  if (policy != Policy::rewarm) return skipped;
  progress.rewarm_from = attempt.step;
  return fmt::format("{}, and the learning rate warms up again over {} steps", skipped, settings_.rewarm_steps);
}

std::optional<std::string> Policies::start_again(Policy policy, Trouble trouble, LiveJob& job) {
  const bool needs_spare = policy == Policy::restart && trouble == Trouble::card_loss;
  if (needs_spare && spares_used_ == settings_.spares) return std::nullopt;
  std::optional<PlanChange> change =
      PlanChange{job.full().scenario, needs_spare ? "a spare card joins" : "the job restarts"};
  if (policy == Policy::shrink) change = change_plan(policy, job.full().scenario);
  if (!change || !job.roll_back(0, std::move(change->scenario))) return std::nullopt;
  spares_used_ += needs_spare ? 1 : 0;
  return fmt::format("{}, from the checkpoint of step {}", change->text, job.progress().step);
}

}  // namespace shardlab
