#include "training/resilience/step_loop.h"

#include "core/errors.h"
#include "core/units.h"
#include "training/compile/compile.h"
#include "training/compile/miniature.h"
#include "training/execute/executor.h"
#include "training/predict/estimate.h"
#include "training/predict/memory_replay.h"
#include "training/predict/remedies.h"
#include "training/predict/timeline.h"

namespace shardlab {
namespace {

struct Compiled {
  explicit Compiled(Scenario job)
      : scenario(std::move(job)), program(compile(scenario)), links(program, scenario.cluster) {}

  Scenario scenario;
  Program program;
  Links links;
};

Miniature describe_miniature(const Compiled& small) {
  const ModelShape& model = small.scenario.model;
  const Plan& plan = small.scenario.plan;
  return {.parameters = small.program.model_parameters,
          .layers = model.layers,
          .hidden = model.hidden,
          .ffn = model.ffn,
          .heads = model.heads,
          .kv_heads = model.kv_heads,
          .vocab = model.vocab,
          .seq = small.scenario.train.seq,
          .global_batch = small.scenario.train.global_batch,
          .micro_batch = small.scenario.plan.micro_batch,
          .cards = small.scenario.cluster.cards,
          .tp = plan.tp,
          .cp = plan.cp,
          .pp = plan.pp,
          .vpp = plan.vpp,
          .ep = plan.ep,
          .experts = model.experts,
          .top_k = model.top_k};
}

/// The full-size program always gives the clock. Where a miniature gives the numbers, the full-size allocations are
/// replayed beside it, so that an OOM strikes where it would on the cards.
class StepLoop {
 public:
  StepLoop(const Scenario& scenario, Processes& processes, const RunOptions& options)
      : options_(options),
        full_(scenario),
        small_(needs_miniature(scenario, full_.program) ? std::make_unique<Compiled>(miniature_of(scenario)) : nullptr),
        trained_(small_ ? *small_ : full_),
        tokens_(open_tokens(scenario.train, scenario.model.vocab, trained_.scenario.model.vocab)),
        workload_{trained_.scenario, trained_.program, trained_.links, *tokens_},
        executor_(workload_, processes, small_ ? Ledger::Limit::none : Ledger::Limit::budget),
        replay_(full_.program, scenario.cluster) {}

  RunResult run() && {
    const Estimate estimate = estimate_program(full_.scenario, full_.program, full_.links);
    if (small_) {
      result_.miniature = describe_miniature(*small_);
      result_.sent = estimate.sent;
    }
    result_.data_entropy_nats = tokens_->entropy_nats();
    if (options_.on_start) options_.on_start(estimate, result_.miniature);

    if (!execute(0)) return std::move(result_);
    for (int step = 1; step <= full_.scenario.train.steps && result_.status == RunStatus::completed; ++step) {
      if (const std::optional<StepReport> report = execute(step)) record(*report);
    }
    // The miniature has finished a step that the full-size job has not, so its weights stand for nothing.
    if (!small_ || !result_.out_of_memory) result_.weights_digest = executor_.weights_digest();
    return std::move(result_);
  }

 private:
  /// Nothing if the HBM ran out.
  std::optional<StepReport> execute(int step) {
    StepReport report = executor_.run_step(step);
    if (small_) {
      report.exhaustion = step == 0 ? replay_.set_up() : replay_.run_step(step, report.outcome);
      report.memory = replay_.summary();
    } else if (step > 0) {
      result_.sent = report.sent;
    }
    result_.memory = report.memory;
    if (!report.exhaustion) return report;

    OutOfMemory& failure = result_.out_of_memory.emplace(describe(full_.program, *report.exhaustion));
    failure.remedies = find_remedies(full_.scenario);
    end(RunStatus::out_of_memory, {step, "out_of_memory", failure.card,
                                   fmt::format("no room for {} of {}, for {}", format_bytes(failure.requested_bytes),
                                               failure.tensor, failure.op)});
    return std::nullopt;
  }

  void record(const StepReport& report) {
    StepRecord& step = result_.steps.emplace_back(report.record);
    step.step_s = step_seconds(report.outcome);
    if (const auto routings = static_cast<double>(report.routing.routings); routings > 0) {
      result_.routing = {report.routing.experts / routings, report.routing.cards / routings};
    }
    if (options_.on_step) options_.on_step(step);
    switch (report.verdict) {
      case Verdict::applied: return;
      case Verdict::skipped:
        result_.events.push_back(
            {step.step, "overflow", std::nullopt,
             fmt::format("a gradient overflowed: step skipped, loss scale now {}", step.loss_scale)});
        return;
      case Verdict::non_finite:
        return end(RunStatus::diverged, {step.step, "diverged", std::nullopt,
                                         "a gradient is not finite; try a lower train.lr, a warm-up or train.clip"});
      case Verdict::scale_exhausted:
        return end(
            RunStatus::diverged,
            {step.step, "diverged", std::nullopt,
             fmt::format("gradients overflow at the lowest loss scale, {}, where DeepSpeed stops", step.loss_scale)});
    }
  }

  double step_seconds(StepOutcome outcome) {
    const auto [known, is_new] = step_seconds_.try_emplace({outcome.applied, outcome.first_applied});
    if (is_new) known->second = time_step(full_.program, full_.links, outcome).step_s;
    return known->second;
  }

  void end(RunStatus status, Event cause) {
    result_.status = status;
    result_.events.push_back(std::move(cause));
  }

  const RunOptions& options_;
  Compiled full_;
  std::unique_ptr<Compiled> small_;
  const Compiled& trained_;
  std::unique_ptr<TokenSource> tokens_;
  Workload workload_;
  Executor executor_;
  MemoryReplay replay_;
  std::map<std::pair<bool, bool>, double> step_seconds_;
  RunResult result_;
};

}  // namespace

RunResult run_steps(const Scenario& scenario, Processes& processes, const RunOptions& options) {
  if (processes.count() > scenario.cluster.cards) {
    refuse("{} ranks cannot share {} cards: start at most {} ranks, or raise cluster.cards", processes.count(),
           scenario.cluster.cards, scenario.cluster.cards);
  }
  return StepLoop(scenario, processes, options).run();
}

}  // namespace shardlab
