#include "training/resilience/step_loop.h"
#include "training/predict/memory/sure_verdict.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/errors.h"
#include "core/units.h"
#include "training/predict/estimate.h"
#include "training/predict/findings/findings.h"
#include "training/resilience/audit.h"
#include "training/resilience/card_readings.h"
#include "training/resilience/detectors.h"
#include "training/resilience/policies.h"

namespace shardlab {
namespace {

constexpr std::ptrdiff_t kReplicasKept = 16;

bool names_a_card(const Strike& strike) {
  return !strike.is(FaultKind::bad_batch) && !strike.is(FaultKind::lr_spike) && !strike.is(FaultKind::slow_link) &&
         !strike.is(FaultKind::long_batch);
}

/// Attempts a step, lets the detectors judge it and the policies answer, and so on to the end.
class StepLoop {
 public:
  StepLoop(const Scenario& scenario, Processes& processes, const RunOptions& options, const RunWatch& watch)
      : scenario_(scenario),
        processes_(processes),
        options_(options),
        watch_(watch),
        job_(scenario, processes, options.resume, notes_),
        policies_(scenario.recovery) {}

  RunResult run() && {
    start();
    while (is_running() && (!job_.is_set_up() || job_.progress().step < scenario_.train.steps)) {
      const bool is_step = job_.is_set_up();
      const Attempt attempt = job_.attempt(policies_.would_ignore(Trouble::non_finite));
      if (watch_.on_attempt) cards_ = reader_.read(job_, attempt);
      pace();
      judge(attempt, is_step);
      const bool goes_on = is_running() && job_.is_set_up();
      if (goes_on) save(false);
      show(attempt.step);
      pace();
      if (goes_on && is_step && job_.progress().step < scenario_.train.steps && is_asked_to_stop()) {
        end(RunStatus::stopped, {job_.progress().step, "stopped", std::nullopt, "asked to stop"});
      }
    }
    finish();
    if (events_shown_ < result_.events.size()) show(0);
    return std::move(result_);
  }

 private:
  [[nodiscard]] bool is_running() const { return result_.status == RunStatus::completed; }
  [[nodiscard]] bool is_sound() const { return is_running() || result_.status == RunStatus::stopped; }

  void start() {
    const Compiled& full = job_.full();
    const Estimate estimate = estimate_program(full.scenario, full.program, full.links);
    require_sure_verdict(full.scenario, estimate);
    result_.findings = examine({full.scenario, full.program, full.links, estimate});
    result_.miniature = job_.trainer().miniature();
    if (result_.miniature) result_.sent = estimate.sent;
    result_.data_entropy_nats = job_.trainer().tokens().entropy_nats();
    if (options_.on_start) options_.on_start(estimate, result_.miniature);
    const int step = job_.progress().step;
    for (const std::string& note : notes_) tell({step, "note", std::nullopt, note});
    if (step > 0) tell({step, "resumed", std::nullopt, fmt::format("from the checkpoint of step {}", step)});
  }

  /// Why the state is not worth saving, or null.
  const char* fault_in_state() {
    if (job_.trainer().executor().has_dead_weights()) return "the weights have overflowed or are NaN";
    return dead_steps_ > 0 ? "the last step was not finite, and it was no ordinary overflow" : nullptr;
  }

  /// A scaler or a policy carries a dead run on to its last step, as in a real job. Null if it is alive.
  const char* cause_of_death() {
    if (const char* fault = fault_in_state()) return fault;
    if (is_running() && detectors_.scale_is_still_stuck()) return "the last steps all overflowed at the scale's floor";
    const bool is_poisoned =
        !result_.steps.empty() && !result_.steps.back().skipped && !std::isfinite(result_.steps.back().grad_norm);
    return is_poisoned ? "the last update was not finite" : nullptr;
  }

  /// Whether the step failed in a way that neither a lower loss scale nor chance explains.
  bool is_dead(const StepReport& report) {
    const bool fails_unscaled =
        !std::isfinite(report.record.grad_norm) && job_.full().scenario.precision.loss_scale.rule == ScalerRule::none;
    const bool fails_again = std::exchange(failed_unscaled_, fails_unscaled) && fails_unscaled;
    if (fails_again || !std::isfinite(report.record.loss)) return true;
    // A card that saturates gives a finite loss whatever happened, and only its flag tells.
    return report.record.skipped && report.first_saturation && job_.trainer().executor().saturated_going_forward();
  }

