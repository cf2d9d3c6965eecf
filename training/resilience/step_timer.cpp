#include "training/resilience/step_timer.h"

#include <algorithm>
#include <cmath>

#include "training/compile/batch_bindings.h"

namespace shardlab {
namespace {

bool costs_time(const Strike& strike) {
  return strike.is(FaultKind::straggler) || strike.is(FaultKind::slow_link) || strike.is(FaultKind::slow_input) ||
         strike.is(FaultKind::long_batch);
}

/// A collective runs at the pace of its slowest link, so one slow link is as bad as all of its kind.
void slow_down(CardSpec& card, const Fault& fault) {
  if (fault.link == FaultyLink::network) card.network_bytes_per_s /= fault.factor;
  if (fault.link == FaultyLink::pcie) {
    card.pcie.to_card_bytes_per_s /= fault.factor;
    card.pcie.from_card_bytes_per_s /= fault.factor;
  }
  if (fault.link != FaultyLink::card_link) return;
  for (CardLinkSpec& link : card.card_links) link.bytes_per_s /= fault.factor;
}

}  // namespace

const TimedStep& StepTimer::time(StepOutcome outcome, const Strikes& strikes, std::optional<int64_t> batch) {
  const std::vector<Bindings> lengths =
      batch ? step_bindings(job_.scenario, job_.program, Pace::slowest, batch) : job_.program.slowest;
  std::vector<std::pair<const Fault*, int>> slowing;
  for (const Strike& strike : strikes) {
    if (costs_time(strike)) slowing.emplace_back(strike.fault, strike.card);
  }
  const auto [known, is_new] = known_.try_emplace({outcome.applied, outcome.first_applied, slowing, lengths});
  if (is_new) known->second = time_anew(outcome, strikes, lengths);
  return known->second;
}

TimedStep StepTimer::time_anew(StepOutcome outcome, const Strikes& strikes,
                               const std::vector<Bindings>& lengths) const {
  Program program = job_.program;
  program.slowest = lengths;
  const StepTime healthy = time_step(program, job_.links, outcome);
  if (std::ranges::none_of(strikes, costs_time)) return {healthy, healthy};

  Cluster cluster = job_.scenario.cluster;
  std::map<int, double> slow_stages;
  double loading_s = 0;
  for (const Strike& strike : strikes) {
    const double factor = strike.fault->factor;
    for (std::size_t i = 0; strike.is(FaultKind::long_batch) && i < lengths.size(); ++i) {
      program.slowest[i] = lengths[i].lengthened(factor);
    }
    if (strike.is(FaultKind::slow_link)) slow_down(cluster.card, *strike.fault);
    if (strike.is(FaultKind::slow_input)) loading_s = std::max(loading_s, factor * healthy.step_s);
    if (!strike.is(FaultKind::straggler)) continue;
    double& slowest = slow_stages[program.mesh.coordinate(Axis::pipeline, strike.card)];
    slowest = std::max(slowest, factor);
  }
  TimedStep timed{time_step(program, Links(program, cluster), outcome, slow_stages), healthy};
  timed.time.parts.host_s += std::max(0.0, loading_s - timed.time.step_s);
  timed.time.step_s = std::max(timed.time.step_s, loading_s);
  for (const Strike& strike : strikes) {
    if (!strike.is(FaultKind::straggler)) continue;
    const int stage = program.mesh.coordinate(Axis::pipeline, strike.card);
    const double peers_s = work_seconds(timed.time.stages[stage]) / slow_stages[stage];
    timed.cards.push_back({strike.card, peers_s * strike.fault->factor, peers_s});
  }
  return timed;
}

}  // namespace shardlab
