#include "training/resilience/audit.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "training/execute/share.h"
#include "training/resilience/detectors.h"
#include "training/resilience/plain_job.h"

namespace shardlab {
namespace {

constexpr double kNormTolerance = 0.01;
constexpr double kMostRoundings = 3;
constexpr double kMostUnderflowed = 0.5;
constexpr double kMostLostUpdates = 0.25;

/// How far a correct step's gradient may be from fp32's. A router that rounds differently sends some tokens elsewhere.
double tolerated_error(const Scenario& scenario) {
  const double dense = std::array{0.001, 0.05, 0.01}.at(static_cast<std::size_t>(scenario.precision.dtype));
  return scenario.model.experts > 0 ? std::max(0.05, 5 * dense) : dense;
}

double error_from_plain_step(const Trainer& trainer, int64_t batch, const InspectionTotals& own) {
  const Compiled plain(plainly(trainer.compiled().scenario));
  const Workload workload{plain.scenario, plain.program, plain.links, trainer.tokens()};
  const std::unique_ptr<Processes> alone = single_process();
  Executor executor(workload, *alone, Ledger::Limit::none);
  executor.run_step(0);
  executor.run_step({.step = 1, .batch = batch, .inspects = true});
  const InspectionTotals reference = executor.inspection();
  double distance = 0;
  double length = 0;
  for (std::size_t bin = 0; bin < own.gradient_sketch.size(); ++bin) {
    distance += std::pow(own.gradient_sketch[bin] - reference.gradient_sketch[bin], 2);
    length += std::pow(reference.gradient_sketch[bin], 2);
  }
  return distance == 0 ? 0 : std::sqrt(distance / length);
}

double share_of(int64_t part, int64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace

void Audit::say(const std::string& kind, std::string message, std::optional<int> card) {
  if (said_.insert(kind).second) news_.push_back({0, kind, card, std::move(message)});
}

std::vector<Event> Audit::after_set_up(LiveJob& job, const Attempt& attempt) {
  if (const int64_t count = job.trainer().executor().control_state().updates; count < job.updates_saved()) {
    say("state_lost", fmt::format("Adam's count is {} on the cards, and was {} when the state was saved: the moments "
                                  "and the warm-up start again",
                                  count, job.updates_saved()));
  }
  if (!job.inspects_next_step()) return std::exchange(news_, {});
  if (const std::optional<ReplicaMismatch> odd = job.trainer().executor().find_replica_mismatch()) {
    say("replicas_start_apart",
        fmt::format("before any step, its copy of the weights from {} on differs from the others'", odd->parameter),
        job.trainer().original(odd->card, attempt.strikes));
  }
  return std::exchange(news_, {});
}

std::vector<Event> Audit::after_step(LiveJob& job, const Attempt& attempt) {
  compare_cards(job, attempt);
  if (attempt.orders.inspects) inspect(job, attempt);
  return std::exchange(news_, {});
}

void Audit::compare_cards(LiveJob& job, const Attempt& attempt) {
  const StepReport& report = attempt.report;
  const std::vector<double>& losses = job.trainer().executor().replica_losses();
  if (losses.size() > 1 && losses[0] > 0 && std::ranges::count(losses, losses[0]) == std::ssize(losses)) {
    say("same_data", fmt::format("all {} replicas have a loss of exactly {:.6f}, so they read the same samples",
                                 losses.size(), losses[0]));
  }
  if (report.most_norm > report.least_norm) {
    say("norms_differ", fmt::format("the cards clip by different gradient norms, from {:.4g} to {:.4g}",
                                    report.least_norm, report.most_norm));
  }
  if (const std::optional<Spot>& spot = report.first_saturation; spot && report.outcome.applied) {
    say("saturation_applied",
        fmt::format("{}, was cut off at 65504, and the step was applied all the same",
                    place_of(job.trainer().compiled().program, *spot)),
        job.trainer().original(spot->card, attempt.strikes));
  }
}

void Audit::inspect(LiveJob& job, const Attempt& attempt) {
  Trainer& trainer = job.trainer();
  const StepRecord& record = attempt.report.record;
  double squares = 0;
  for (const GradientStats& unit : trainer.executor().gradient_stats()) squares += unit.norm * unit.norm;
  if (const double ratio = record.grad_norm / std::sqrt(squares); std::abs(ratio - 1) > kNormTolerance) {
    const bool is_scale = record.loss_scale > 1 && std::abs(ratio / record.loss_scale - 1) < kNormTolerance;
    say("norm_mismatch",
        fmt::format("the step clipped by a norm of {:.4g}, and the gradients' is {:.4g}: {:.5g} times it{}",
                    record.grad_norm, std::sqrt(squares), ratio, is_scale ? ", which is the loss scale" : ""));
  }
  if (const std::optional<ReplicaMismatch> odd = trainer.executor().find_gradient_mismatch()) {
    say("gradients_differ",
        fmt::format("after the reduction, its gradients from {} on differ from its replicas'", odd->parameter),
        trainer.original(odd->card, attempt.strikes));
  }
  const InspectionTotals totals = trainer.executor().inspection();
  if (totals.gemm_roundings > kMostRoundings) {
    say("inexact_gemm", fmt::format("{}, is {:.1f} times as far from the exact product as one rounding would be",
                                    place_of(trainer.compiled().program, totals.worst_gemm), totals.gemm_roundings));
  }
  if (const double share = share_of(totals.underflowed, totals.activation_gradients); share > kMostUnderflowed) {
    say("underflow",
        fmt::format(
            "{:.0f}% of the activations' gradients are below fp16's smallest normal number, at a loss scale of {:g}",
            100 * share, record.loss_scale));
  }
  if (const double share = share_of(totals.lost_updates, totals.updates); share > kMostLostUpdates) {
    say("updates_lost",
        fmt::format("the update left {:.0f}% of the weights that had a gradient exactly as they were", 100 * share));
  }
  if (job.is_as_initialised() && !is_large_for_host(trainer.compiled().program))
    compare_with_plain_step(job, attempt, totals);
}

void Audit::compare_with_plain_step(LiveJob& job, const Attempt& attempt, const InspectionTotals& totals) {
  std::vector<double> own;
  if (processes_.rank() == 0) own.push_back(error_from_plain_step(job.trainer(), attempt.orders.batch, totals));
  const double error = share(processes_, own).front();
  gradient_error_ = error;
  if (const double tolerance = tolerated_error(job.full().scenario); error > tolerance) {
    say("gradient_off",
        fmt::format("the gradient is {:.3g}% away from that of one card in fp32; rounding seldom gives over {:g}%",
                    100 * error, 100 * tolerance));
  }
}

}  // namespace shardlab