  void finish() {
    if (is_sound()) {
      if (const char* cause = cause_of_death()) {
        end(RunStatus::diverged, {job_.progress().step, "diverged", std::nullopt, cause});
      } else {
        save(true);
      }
    }
    if (result_.status != RunStatus::diverged && dead_steps_ == 0) job_.trust_checkpoint();
    result_.clock = job_.clock();
    // After a step that the full-size job never finished, a miniature's weights stand for nothing.
    const bool ran_out_for_real = result_.out_of_memory && !result_.miniature;
    if (job_.is_set_up() && (is_sound() || result_.status == RunStatus::diverged || ran_out_for_real)) {
      result_.weights_digest = job_.trainer().executor().weights_digest();
    }
  }

  void judge(const Attempt& attempt, bool is_step) {
    for (const Strike& strike : attempt.strikes) {
      if (!strike.is_new) continue;
      const bool misses =
          job_.trainer().executor().is_out_of_reach(strike.fault->kind, job_.trainer().counterpart(strike.card));
      tell({attempt.step, std::string(name_of(strike.fault->kind)),
            names_a_card(strike) ? std::optional(strike.card) : std::nullopt,
            misses ? "no effect: this card trains no layer's weights; name another card" : describe(strike)});
    }
    result_.memory = attempt.report.memory;
    if (attempt.report.failed_allocation) return on_out_of_memory(attempt, *attempt.report.failed_allocation);
    if (attempt.report.is_stalled) return on_stall(attempt);
    if (is_step) return on_finished_step(attempt);
    for (const Event& event : audit_.after_set_up(job_, attempt)) tell(job_.progress().step, event);
  }

  void on_out_of_memory(const Attempt& attempt, const FailedAllocation& failed_allocation) {
    OutOfMemory failure = describe(job_.full().program, failed_allocation);
    tell({attempt.step, "out_of_memory", failure.card,
          fmt::format("no room for {} of {}, for {}", format_bytes(failure.requested_bytes), failure.tensor,
                      failure.op)});
    if (recover(Trouble::out_of_memory, attempt, RunStatus::out_of_memory)) return;
    // Remedies are checked on a healthy job, which says nothing of one that a fault has pushed over.
    if (attempt.strikes.empty()) failure.remedies = remedies_despite_pitfalls(job_.full().scenario);
    std::ranges::copy(examine(failure), std::back_inserter(result_.findings));
    result_.out_of_memory = std::move(failure);
  }

  void on_stall(const Attempt& attempt) {
    const std::vector<Stall> stalls = job_.trainer().executor().stalls();
    const auto silent = std::ranges::find_if(stalls, &Stall::is_silent);
    std::optional<Event> skipped = find_skipped_collective(job_.trainer().compiled().program, stalls);
    ensure(silent != stalls.end() || skipped, "the cards wait for each other in step {}: {}", attempt.step,
           describe(stalls));
    // A card that has vanished does not answer the launcher either.
    const bool is_lost =
        std::ranges::any_of(attempt.strikes, [](const Strike& s) { return s.is(FaultKind::card_loss); });
    const bool renumbered = job_.trainer().compiled().scenario.cluster.cards != job_.full().scenario.cluster.cards;
    const int card =
        job_.trainer().original(silent != stalls.end() ? silent->card : skipped->card.value_or(0), attempt.strikes);
    job_.wait(scenario_.recovery.timeout_s);
    if (silent == stalls.end()) tell({attempt.step, skipped->kind, card, skipped->message});
    tell({attempt.step, is_lost ? "lost_card" : "hung", card,
          fmt::format("silent for the {} time-out; {}{}", format_seconds(scenario_.recovery.timeout_s),
                      renumbered ? "in the miniature, " : "", describe(stalls))});
    recover(is_lost ? Trouble::card_loss : Trouble::hang, attempt, is_lost ? RunStatus::lost_card : RunStatus::hung);
  }

