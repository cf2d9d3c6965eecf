#include "training/resilience/faults/fault_injector.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "kernels/elementwise.h"
#include "kernels/fp8.h"
#include "training/execute/ops/op_context.h"

namespace shardlab {
namespace {

void set_first(kernels::Matrix matrix, float value) {
  kernels::convert(kernels::matrix_of(&value, 1, 1), matrix.block(0, 0, 1, 1));
}

bool activates_mlp(const Op& op) {
  return op.kind == OpKind::swiglu || op.kind == OpKind::clamped_swiglu ||
         (op.kind == OpKind::activation && op.is_in("act"));
}

/// Keyed by the place in the data, so that the batch is the same under any plan.
void randomise_tokens(const OpContext& c) {
  const Scenario& scenario = c.workload.scenario;
  const RandomStream random(scenario.train.seed, "bad batch");
  int64_t start = first_sequence(c) * scenario.train.seq + (c.op.kind == OpKind::load_targets ? 1 : 0);
  std::vector<std::int32_t> ids;
  for (; ids.size() < c.positions.by_row.size(); start += scenario.train.seq) {
    for (const std::int32_t position : c.positions.in_sequence) {
      ids.push_back(static_cast<std::int32_t>(random.bits(start + position) % scenario.model.vocab));
    }
  }
  store_ids(c, ids);
}

bool is_on_one_card(const ActiveFault& active) {
  return !active.is(FaultKind::bad_batch) && !active.is(FaultKind::lr_spike) && !active.is(FaultKind::slow_link) &&
         !active.is(FaultKind::long_batch);
}

bool costs_time(const ActiveFault& active) {
  return active.is(FaultKind::straggler) || active.is(FaultKind::slow_link) || active.is(FaultKind::slow_input) ||
         active.is(FaultKind::long_batch);
}

TimedStep time_with_faults(const CompiledJob& job, StepOutcome outcome, const std::vector<Bindings>& lengths,
                           const StepTime& healthy, const ActiveFaults& faults) {
  Program program = job.program;
  program.slowest = lengths;
  Cluster cluster = job.scenario.cluster;
  std::map<int, double> slow_stages;
  double loading_s = 0;
  for (const ActiveFault& active : faults) {
    const double factor = active.fault->factor;
    for (std::size_t i = 0; active.is(FaultKind::long_batch) && i < lengths.size(); ++i) {
      program.slowest[i] = lengths[i].lengthened(factor);
    }
    if (active.is(FaultKind::slow_link)) slow_down(cluster.card, *active.fault);
    if (active.is(FaultKind::slow_input)) loading_s = std::max(loading_s, factor * healthy.step_s);
    if (!active.is(FaultKind::straggler)) continue;
    double& slowest = slow_stages[program.mesh.coordinate(Axis::pipeline, active.card)];
    slowest = std::max(slowest, factor);
  }
  TimedStep timed{time_step(program, Links(program, cluster), outcome, slow_stages), healthy};
  timed.time.parts.host_s += std::max(0.0, loading_s - timed.time.step_s);
  timed.time.step_s = std::max(timed.time.step_s, loading_s);
  for (const ActiveFault& active : faults) {
    if (!active.is(FaultKind::straggler)) continue;
    const int stage = program.mesh.coordinate(Axis::pipeline, active.card);
    const double peers_s = work_seconds(timed.time.stages[stage]) / slow_stages[stage];
    timed.cards.push_back({active.card, peers_s * active.fault->factor, peers_s});
  }
  return timed;
}

}  // namespace

void slow_down(CardSpec& card, const Fault& fault) {
  if (fault.link == FaultyLink::network) card.network_bytes_per_s /= fault.factor;
  if (fault.link == FaultyLink::pcie) {
    card.pcie.to_card_bytes_per_s /= fault.factor;
    card.pcie.from_card_bytes_per_s /= fault.factor;
  }
  if (fault.link != FaultyLink::card_link) return;
  for (CardLinkSpec& link : card.card_links) link.bytes_per_s /= fault.factor;
}

void FaultInjector::begin_attempt(TrainingJob& job, StepRequest& request) {
  active_ = schedule_.draw(request.step, request.batch, job.scenario().cluster.cards);
  for (const ActiveFault& active : active_) {
    const int card = job.trainer().trained_card(active.card);
    switch (active.fault->kind) {
      case FaultKind::nan_gradient:
      case FaultKind::outlier:
      case FaultKind::inf_activation: targets_.push_back({active.fault->kind, card, active.fault->factor}); break;
      case FaultKind::bit_flip: job.executor().flip_weight_bit(card, active.fault->bit); break;
      case FaultKind::lr_spike: request.lr_factor *= active.fault->factor; break;
      case FaultKind::card_loss:
      case FaultKind::hang: request.halted_cards.push_back(card); break;
      default: break;  // the others change only the batch, memory or time
    }
  }
}

void FaultInjector::after_op(const OpContext& c) {
  if ((c.op.kind == OpKind::load_tokens || c.op.kind == OpKind::load_targets) && has(FaultKind::bad_batch))
    randomise_tokens(c);
  for (Target& target : targets_) {
    if (target.card != c.card || target.is_hit || c.site.layer == kNoLayer) continue;
    if (target.kind == FaultKind::nan_gradient && c.op.kind == OpKind::linear_weight_gradient) {
      set_first(c.updated(0), std::numeric_limits<float>::quiet_NaN());
      target.is_hit = true;
    } else if (target.kind == FaultKind::inf_activation && c.op.kind == OpKind::add) {
      set_first(c.out(0), std::numeric_limits<float>::infinity());
      target.is_hit = true;
    } else if (target.kind == FaultKind::outlier && activates_mlp(c.op) && c.out(0).rows > 0) {
      set_first(c.out(0), static_cast<float>(target.factor) * kernels::largest_magnitude(c.out(0)));
    }
  }
}

void FaultInjector::end_attempt() {
  active_.clear();
  targets_.clear();
}

std::vector<Event> FaultInjector::events(Trainer& trainer) const {
  std::vector<Event> events;
  for (const ActiveFault& active : active_) {
    if (!active.is_new) continue;
    const bool misses = trainer.executor().is_out_of_reach(active.fault->kind, trainer.trained_card(active.card));
    events.push_back(
        {0, std::string(name_of(active.fault->kind)),
         is_on_one_card(active) ? std::optional(active.card) : std::nullopt,
         misses ? "no effect: this card trains no layer's weights; name another card" : describe(*active.fault)});
  }
  return events;
}

int FaultInjector::full_size_card(const Trainer& trainer, int trained_card) const {
  for (const ActiveFault& active : active_) {
    if (active.is_new && trainer.trained_card(active.card) == trained_card) return active.card;
  }
  return trainer.full_size_card(trained_card);
}

std::optional<FailedAllocation> FaultInjector::set_up_memory(FullSizeMemory& memory, bool has_moments) {
  const auto resumed = std::exchange(resumed_memory_, std::nullopt);
  if (!resumed) return memory_.set_up(memory, has_moments);
  return memory_.replay(memory, resumed->first, schedule_, resumed->second);
}

TimedStep FaultInjector::time_step(const std::shared_ptr<const CompiledJob>& job, StepOutcome outcome,
                                   const std::vector<Bindings>& lengths, const StepTime& healthy) {
  SlowCards slow;
  for (const ActiveFault& active : active_) {
    if (costs_time(active)) slow.emplace_back(active.fault, active.card);
  }
  if (slow.empty()) return {healthy, healthy};
  const auto [known, is_new] = times_.try_emplace({job, outcome.applied, outcome.first_applied, slow, lengths});
  if (is_new) known->second = time_with_faults(*job, outcome, lengths, healthy, active_);
  return known->second;
}

}  // namespace shardlab
