#include "training/resilience/supervised_run.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/errors.h"
#include "core/units.h"
#include "training/predict/estimate.h"
#include "training/predict/findings/findings.h"
#include "training/resilience/detectors/audit.h"
#include "training/resilience/detectors/card_readings.h"
#include "training/resilience/detectors/detectors.h"
#include "training/resilience/history/run_history.h"
#include "training/resilience/policies/policies.h"
#include "training/run/step_loop.h"

namespace shardlab {
namespace {

/// The detectors that read tensors slow the host, so by default they are on only where something may go wrong.
Scenario with_detect_decided(Scenario scenario) {
  scenario.recovery.detect = scenario.recovery.detect.value_or(!scenario.faults.empty() || !scenario.pitfalls.empty() ||
                                                               scenario.recovery.has_policies());
  return scenario;
}

/// Lets the detectors judge each attempt, and the policies answer what they find.
class SupervisedRun final : Supervisor {
 public:
  SupervisedRun(const Scenario& scenario, Processes& processes, const RunOptions& options)
      : scenario_(with_detect_decided(scenario)),
        options_(options),
        wants_inspection_(scenario.recovery.detect.value_or(true)),
        job_(scenario_, processes, options.resume ? std::bind_front(&SupervisedRun::recall, this) : Recall(), faults_,
             [this](const CompiledJob& trained) { return wants_inspection_ ? audit_host_bytes(trained) : 0; }),
        loop_(job_, processes, options),
        audit_(job_, processes) {
    if (options.resume) take_up_history();
  }

  RunResult run() && {
    loop_.run(*this);
    if (result_.status != RunStatus::diverged && dead_steps_ == 0) job_.checkpoints().prune();
    record_failure();
    if (events_observed_ < result_.events.size()) notify_observer(nullptr);
    return std::move(result_);
  }

 private:
  Resumption recall(const nlohmann::json& history, const nlohmann::json& failure) {
    Resumption resumption = recall_history(scenario_, history, failure, recalled_);
    resumes_seamlessly_ = resumption.is_seamless;
    return resumption;
  }

  void take_up_history() {
    faults_.schedule().restore(recalled_.faults);
    policies_.restore(recalled_.policies);
    if (!resumes_seamlessly_) return;
    if (recalled_.memory) faults_.resume_memory(*recalled_.memory, job_.scenario().cluster.cards);
    detectors_ = Detectors(recalled_.detectors);
    audit_.reported() = recalled_.audit_findings;
    suspicions_ = recalled_.suspicions;
  }

  nlohmann::json history() override {
    const bool is_drill = !scenario_.faults.empty() || scenario_.recovery.has_policies();
    return history_json(
        {.job = {keys_of_job(scenario_), recovered_keys(scenario_, job_.scenario())},
         .faults = faults_.schedule().history(),
         .policies = policies_.history(),
         .memory = is_drill && job_.replays_memory() ? std::optional(faults_.memory().journal()) : std::nullopt,
         .detectors = detectors_.history(),
         .audit_findings = audit_.reported(),
         .suspicions = suspicions_});
  }

  /// So that a resume gets past the fault that ended the run. One that was stopped had not ended, even if it was dead.
  void record_failure() {
    const bool was_stopped = std::ranges::count(result_.events, "stopped", &Event::kind) > 0;
    if (!is_failure(result_.status) || was_stopped || scenario_.faults.empty()) return;
    job_.save_failure(history_json(faults_.schedule().history()));
    loop_.log_notes(job_.progress().step);
  }

  void before_step(StepRequest& request) override {
    policies_.before_step(request);
    request.inspects = inspects();
    faults_.begin_attempt(job_, request);
  }