  void on_finished_step(const Attempt& attempt) {
    const StepReport& report = attempt.report;
    const bool is_finite = std::isfinite(report.record.grad_norm);
    const std::optional<Event> spike =
        is_finite ? find_spike(scenario_.recovery, job_.progress().recent_losses, report.record.loss) : std::nullopt;
    const bool answers_spike = spike && policies_.covers(Trouble::spike);
    record(attempt, answers_spike && !policies_.would_ignore(Trouble::spike));
    run_detectors(attempt);
    dead_steps_ = is_dead(report) ? dead_steps_ + 1 : 0;
    if (dead_steps_ == 0 && (is_finite || report.verdict == Verdict::skipped)) job_.trust_checkpoint();
    if (!is_finite) return on_non_finite(attempt);
    detectors_.scale_is_stuck(job_.full().scenario.precision.loss_scale, report.record);
    if (spike && !std::exchange(is_spiking_, true)) tell(attempt.step, *spike);
    if (!spike || answers_spike) is_spiking_ = false;
    if (answers_spike) {
      if (policies_.would_ignore(Trouble::spike)) remember_loss(job_.progress().recent_losses, report.record.loss);
      recover(Trouble::spike, attempt, RunStatus::diverged);
      return;
    }
    remember_loss(job_.progress().recent_losses, report.record.loss);
    job_.accept_step();
    policies_.record_clean_step(attempt.step);
    is_ignoring_ = false;
  }

  void record(const Attempt& attempt, bool drops_update) {
    const StepReport& report = attempt.report;
    result_.steps.push_back(report.record);
    const std::vector<double>& losses = job_.trainer().executor().replica_losses();
    result_.replica_losses.emplace_back(losses.begin(), losses.begin() + std::min(kReplicasKept, std::ssize(losses)));
    result_.steps.back().skipped |= drops_update;
    if (!result_.miniature) result_.sent = report.sent;
    if (const auto routings = static_cast<double>(report.routing.routings); routings > 0) {
      result_.routing = {report.routing.experts / routings, report.routing.cards / routings};
    }
    if (options_.on_step) options_.on_step(result_.steps.back());
  }

  void run_detectors(const Attempt& attempt) {
    for (const Event& event : detectors_.on_memory(scenario_.recovery, attempt.step, attempt.report.memory)) {
      tell(attempt.step, event);
    }
    for (const Event& event : detectors_.on_time(attempt.timed)) tell(attempt.step, event);
    if (const std::optional<Event> event = detectors_.on_scale(attempt.report.record)) tell(attempt.step, *event);
    if (const double norm = attempt.report.record.grad_norm; std::isfinite(norm)) {
      if (const std::optional<Event> event = detectors_.on_gradient_norm(norm)) tell(attempt.step, *event);
      for (const Event& event : audit_.after_step(job_, attempt)) tell(attempt.step, event);
      result_.gradient_error = audit_.gradient_error();
    }
    if (!job_.full().scenario.recovery.detect.value_or(false)) return;
    Executor& executor = job_.trainer().executor();
    if (std::optional<Event> event = detectors_.on_replicas(executor.find_replica_mismatch())) {
      event->card = job_.trainer().original(event->card.value_or(0), attempt.strikes);
      tell(attempt.step, *event);
    }
    result_.gradients = executor.gradient_stats();
    const auto is_large = [&](const GradientStats& unit) { return unit.largest > scenario_.recovery.large_gradient; };
    if (std::ranges::none_of(result_.gradients, is_large)) job_.progress().clips_tightly = false;
  }

  void on_non_finite(const Attempt& attempt) {
    const StepReport& report = attempt.report;
    const LossScale& scale = job_.full().scenario.precision.loss_scale;
    const std::optional<NonFinite>& first = report.first_non_finite;
    // A lower scale cures an infinity in the backward pass, and nothing else.
    const bool is_overflow =
        scale.rule != ScalerRule::none && (!first || (!first->is_nan && first->phase != Phase::forward));
    if (first && !is_overflow && !is_ignoring_) {
      tell({attempt.step, "non_finite", job_.trainer().original(first->card, attempt.strikes),
            describe(job_.trainer().compiled().program, *first)});
    }
    if (report.verdict != Verdict::skipped) {
      if (!recover(Trouble::non_finite, attempt, RunStatus::diverged)) tell_divergence(attempt);
      return;
    }
    tell({attempt.step, "overflow", std::nullopt,
          fmt::format("a gradient overflowed: step skipped, loss scale now {}", report.record.loss_scale)});
    const bool is_stuck = detectors_.scale_is_stuck(scale, report.record);
    if (is_stuck) {
      tell({attempt.step, "scale_at_floor", std::nullopt,
            fmt::format("steps keep overflowing at scale {}, and no lower one will help", report.record.loss_scale)});
    }
    if (policies_.covers(Trouble::non_finite) && (is_stuck || !is_overflow)) {
      recover(Trouble::non_finite, attempt, RunStatus::diverged);
    } else if (is_stuck && dead_steps_ >= kOverflowsWhenStuck) {
      end(RunStatus::diverged,
          {attempt.step, "diverged", std::nullopt,
           fmt::format("the forward pass has not been finite for {} steps, which no loss scale cures", dead_steps_)});
    } else {
      job_.accept_step();
    }
  }

