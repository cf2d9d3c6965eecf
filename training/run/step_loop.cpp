#include "training/run/step_loop.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/units.h"
#include "training/predict/estimate.h"
#include "training/predict/findings/findings.h"
#include "training/predict/memory/sure_verdict.h"

namespace shardlab {

void StepLoop::run(Supervisor& supervisor) {
  const auto has_steps_left = [&] { return job_.progress().step < job_.initial_scenario().train.steps; };
  const auto pace = [&] {
    if (options_.pace) options_.pace(job_.clock().now_s());
  };
  start();
  while (is_running() && (!job_.is_set_up() || has_steps_left())) {
    const Attempt attempt = attempt_next(supervisor);
    pace();
    result_.memory = attempt.report.memory;
    supervisor.judge(attempt);
    const bool goes_on = is_running() && job_.is_set_up();
    if (goes_on) save_if_due(supervisor, false);
    supervisor.after_attempt(attempt);
    pace();
    if (goes_on && attempt.step > 0 && has_steps_left() && is_asked_to_stop()) {
      result_.status = RunStatus::stopped;
      log(job_.progress().step, "stopped", "asked to stop");
    }
  }
  finish(supervisor);
}

void StepLoop::start() {
  const CompiledJob& full = *job_.full_size();
  const Estimate estimate = estimate_program(full.scenario, full.program, full.links);
  require_sure_verdict(full.scenario, estimate);
  result_.findings = examine({full.scenario, full.program, full.links, estimate});
  result_.miniature = job_.trainer().miniature();
  if (result_.miniature) result_.sent = estimate.sent;
  if (!full.scenario.train.has_pairs()) result_.data_entropy_nats = job_.trainer().tokens().entropy_nats();
  if (options_.on_start) options_.on_start(estimate, result_.miniature);
  const int step = job_.progress().step;
  log_notes(step);
  if (step > 0) log(step, "resumed", fmt::format("from the checkpoint of step {}", step));
}

Attempt StepLoop::attempt_next(Supervisor& supervisor) {
  if (!job_.is_set_up()) return job_.set_up();
  StepRequest request = job_.next_orders();
  supervisor.before_step(request);
  return job_.run_step(request);
}

void StepLoop::save_if_due(Supervisor& supervisor, bool at_end) {
  const int step = job_.progress().step;
  if (!job_.checkpoints().is_due(step, at_end)) return;
  if (const char* cause = at_end ? nullptr : supervisor.why_state_is_dead()) {
    if (job_.checkpoints().postpone()) log(step, "not_saved", cause);
    return;
  }
  job_.save_checkpoint(job_.checkpoints().store() != nullptr ? supervisor.history() : nlohmann::json(), at_end);
  log(step, "checkpoint", "saved in " + format_seconds(job_.storage_seconds()));
}

bool StepLoop::is_asked_to_stop() {
  const bool asked = options_.should_stop && options_.should_stop();
  return std::ranges::count(processes_.share(asked ? "stop" : ""), "stop") > 0;
}

void StepLoop::finish(Supervisor& supervisor) {
  const bool has_failed = is_failure(result_.status);
  if (const char* cause = has_failed ? nullptr : supervisor.why_run_is_dead()) {
    result_.status = RunStatus::diverged;
    log(job_.progress().step, "diverged", cause);
  } else if (!has_failed) {
    save_if_due(supervisor, true);
  }
  result_.clock = job_.clock_totals();
  // After a step that the full-size job never finished, a miniature's weights stand for nothing.
  const bool ran_out_for_real = result_.out_of_memory && !result_.miniature;
  if (job_.is_set_up() && (!has_failed || result_.status == RunStatus::diverged || ran_out_for_real)) {
    result_.weights_digest = job_.executor().weights_digest();
  }
}

void StepLoop::record_step(const Attempt& attempt, bool drops_update) {
  constexpr std::ptrdiff_t kReplicasKept = 16;
  const StepReport& report = attempt.report;
  result_.steps.emplace_back(report.record).skipped |= drops_update;
  const std::vector<double>& losses = job_.executor().replica_losses();
  result_.replica_losses.emplace_back(losses.begin(), losses.begin() + std::min(kReplicasKept, std::ssize(losses)));
  if (!result_.miniature) result_.sent = report.sent;
  if (const auto routings = static_cast<double>(report.routing.routings); routings > 0) {
    result_.routing = {report.routing.experts / routings, report.routing.cards / routings};
  }
  result_.expert_loads = job_.executor().expert_loads();
  if (options_.on_step) options_.on_step(result_.steps.back());
}

void StepLoop::log_notes(int step) {
  for (std::string& note : job_.take_notes()) log(step, "note", std::move(note));
}

void StepLoop::log(int step, Event event) { log(step, std::move(event.kind), std::move(event.message), event.card); }

void StepLoop::log(int step, std::string kind, std::string message, std::optional<int> card) {
  result_.events.push_back({step, std::move(kind), card, std::move(message), job_.clock().now_s()});
  if (options_.on_event) options_.on_event(result_.events.back());
}

}  // namespace shardlab