  void judge(const Attempt& attempt) override {
    if (attempt.step == 0 && job_.is_set_up()) policies_.after_set_up();
    if (options_.on_attempt) cards_ = reader_.read(job_, attempt);
    for (const Event& event : faults_.events(job_.trainer())) loop_.log(attempt.step, event);
    if (attempt.report.failed_allocation) return on_out_of_memory(attempt, *attempt.report.failed_allocation);
    if (attempt.report.is_stalled) return on_stall(attempt);
    if (attempt.step > 0) return on_finished_step(attempt);
    // Copies that a fault had split before the checkpoint did not start apart.
    const bool compares_copies = !std::exchange(resumes_seamlessly_, false) && inspects();
    for (const Event& event : audit_.after_set_up(compares_copies)) log_of_trained_card(job_.progress().step, event);
  }

  void after_attempt(const Attempt& attempt) override {
    faults_.end_attempt();
    notify_observer(&attempt);
  }

  const char* why_state_is_dead() override {
    if (job_.executor().has_dead_weights()) return "the weights have overflowed or are NaN";
    return dead_steps_ > 0 ? "the last step was not finite, and it was no ordinary overflow" : nullptr;
  }

  /// A scaler or a policy carries a dead run on to its last step, as in a real job.
  const char* why_run_is_dead() override {
    if (const char* cause = why_state_is_dead()) return cause;
    if (loop_.is_running() && detectors_.is_scale_stuck()) return "the last steps all overflowed at the scale's floor";
    const bool is_poisoned =
        !result_.steps.empty() && !result_.steps.back().skipped && !std::isfinite(result_.steps.back().grad_norm);
    return is_poisoned ? "the last update was not finite" : nullptr;
  }

  /// Whether the step failed in a way that neither a lower loss scale nor chance explains.
  bool is_dead(const StepReport& report) {
    const bool fails_unscaled = !std::isfinite(report.record.grad_norm) && loss_scale().rule == ScalerRule::none;
    const bool fails_again = std::exchange(suspicions_.failed_unscaled, fails_unscaled) && fails_unscaled;
    if (fails_again || !std::isfinite(report.record.loss)) return true;
    // A card that saturates gives a finite loss whatever happened, and only its flag tells.
    return report.record.skipped && report.first_saturation && job_.executor().saturated_going_forward();
  }

  void on_out_of_memory(const Attempt& attempt, const FailedAllocation& failed_allocation) {
    OutOfMemory failure = describe(job_.full_size()->program, failed_allocation);
    loop_.log(
        attempt.step, "out_of_memory",
        fmt::format("no room for {} of {}, for {}", format_bytes(failure.requested_bytes), failure.tensor, failure.op),
        failure.card);
    if (recover(Incident::out_of_memory, attempt, RunStatus::out_of_memory)) return;
    // Remedies are checked on a healthy job, which says nothing of one that a fault has pushed over.
    if (faults_.active().empty()) failure.remedies = remedies_despite_pitfalls(job_.scenario());
    std::ranges::copy(examine(failure), std::back_inserter(result_.findings));
    result_.out_of_memory = std::move(failure);
  }

  void on_stall(const Attempt& attempt) {
    const CompiledJob& trained = job_.trainer().compiled();
    const std::vector<Stall> stalls = job_.executor().stalls();
    const auto silent = std::ranges::find_if(stalls, &Stall::is_silent);
    const std::optional<Event> skipped = find_skipped_collective(trained.program, stalls);
    ensure(silent != stalls.end() || skipped, "the cards wait for each other in step {}: {}", attempt.step,
           describe(stalls));
    // A card that has vanished does not answer the launcher either.
    const bool is_lost = faults_.has(FaultKind::card_loss);
    const bool renumbered = trained.scenario.cluster.cards != job_.scenario().cluster.cards;
    job_.clock().add_recovery(scenario_.recovery.timeout_s);
    if (silent == stalls.end()) log_of_trained_card(attempt.step, *skipped);
    log_of_trained_card(attempt.step,
                        {0, is_lost ? "lost_card" : "hung", silent != stalls.end() ? silent->card : skipped->card,
                         fmt::format("silent for the {} time-out; {}{}", format_seconds(scenario_.recovery.timeout_s),
                                     renumbered ? "in the miniature, " : "", describe(stalls))});
    recover(is_lost ? Incident::card_loss : Incident::hang, attempt, is_lost ? RunStatus::lost_card : RunStatus::hung);
  }

