#include "training/resilience/full_size_memory.h"

#include <algorithm>

#include "training/compile/batch_bindings.h"

namespace shardlab {
namespace {

/// With ragged batches each replica's allocator has a history of its own.
constexpr int kReplicasFollowed = 8;

}  // namespace

FullSizeMemory::FullSizeMemory(const Compiled& job, const std::vector<int>& faulty_cards)
    : job_(job), replay_(job.program, job.scenario.cluster) {
  for (const int card : faulty_cards) replay_.set_apart(card, job.scenario.cluster);
  if (!job.scenario.train.is_ragged()) return;
  const Mesh& mesh = job.program.mesh;
  for (const int stage : stages_to_replay(job.program)) {
    for (int replica = 1; replica < std::min(kReplicasFollowed, job.scenario.replicas()); ++replica) {
      replay_.set_apart(mesh.moved(mesh.moved(0, Axis::pipeline, stage), Axis::data, replica), job.scenario.cluster);
    }
  }
}

std::optional<FailedAllocation> FullSizeMemory::set_up(bool has_moments, const Leaks& leaks) {
  leaks_ = leaks;
  if (auto failure = replay_.set_up(has_moments)) return failure;
  for (const auto& [card, bytes] : leaks_) {
    if (auto failure = hold(card, bytes)) return failure;
  }
  return std::nullopt;
}

std::optional<FailedAllocation> FullSizeMemory::run_step(int step, int64_t batch, StepOutcome outcome,
                                                         const Strikes& strikes) {
  std::erase_if(pressures_, [&](const auto& entry) {
    if (std::ranges::count(strikes, entry.first, &Strike::fault) > 0) return false;
    replay_.ledger_of(entry.second.card).drop(entry.second.block);
    return true;
  });
  double length_factor = 1;
  for (const Strike& strike : strikes) {
    if (strike.is(FaultKind::long_batch)) length_factor = strike.fault->factor;
    if (auto failure = apply(strike)) {
      failure->step = step;
      return failure;
    }
  }
  if (!job_.scenario.train.is_ragged()) return replay_.run_step(step, outcome, length_factor);
  return replay_.run_step(step, outcome, length_factor, [&](int card, int micro_batch) {
    const int replica = job_.program.mesh.coordinate(Axis::data, card);
    return bindings_at(job_.scenario, job_.program, first_sequence(job_.scenario, batch, replica, micro_batch));
  });
}

/// With ragged batches, the card that allocated most need not be the one whose cache is most broken up.
MemoryBytes FullSizeMemory::summary() const {
  MemoryBytes fullest = replay_.summary();
  if (job_.scenario.train.is_ragged()) fullest.peak_reserved = replay_.most_reserved_bytes();
  return fullest;
}

/// A leak lands in whichever cached segment fits it best, and pins that segment. Pressure comes from outside the cache.
std::optional<FailedAllocation> FullSizeMemory::apply(const Strike& strike) {
  if (strike.is(FaultKind::memory_leak)) {
    leaks_[strike.card] += strike.fault->bytes;
    return hold(strike.card, strike.fault->bytes);
  }
  if (!strike.is(FaultKind::hbm_pressure) || pressures_.contains(strike.fault)) return std::nullopt;
  replay_.ledger_of(strike.card).empty_cache();
  Pressure pressure{strike.card};
  std::optional<FailedAllocation> failure = hold(strike.card, strike.fault->bytes, &pressure.block);
  if (!failure) pressures_[strike.fault] = pressure;
  return failure;
}

std::optional<FailedAllocation> FullSizeMemory::hold(int card, int64_t bytes, Allocator::Handle* block) {
  std::optional<FailedAllocation> failure = replay_.ledger_of(card).hold(bytes, block);
  if (failure) failure->card = card;
  return failure;
}

}  // namespace shardlab