  void tell_divergence(const Attempt& attempt) {
    const StepReport& report = attempt.report;
    const std::string hint =
        job_.full().scenario.recovery.detect.value_or(false)
            ? ""
            : "; try a lower train.lr or a warm-up, and recovery.detect=true to see where it starts";
    tell({attempt.step, "diverged", std::nullopt,
          report.verdict == Verdict::scale_exhausted
              ? fmt::format("gradients overflow at the lowest loss scale, {}, where DeepSpeed stops",
                            report.record.loss_scale)
              : "a gradient is not finite" + hint});
  }

  /// Ends the run with that status if no policy answers.
  bool recover(Trouble trouble, const Attempt& attempt, RunStatus otherwise) {
    const std::shared_ptr<const Compiled> before = job_.shared_full();
    const std::optional<Response> response = policies_.respond(trouble, attempt, job_);
    if (!response) {
      result_.status = otherwise;
      if (policies_.covers(trouble))
        tell({attempt.step, "gave_up", std::nullopt, "no policy has anything left to try"});
      return false;
    }
    const bool ignores = response->policy == Policy::ignore;
    if (!std::exchange(is_ignoring_, ignores) || !ignores) {
      tell({attempt.step, std::string(name_of(response->policy)), std::nullopt, response->text});
    }
    if (job_.shared_full() == before) return true;
    detectors_.forget();
    if (result_.miniature) result_.sent = count_sent_bytes(job_.full().program, job_.full().links);
    return true;
  }

  void save(bool at_end) {
    if (!job_.is_checkpoint_due(at_end)) return;
    const int step = job_.progress().step;
    if (const char* fault = at_end ? nullptr : fault_in_state()) {
      if (job_.put_off_checkpoint()) tell({step, "not_saved", std::nullopt, fault});
      return;
    }
    tell({step, "checkpoint", std::nullopt, "saved in " + format_seconds(job_.checkpoint())});
  }

  void pace() const {
    if (watch_.pace) watch_.pace(job_.elapsed_s());
  }

  void show(int step) {
    if (!watch_.on_attempt || !cards_) return;
    const auto events = std::span(result_.events).subspan(std::exchange(events_shown_, result_.events.size()));
    for (const Event& event : events) cards_->grade(event);
    const bool has_record = std::exchange(steps_shown_, result_.steps.size()) < result_.steps.size();
    watch_.on_attempt({step, has_record ? &result_.steps.back() : nullptr, events, job_.elapsed_s(), *cards_});
  }

  bool is_asked_to_stop() {
    const bool asked = options_.should_stop && options_.should_stop();
    return std::ranges::count(processes_.share(asked ? "stop" : ""), "stop") > 0;
  }

  void end(RunStatus status, Event cause) {
    result_.status = status;
    tell(std::move(cause));
  }

  void tell(int step, Event event) {
    event.step = step;
    tell(std::move(event));
  }

  void tell(Event event) {
    event.at_s = job_.elapsed_s();
    result_.events.push_back(std::move(event));
    if (options_.on_event) options_.on_event(result_.events.back());
  }

  const Scenario& scenario_;
  Processes& processes_;
  const RunOptions& options_;
  const RunWatch& watch_;
  std::vector<std::string> notes_;
  LiveJob job_;
  Policies policies_;
  Detectors detectors_;
  Audit audit_{processes_};
  bool is_spiking_ = false;
  bool is_ignoring_ = false;
  bool failed_unscaled_ = false;  ///< the last gradient was not finite, and there is no scale to blame
  int dead_steps_ = 0;            ///< in a row up to now
  RunResult result_;
  CardReader reader_;
  std::optional<ClusterReading> cards_;
  std::size_t events_shown_ = 0;
  std::size_t steps_shown_ = 0;
};

}  // namespace

RunResult run_steps(const Scenario& scenario, Processes& processes, const RunOptions& options, const RunWatch& watch) {
  if (processes.count() > scenario.cluster.cards) {
    refuse("{} ranks cannot share {} cards: start at most {} ranks, or raise cluster.cards", processes.count(),
           scenario.cluster.cards, scenario.cluster.cards);
  }
  if (options.resume && scenario.checkpoint.dir.empty()) refuse("there is nothing to resume from: set checkpoint.dir");
  return StepLoop(scenario, processes, options, watch).run();
}

}  // namespace shardlab