  void on_finished_step(const Attempt& attempt) {
    const StepReport& report = attempt.report;
    std::vector<double>& recent_losses = job_.progress().recent_losses;
    const bool is_finite = std::isfinite(report.record.grad_norm);
    const std::optional<Event> spike =
        is_finite ? find_spike(scenario_, recent_losses, report.record.loss) : std::nullopt;
    const bool answers_spike = spike && policies_.covers(Incident::spike);
    const bool drops_update = answers_spike && !policies_.would_ignore(Incident::spike);
    loop_.record_step(attempt, drops_update);
    run_detectors(attempt);
    dead_steps_ = is_dead(report) ? dead_steps_ + 1 : 0;
    if (dead_steps_ == 0 && (is_finite || report.verdict == Verdict::skipped)) job_.checkpoints().prune();
    if (!is_finite) return on_non_finite(attempt);
    detectors_.count_overflow_at_floor(loss_scale(), report.record);
    if (spike && !suspicions_.is_spiking) loop_.log(attempt.step, *spike);
    suspicions_.is_spiking = spike && !answers_spike;
    if (!drops_update) remember_loss(recent_losses, report.record.loss);
    if (answers_spike) {
      recover(Incident::spike, attempt, RunStatus::diverged);
      return;
    }
    job_.accept_step();
    policies_.record_clean_step(attempt.step);
    suspicions_.is_ignoring = false;
  }

  void run_detectors(const Attempt& attempt) {
    for (const Event& event : detectors_.check_step(scenario_.recovery, attempt)) loop_.log(attempt.step, event);
    if (std::isfinite(attempt.report.record.grad_norm)) {
      suspicions_.has_inspected |= attempt.request.inspects;
      for (const Event& event : audit_.after_step(attempt)) log_of_trained_card(attempt.step, event);
      result_.gradient_error = audit_.gradient_error();
    }
    if (!reads_tensors()) return;
    if (const std::optional<Event> event = detectors_.check_replicas(job_.executor().find_replica_mismatch())) {
      log_of_trained_card(attempt.step, *event);
    }
    result_.gradients = job_.executor().gradient_stats();
    const auto is_large = [&](const GradientStats& unit) { return unit.largest > scenario_.recovery.large_gradient; };
    if (std::ranges::none_of(result_.gradients, is_large)) job_.progress().clips_tightly = false;
  }

  void on_non_finite(const Attempt& attempt) {
    const StepReport& report = attempt.report;
    const std::optional<NonFinite>& first = report.first_non_finite;
    // A lower scale cures an infinity in the backward pass, and nothing else.
    const bool is_overflow =
        loss_scale().rule != ScalerRule::none && (!first || (!first->is_nan && first->phase != Phase::forward));
    if (first && !is_overflow && !suspicions_.is_ignoring) {
      log_of_trained_card(attempt.step,
                          {0, "non_finite", first->card, describe(job_.trainer().compiled().program, *first)});
    }
    if (report.verdict != Verdict::skipped) {
      if (!recover(Incident::non_finite, attempt, RunStatus::diverged))
        loop_.log(attempt.step, "diverged", divergence_text(report));
      return;
    }
    loop_.log(attempt.step, "overflow",
              fmt::format("a gradient overflowed: step skipped, loss scale now {}", report.record.loss_scale));
    const bool is_stuck = detectors_.count_overflow_at_floor(loss_scale(), report.record);
    if (is_stuck) {
      loop_.log(
          attempt.step, "scale_at_floor",
          fmt::format("steps keep overflowing at scale {}, and no lower one will help", report.record.loss_scale));
    }
    if (policies_.covers(Incident::non_finite) && (is_stuck || !is_overflow)) {
      recover(Incident::non_finite, attempt, RunStatus::diverged);
    } else if (is_stuck && dead_steps_ >= kOverflowsWhenStuck) {
      result_.status = RunStatus::diverged;
      loop_.log(
          attempt.step, "diverged",
          fmt::format("the forward pass has not been finite for {} steps, which no loss scale cures", dead_steps_));
    } else {
      job_.accept_step();
    }
  }

  [[nodiscard]] std::string divergence_text(const StepReport& report) const {
    if (report.verdict == Verdict::scale_exhausted) {
      return fmt::format("gradients overflow at the lowest loss scale, {}, where DeepSpeed stops",
                         report.record.loss_scale);
    }
    const char* hint = "; try a lower train.lr or a warm-up, and recovery.detect=true to see where it starts";
    return fmt::format("a gradient is not finite{}", reads_tensors() ? "" : hint);
  }

  /// If no policy answers, it ends the run with the status `otherwise`, and returns false.
  bool recover(Incident incident, const Attempt& attempt, RunStatus otherwise) {
    const std::shared_ptr<const CompiledJob> before = job_.full_size();
    const std::optional<Response> response = policies_.respond(incident, attempt);
    loop_.log_notes(attempt.step);
    if (!response) {
      result_.status = otherwise;
      if (policies_.covers(incident)) loop_.log(attempt.step, "gave_up", "no policy has anything left to try");
      return false;
    }
    const bool ignores = response->policy == Policy::ignore;
    if (!std::exchange(suspicions_.is_ignoring, ignores) || !ignores) {
      loop_.log(attempt.step, std::string(name_of(response->policy)), response->text);
    }
    if (job_.full_size() == before) return true;
    // The processes have restarted or the plan has changed, so earlier readings no longer compare.
    detectors_ = Detectors();
    if (result_.miniature) result_.sent = count_sent_bytes(job_.full_size()->program, job_.full_size()->links);
    return true;
  }

  /// Renumbers the event's card as the full-size job has it.
  void log_of_trained_card(int step, Event event) {
    if (event.card) event.card = faults_.full_size_card(job_.trainer(), *event.card);
    loop_.log(step, std::move(event));
  }

  void notify_observer(const Attempt* attempt) {
    if (!cards_) return;
    const auto events = std::span(result_.events).subspan(std::exchange(events_observed_, result_.events.size()));
    for (const Event& event : events) cards_->grade(event);
    const bool has_record = std::exchange(steps_observed_, result_.steps.size()) < result_.steps.size();
    options_.on_attempt({attempt != nullptr ? attempt->step : 0, has_record ? &result_.steps.back() : nullptr, events,
                         job_.clock().now_s(), *cards_, attempt});
  }

  [[nodiscard]] const LossScale& loss_scale() const { return job_.scenario().precision.loss_scale; }
  /// The audit inspects each step until the first finite gradient, unless it is switched off.
  [[nodiscard]] bool inspects() const { return wants_inspection_ && !suspicions_.has_inspected; }
  [[nodiscard]] bool reads_tensors() const { return *scenario_.recovery.detect; }

  const Scenario scenario_;
  const RunOptions& options_;
  bool wants_inspection_;
  RunHistory recalled_;
  bool resumes_seamlessly_ = false;  ///< until the first set-up has been judged
  FaultInjector faults_{scenario_};
  TrainingJob job_;
  StepLoop loop_;
  RunResult& result_ = loop_.result();
  Policies policies_{job_, faults_};
  Detectors detectors_;
  Audit audit_;
  Suspicions suspicions_;
  int dead_steps_ = 0;  ///< in a row up to now

  CardReader reader_;
  std::optional<ClusterReading> cards_;  ///< only where there is an observer
  std::size_t events_observed_ = 0;
  std::size_t steps_observed_ = 0;
};

}  // namespace

RunResult run_supervised(const Scenario& scenario, Processes& processes, const RunOptions& options) {
  return SupervisedRun(scenario, processes, options).run();
}

}  // namespace shardlab
